//go:build !linux

package restore

import "golang.org/x/sys/unix"

// openReal checks only the last name for a link, since no command is isolated on this system.
func openReal(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}
