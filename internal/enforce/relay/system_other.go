//go:build !linux

package relay

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Only Linux isolates commands.

func getModes(int) (*unix.Termios, error) { return nil, errors.ErrUnsupported }

func setModes(int, *unix.Termios) error { return errors.ErrUnsupported }

func openSlave(int) (int, error) { return -1, errors.ErrUnsupported }

func reopen(int) (int, error) { return -1, errors.ErrUnsupported }
