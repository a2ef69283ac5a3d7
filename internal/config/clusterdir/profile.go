package clusterdir

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/util/lazy"
)

// CopyProfile writes a profile's public files, and an empty folder for keys, to dir, which must be absent or empty.
func CopyProfile(from *client.Profile, dir string) (*client.Profile, error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty; choose a new folder", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil { // it may be for another user
		return nil, err
	}
	source, profile := filepath.Dir(from.Path()), *from
	if ca := profile.CA; ca != "" {
		if !filepath.IsAbs(ca) {
			ca = filepath.Join(source, ca)
		}
		if err := copyCertificates(filepath.Join(dir, caFile), ca); err != nil {
			return nil, err
		}
		profile.CA = caFile
	}
	rosters := client.SavedRosters(source, from.Config(nil).Trust).Records()
	err := errors.Join(os.Mkdir(filepath.Join(dir, keysDir), 0o700), writeJSON(filepath.Join(dir, trustFile), rosters[0]), writeJSON(ProfilePath(dir), profile))
	if err == nil && len(rosters) > 1 {
		err = writeJSON(filepath.Join(dir, client.RostersFile), api.RostersView{Rosters: rosters})
	}
	if err != nil {
		return nil, err
	}
	return client.LoadProfile(ProfilePath(dir))
}

// copyCertificates leaves out a private key that shares their file.
func copyCertificates(to, from string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	var certificates []byte
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return os.WriteFile(to, certificates, 0o644)
}

var clientStateNames = lazy.Regexp(`^\.?(client-state|rosters|fork-[0-9a-f]{12})\.json(\.\w+)?$`)

// IsClientState reports whether clients write a file of that name beside a profile, or a temporary one on the way to it.
func IsClientState(name string) bool { return clientStateNames().MatchString(name) }
