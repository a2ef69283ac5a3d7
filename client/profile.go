package client

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/quorum"
)

const maxProfileFileBytes = 1 << 20

// A Profile is a profile.json: where a cluster is. The same folder has
// trust.json and the folder keys, with an OpenSSH key for each identity.
type Profile struct {
	Endpoints []string `json:"endpoints"`
	Cluster   string   `json:"cluster"`
	Tenant    string   `json:"tenant"`
	// CA is the path, from the profile's folder, of the PEM certificates that
	// verify https endpoints.
	CA string `json:"ca,omitzero"`

	path    string
	dir     string
	trust   *quorum.Trust
	rootCAs *x509.CertPool
}

// LoadProfile reads a profile, given its file or its folder.
func LoadProfile(path string) (*Profile, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "profile.json")
	}
	p := &Profile{path: path, dir: filepath.Dir(path)}
	if err := parseFile(path, func(text []byte) error { return cj1.Unmarshal(text, p) }); err != nil {
		return nil, err
	}
	if err := parseFile(filepath.Join(p.dir, "trust.json"), p.parseTrust); err != nil {
		return nil, err
	}
	if ca := p.CA; ca != "" {
		if !filepath.IsAbs(ca) {
			ca = filepath.Join(p.dir, ca)
		}
		if err := parseFile(ca, p.parseCA); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func parseFile(path string, parse func([]byte) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxProfileFileBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxProfileFileBytes {
		return fmt.Errorf("%s is larger than 1 MiB", path)
	}
	if err := parse(bytes.TrimPrefix(text, []byte("\uFEFF"))); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (p *Profile) parseTrust(text []byte) (err error) {
	if p.trust, err = quorum.ParseTrust(text); err == nil && p.trust.Cluster() != p.Cluster {
		return fmt.Errorf("it is for the cluster %s, but the profile names %.80q", p.trust.Cluster(), p.Cluster)
	}
	return err
}

func (p *Profile) parseCA(text []byte) error {
	if p.rootCAs = x509.NewCertPool(); !p.rootCAs.AppendCertsFromPEM(text) {
		return errors.New("it contains no PEM certificate")
	}
	return nil
}

// Path returns the file that the profile was read from.
func (p *Profile) Path() string { return p.path }

// KeyPath returns where the profile keeps the key of the identity name.
func (p *Profile) KeyPath(name string) string { return filepath.Join(p.dir, "keys", name) }

func (p *Profile) statePath() string {
	if p.dir == "" { // it was not read from a file
		return ""
	}
	return filepath.Join(p.dir, stateFileName)
}

// Signer loads an identity's key. passphrase, which may be nil, is called only
// for an encrypted key. Where only <name>.pub exists, ssh-agent signs.
func (p *Profile) Signer(name string, passphrase func() ([]byte, error)) (contract.Signer, error) {
	if !contract.ValidName(name) {
		return nil, fmt.Errorf("%.80q is not an identity's name", name)
	}
	return keys.Load(p.KeyPath(name), passphrase)
}

// Config returns what New needs to call the profile's cluster as signer.
func (p *Profile) Config(signer contract.Signer) Config {
	return Config{Endpoints: p.Endpoints, Trust: p.trust, Tenant: p.Tenant, Signer: signer, RootCAs: p.rootCAs,
		StateFile: p.statePath()}
}
