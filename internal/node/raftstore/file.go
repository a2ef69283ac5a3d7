package raftstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// lockWait replaces bolt's default, which is to wait for ever.
const lockWait = 250 * time.Millisecond

func openBolt(path string, openFile func(string, int, fs.FileMode) (*os.File, error)) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: lockWait, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, OpenFile: openFile,
	})
}

// openVerified hands bolt the file locked and verified. Bolt takes the same
// lock on the same descriptor, so nobody can write in between.
func openVerified(path string, _ int, _ fs.FileMode) (*os.File, error) {
	if err := ensure(path); err != nil {
		return nil, err
	}
	file, err := openLocked(path, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	if err = verify(file); err == nil {
		// A killed process may have left its last commit in the page cache only,
		// and Raft is about to vouch for it.
		err = file.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, closeLocked(file))
	}
	return file, nil
}

// ensure creates the file if it is absent. It gets its name only once it is
// complete, so a short or empty one is damaged, and never the trace of a crash.
func ensure(path string) error {
	dir, err := openLocked(filepath.Dir(path), os.O_RDONLY) // lest a second creator replace the first's file
	if err != nil {
		return err
	}
	if _, err = os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err = create(path + ".new"); err == nil {
			err = os.Rename(path+".new", path)
		}
	}
	// Synced each time, since the creator may have been killed just before this.
	return errors.Join(err, dir.Sync(), closeLocked(dir))
}

func create(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	bolt, err := openBolt(path, os.OpenFile)
	if err != nil {
		return err
	}
	err = bolt.Update(func(tx *bbolt.Tx) error {
		_, logErr := tx.CreateBucket([]byte(bucketLog))
		_, stableErr := tx.CreateBucket([]byte(bucketStable))
		return errors.Join(logErr, stableErr)
	})
	return errors.Join(err, bolt.Close())
}

func openLocked(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(lockWait / 10) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return file, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(err, file.Close())
		case time.Now().After(deadline):
			return nil, errors.Join(bolterrors.ErrTimeout, file.Close())
		}
	}
}

// closeLocked unlocks first, since a child process shares the lock until it execs.
func closeLocked(file *os.File) error {
	return errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
}
