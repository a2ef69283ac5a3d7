// Package tempdir makes and removes a command's private temporary folder.
package tempdir

import (
	"os"
	"path/filepath"

	"github.com/cain42/cain/internal/util/realpath"
)

// Make returns the real path of a new folder.
func Make() (string, error) {
	parent, err := realpath.Resolve(os.TempDir() + "/")
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "cain-")
}

// Remove removes dir, unless it is "", even if the command left parts of it read-only.
func Remove(dir string) {
	if dir == "" || os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(name string, entry os.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
