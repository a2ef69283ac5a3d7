//go:build !linux && !darwin

package client

// lockFile does nothing here, so between processes the last to write wins.
func lockFile(string) (unlock func()) { return func() {} }
