//go:build linux || darwin

package client

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// lockFile opens and locks a file that may be replaced by renaming. It returns nil if there is no
// file yet, or after about 50 ms, so that a process that is stopped cannot hold up the others.
// For an update the file is opened for writing too, if its mode allows that and it is no link of either kind.
func lockFile(path string, update bool) *os.File {
	for range 50 {
		file, how, err := openToLock(path, update)
		if err != nil {
			break
		}
		if err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err == nil {
			locked, _ := file.Stat()
			if named, _ := os.Stat(path); os.SameFile(locked, named) {
				return file
			}
		}
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			time.Sleep(time.Millisecond)
		} else if err != nil {
			break
		}
	}
	return nil
}

func openToLock(path string, update bool) (file *os.File, how int, err error) {
	if how = syscall.LOCK_SH; update {
		how = syscall.LOCK_EX
		if file, err = os.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0); err == nil {
			var stat syscall.Stat_t
			if syscall.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink == 1 {
				return file, how, nil
			}
			file.Close()
		}
	}
	file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return file, how, err
}
