// Package durable writes small files so that they survive a loss of power.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// Write makes data the contents of a private file, and syncs it. Its name is not
// durable until the folder is synced.
func Write(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// Replace leaves at path, after any crash, either the old contents or data. It
// allows one writer at a time: the temporary name is fixed, so that crashes leave
// at most one stray file.
func Replace(path string, data []byte) error {
	if err := Write(path+".new", data); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes a folder's names durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
