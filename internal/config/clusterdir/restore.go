package clusterdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cain42/cain/client"
)

// InitSeeded is Init for a cluster that starts with data, which seed writes into a staging
// copy of the folder. dir must be absent or empty, since the copy replaces it atomically:
// a node left without its data would bootstrap an empty cluster.
func InitSeeded(dir string, nodes []Node, options Options, seed func(stagingDir string) error) (*client.Profile, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty; choose a new folder", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	stagingDir, err := os.MkdirTemp(parent, ".restore-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stagingDir)
	if _, err := Init(stagingDir, nodes, options); err != nil {
		return nil, err
	}
	if err := seed(stagingDir); err != nil {
		return nil, err
	}
	if err := syncTree(stagingDir); err != nil {
		return nil, err
	}
	if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := os.Rename(stagingDir, dir); err != nil {
		return nil, err
	}
	if err := syncEntry(parent); err != nil {
		return nil, err
	}
	return client.LoadProfile(ProfilePath(dir))
}

func syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncEntry(path)
	})
}

func syncEntry(path string) error {
	entry, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(entry.Sync(), entry.Close())
}
