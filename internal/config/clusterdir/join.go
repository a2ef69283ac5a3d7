package clusterdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/signing/keys"
)

// PrepareJoin writes the folder of a node that is to join members, and returns the
// arguments that announce it. It reuses a folder that an earlier call left. Call it only
// for an id that the cluster has never had: it lets the node start with no data.
// rules is the cluster's rules version, which decides the node's default log store.
func PrepareJoin(dir string, node Node, members []api.Member, rules int64) (api.NodeAnnounceArgs, error) {
	var none api.NodeAnnounceArgs
	var peers []Node
	for _, m := range members {
		if m.State != api.MemberRemoved && m.API != "" && m.Peer != "" {
			peers = append(peers, Node{ID: m.ID, API: m.API, Peer: m.Peer})
		}
	}
	path := NodeConfigPath(dir, node.ID)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if _, err := WriteNode(dir, node, peers, false); err != nil {
			return none, err
		}
	}
	config, err := LoadNodeConfig(path)
	if err != nil {
		return none, err
	}
	if config.ID != node.ID || !slices.Contains(config.Peers, node) {
		return none, fmt.Errorf("%s is for another node or address; move its folder away, or choose another id", path)
	}
	signer, err := keys.Load(config.Key, nil)
	if err != nil {
		return none, err
	}
	// The first roster does not name this node, so the marker lets it wait for the cluster's
	// log instead of bootstrapping a new one.
	err = os.WriteFile(config.BootstrapMarker(), fmt.Appendf(nil, markerText, max(rules, 1)), 0o600)
	return api.NodeAnnounceArgs{ID: node.ID, Key: signer.Key(), API: node.API, Peer: node.Peer}, err
}

// Endpoint returns the URL at which a profile's clients reach the API address of a node.
func Endpoint(profile *client.Profile, address string) string {
	if profile.CA != "" || slices.ContainsFunc(profile.Endpoints, func(e string) bool { return strings.HasPrefix(e, "https:") }) {
		return "https://" + address
	}
	return "http://" + address
}

// ChangeEndpoints rewrites the profile at path with the endpoints of add and
// without those of drop, unless that changes nothing or leaves none.
func ChangeEndpoints(path string, add, drop []string) error {
	profile, err := client.LoadProfile(path)
	if err != nil {
		return err
	}
	endpoints := slices.DeleteFunc(slices.Clone(profile.Endpoints), func(e string) bool { return slices.Contains(drop, e) })
	for _, endpoint := range add {
		if !slices.Contains(endpoints, endpoint) {
			endpoints = append(endpoints, endpoint)
		}
	}
	if len(endpoints) == 0 || slices.Equal(endpoints, profile.Endpoints) {
		return nil
	}
	profile.Endpoints = endpoints
	staged := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err := writeJSON(staged, profile); err != nil {
		return err
	}
	return os.Rename(staged, path)
}
