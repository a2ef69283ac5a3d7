//go:build !linux

package confine

import (
	"errors"
	"syscall"
)

// ABI returns 0: only Linux has Landlock.
func ABI() int { return 0 }

// Start always fails.
func (p *Policy) Start([]string, *syscall.ProcAttr) (pid int, failure func() error, err error) {
	return 0, nil, errors.ErrUnsupported
}
