//go:build linux || darwin

package client

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// lockFile locks a file that is replaced by renaming. It does without the lock if there is no file
// yet, or after about 50 ms, so that a process that is stopped cannot hold up the others.
func lockFile(path string) (unlock func()) {
	for range 50 {
		file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			break
		}
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			locked, _ := file.Stat()
			if named, _ := os.Stat(path); os.SameFile(locked, named) {
				return func() { file.Close() }
			}
		}
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			time.Sleep(time.Millisecond)
		} else if err != nil {
			break
		}
	}
	return func() {}
}
