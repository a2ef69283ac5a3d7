//go:build !chaos

package main

import "github.com/cain42/cain/internal/node"

// attachHarness does nothing without the build tag chaos.
func attachHarness(*node.Config) error { return nil }
