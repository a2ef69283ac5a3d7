// Package clusterdir lays out the folder that describes a cluster:
//
//	trust.json        the first roster, signed by the admin
//	profile.json      where clients find the cluster
//	ca.pem            the cluster's certificate authority
//	keys/ca.key       its key, which no node gets
//	keys/admin        and a key for each identity that signs from here
//	<id>/             all that one node needs, to be moved to its machine
//	  node.yaml  node.key  trust.json  data/bootstrap
//	  ca.pem  peer.pem  peer.key  api.pem  api.key
package clusterdir

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/quorum"
)

const (
	trustFile   = "trust.json"
	profileFile = "profile.json"
	keysDir     = "keys"
)

// AdminName names the key of the cluster's first admin.
const AdminName = "admin"

// CAKeyName is the file in keys/ that holds the key of the cluster's CA.
const CAKeyName = "ca.key"

// ErrExists reports a folder that already holds a cluster.
var ErrExists = errors.New("already holds a cluster")

// Options configures Init.
type Options struct {
	// Tenant is the tenant that the profile names. The default is DevTenant.
	Tenant string
	// TLS makes the API use TLS even if every node is on loopback.
	TLS bool
	// Endpoints, if any, are the profile's URLs in place of the nodes' own addresses.
	Endpoints []string
	// Names are further host names and addresses for every API certificate.
	Names []string
}

// ProfilePath returns the path of the profile in dir.
func ProfilePath(dir string) string { return filepath.Join(dir, profileFile) }

// NodeConfigPath returns the path of a node's node.yaml in dir.
func NodeConfigPath(dir, id string) string { return filepath.Join(dir, id, "node.yaml") }

// Exists reports whether dir holds a cluster.
func Exists(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, trustFile))
	return err == nil
}

// Init describes a new cluster in dir, and returns its profile. It overwrites nothing.
func Init(dir string, nodes []Node, options Options) (*client.Profile, error) {
	tenant := cmp.Or(options.Tenant, DevTenant)
	if !contract.ValidName(tenant) {
		return nil, fmt.Errorf("the tenant %.80q is not a name: use a-z, 0-9, '.', '_' and '-'", tenant)
	}
	if err := checkNodes(nodes); err != nil {
		return nil, err
	}
	options, err := options.resolve(nodes)
	if err != nil {
		return nil, err
	}
	entries, err := plannedEntries(dir, nodes)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Staging keeps a failure from leaving half a cluster behind.
	stagingDir, err := os.MkdirTemp(dir, ".init-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stagingDir)
	if err := writeCluster(stagingDir, nodes, tenant, options); err != nil {
		return nil, err
	}
	for _, name := range entries {
		if err := os.Rename(filepath.Join(stagingDir, name), filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return client.LoadProfile(ProfilePath(dir))
}

// plannedEntries lists what Init adds to dir. Of two racing calls only one can
// move keys, which comes first; trust.json, which marks a complete cluster, is last.
func plannedEntries(dir string, nodes []Node) ([]string, error) {
	if Exists(dir) {
		return nil, fmt.Errorf("%s %w; choose another folder", dir, ErrExists)
	}
	entries := []string{keysDir, caFile, profileFile, trustFile}
	for _, node := range nodes {
		if slices.Contains(entries, node.ID) {
			return nil, fmt.Errorf("a node cannot be called %s: the cluster's folder needs that name", node.ID)
		}
		entries = slices.Insert(entries, 1, node.ID)
	}
	for _, name := range entries {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return nil, fmt.Errorf("%s already exists; move it, or choose another folder", filepath.Join(dir, name))
		}
	}
	return entries, nil
}

func writeCluster(dir string, nodes []Node, tenant string, options Options) error {
	admin, err := keys.Generate(filepath.Join(dir, keysDir, AdminName))
	if err != nil {
		return err
	}
	roster := quorum.Roster{Cluster: strings.ToLower(rand.Text()[:16]), Seq: 1, Admins: []contract.Key{admin.Key()}}
	profile := client.Profile{Cluster: roster.Cluster, Tenant: tenant, Endpoints: options.Endpoints}
	if options.TLS {
		profile.CA = caFile
	}
	if err := writeAuthority(dir, roster.Cluster); err != nil {
		return err
	}
	for _, node := range nodes {
		key, err := writeNode(dir, roster.Cluster, node, nodes, options)
		if err != nil {
			return err
		}
		if err := markFounder(dir, node.ID); err != nil {
			return err
		}
		roster.Nodes = append(roster.Nodes, quorum.Node{ID: node.ID, Key: key})
	}
	if err := roster.Validate(); err != nil {
		return err
	}
	trust, err := contract.Sign(admin, contract.DomainRoster, roster)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if err := writeJSON(filepath.Join(dir, node.ID, trustFile), trust); err != nil {
			return err
		}
	}
	return errors.Join(writeJSON(filepath.Join(dir, trustFile), trust), writeJSON(ProfilePath(dir), profile))
}

func writeJSON(path string, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
