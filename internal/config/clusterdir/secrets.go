package clusterdir

import (
	"os"
	"path/filepath"

	"github.com/cain42/cain/client"
)

// Secrets lists the paths, existing or not, by which a governed command could
// sign as somebody or change which cluster is trusted: the profile's files, the
// nodes' folders beside it, and the places where CAIN keeps keys by default.
func Secrets(profile *client.Profile) []string {
	dir, keysDir := filepath.Dir(profile.Path()), filepath.Dir(profile.KeyPath("any"))
	paths := []string{profile.Path(), filepath.Join(dir, "trust.json"), keysDir, "/etc/cain", "/var/lib/cain"}
	if dev, err := DefaultDevDir(); err == nil {
		paths = append(paths, filepath.Dir(dev))
	}
	keys, _ := os.ReadDir(keysDir) // the signer was found there
	for _, key := range keys {
		if key.Type()&os.ModeSymlink != 0 {
			paths = append(paths, filepath.Join(keysDir, key.Name()))
		}
	}
	beside, _ := os.ReadDir(dir)
	for _, entry := range beside {
		if _, err := os.Stat(NodeConfigPath(dir, entry.Name())); err == nil {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
