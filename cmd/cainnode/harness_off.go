//go:build !chaos

package main

import "github.com/cain42/cain/internal/server"

// attachHarness does nothing without the build tag chaos.
func attachHarness(*server.Config) error { return nil }
