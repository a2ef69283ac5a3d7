package logstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/util/durable"
)

const lockWait = 250 * time.Millisecond

// lockDir creates the folder if it is absent.
func lockDir(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if err := durable.SyncDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(lockWait / 10) {
		switch err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return dir, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(err, dir.Close())
		case time.Now().After(deadline):
			return nil, errors.Join(fmt.Errorf("%s is in use by another process; is this node already running?", path), dir.Close())
		}
	}
}

// unlockDir unlocks before it closes, since a child process shares the lock until it execs.
func unlockDir(dir *os.File) error {
	return errors.Join(syscall.Flock(int(dir.Fd()), syscall.LOCK_UN), dir.Close())
}
