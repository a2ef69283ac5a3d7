//go:build !linux

package keyboard

import "golang.org/x/sys/unix"

const getModes, setModes, flushAndSetModes = unix.TIOCGETA, unix.TIOCSETA, unix.TIOCSETAF
