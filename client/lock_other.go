//go:build !linux && !darwin

package client

import "os"

// lockFile does nothing here, so between processes the last to write wins.
func lockFile(string, bool) *os.File { return nil }
