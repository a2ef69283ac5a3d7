// Package folders records which mission governs which of the user's folders, and what
// was put there. The records are in the user's configuration folder, where neither
// a repository nor an agent under a preset can write.
package folders

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/cain42/cain/internal/config/yamlfile"
)

// MissionFile is the name of a folder's own mission file.
const MissionFile = "mission.yaml"

// A Folder is the record of one folder.
type Folder struct {
	// Dir is its real path.
	Dir     string `json:"dir"`
	Cluster string `json:"cluster,omitzero"`
	Tenant  string `json:"tenant,omitzero"`
	Mission string `json:"mission,omitzero"`
	// Hosts have the hook there. Created lists the files and folders that installing it made.
	Hosts   []string `json:"hosts,omitzero"`
	Created []string `json:"created,omitzero"`
	// Wrote is the Digest of the mission file that quickstart created, if it did.
	// Signed is the Digest when quickstart last found the file in force.
	Wrote  string `json:"wrote,omitzero"`
	Signed string `json:"signed,omitzero"`
}

// Digest identifies the text of the mission file in dir. It is "" if there is none.
func Digest(dir string) string {
	text, err := yamlfile.ReadText(filepath.Join(dir, MissionFile))
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// Home returns the folder of all that CAIN keeps for this user.
func Home() (string, error) {
	base, err := os.UserConfigDir()
	return filepath.Join(base, "cain"), err
}

// Store returns the folder of the records.
func Store() (string, error) {
	home, err := Home()
	return filepath.Join(home, "folders"), err
}

func recordPath(dir string) (string, error) {
	store, err := Store()
	return filepath.Join(store, fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(dir)))), err
}

func read(path string) (f Folder, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return f, err
	}
	if err := json.Unmarshal(text, &f); err != nil || !filepath.IsAbs(f.Dir) {
		return Folder{}, fmt.Errorf("%s is damaged; delete it, and run 'cainctl quickstart' again", path)
	}
	return f, nil
}

// Get returns the record of the folder with that real path. Without one, only Dir is set.
func Get(dir string) (Folder, error) {
	path, err := recordPath(dir)
	if err != nil {
		return Folder{Dir: dir}, nil //nolint:nilerr // without a home folder there are no records
	}
	f, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Folder{Dir: dir}, nil
	}
	return f, err
}

// Update changes the record of a folder, or creates it.
func Update(dir string, change func(*Folder)) error {
	path, err := recordPath(dir)
	if err != nil {
		return err
	}
	f, err := Get(dir)
	if err != nil {
		return err
	}
	change(&f)
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// All returns every record.
func All() (all []Folder, err error) {
	store, err := Store()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(store)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		f, err := read(filepath.Join(store, entry.Name()))
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}
