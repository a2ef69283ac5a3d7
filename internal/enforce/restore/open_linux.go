package restore

import (
	"errors"

	"golang.org/x/sys/unix"
)

// openReal opens a real path, and fails if any name in it has become a link. An isolated
// command could otherwise have a file from outside its sandbox saved, and brought in by an undo.
func openReal(path string, flags int) (int, error) {
	flags |= unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags | unix.O_LARGEFILE), Resolve: unix.RESOLVE_NO_SYMLINKS}) //nolint:gosec // flags are not negative
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) && lacksOpenat2() {                                                        // then no command can be isolated either
		return unix.Open(path, flags, 0)
	}
	return fd, err
}

// lacksOpenat2 tells a container's filter from a file's own refusal.
func lacksOpenat2() bool {
	_, err := unix.Openat2(unix.AT_FDCWD, "", &unix.OpenHow{})
	return errors.Is(err, unix.EPERM)
}
