//go:build !linux

package confine

import (
	"errors"
	"syscall"
)

// ABI returns 0: only Linux has Landlock.
func ABI() int { return 0 }

// A Launcher cannot be started.
type Launcher struct{ Pid int }

// StartLauncher always fails.
func StartLauncher([]uintptr, *syscall.SysProcAttr) (*Launcher, error) {
	return nil, errors.ErrUnsupported
}

// Run always fails.
func (*Launcher) Run(*Policy, string, []string, []string) error { return errors.ErrUnsupported }

// Failure returns nil.
func (*Launcher) Failure() error { return nil }

// Close does nothing.
func (*Launcher) Close() {}
