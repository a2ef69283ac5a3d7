package relay

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func getModes(fd int) (*unix.Termios, error) { return unix.IoctlGetTermios(fd, unix.TCGETS) }

func setModes(fd int, modes *unix.Termios) error { return unix.IoctlSetTermios(fd, unix.TCSETS, modes) }

// openSlave needs no path, which would be one of another mount namespace.
func openSlave(master int) (int, error) {
	fd, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, openFlags)
	if errno != 0 {
		return -1, os.NewSyscallError("TIOCGPTPEER", errno)
	}
	return int(fd), nil
}

// reopen returns a descriptor of the same terminal that does not block, without changing that for others.
// For another user's terminal, as after su, and for a master, it settles for one that blocks.
func reopen(fd int) (int, error) {
	if _, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN); err != nil {
		if own, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), openFlags, 0); err == nil {
			return own, nil
		}
	}
	return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
}
