package clusterdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/goccy/go-yaml"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/keys"
)

const dataDir = "data"

// WriteNode adds a node's folder to the cluster in dir, and returns the node's
// key. The folder gets dir's trust.json unchanged. node is added to peers if
// they lack it. Only a founder (an initial member) may start a new Raft log. Nothing is overwritten.
func WriteNode(dir string, node Node, peers []Node, founder bool) (contract.Key, error) {
	if !slices.Contains(peers, node) {
		peers = append(slices.Clone(peers), node)
	}
	if err := checkNodes(peers); err != nil {
		return "", err
	}
	profile, err := client.LoadProfile(ProfilePath(dir))
	if err != nil {
		return "", err
	}
	folder := filepath.Join(dir, node.ID)
	if err := os.Mkdir(folder, 0o700); errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s already exists; move it, or choose another id: %w", folder, fs.ErrExist)
	} else if err != nil {
		return "", err
	}
	key, err := writeNode(dir, profile.Cluster, node, peers, Options{TLS: profile.CA != "" || beyondLoopback(node)})
	if err == nil {
		err = copyToNode(dir, node.ID, trustFile)
	}
	if err == nil && founder {
		err = markFounder(dir, node.ID)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(folder))
	}
	return key, nil
}

// writeNode writes a node's folder except trust.json, which needs every node's key.
func writeNode(dir, cluster string, node Node, peers []Node, options Options) (contract.Key, error) {
	config := NodeConfig{
		ID: node.ID, API: node.API, Peer: node.Peer, DataDir: dataDir, Key: "node.key", Trust: trustFile,
		TLS: tlsFiles(options.TLS), Peers: peers,
	}
	if err := os.MkdirAll(filepath.Join(dir, node.ID, dataDir), 0o700); err != nil {
		return "", err
	}
	signer, err := keys.Generate(filepath.Join(dir, node.ID, config.Key))
	if err != nil {
		return "", err
	}
	host, _, err := splitAddress(node.API)
	if err != nil {
		return "", err
	}
	if err := writeCertificates(dir, cluster, node.ID, append([]string{host}, options.Names...)); err != nil {
		return "", err
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}
	return signer.Key(), errors.Join(os.WriteFile(NodeConfigPath(dir, node.ID), text, 0o644), copyToNode(dir, node.ID, caFile))
}

func markFounder(dir, id string) error {
	config := NodeConfig{DataDir: filepath.Join(dir, id, dataDir)}
	return os.WriteFile(config.BootstrapMarker(), nil, 0o600)
}

// copyToNode gives node id a copy of one of the cluster's public files.
func copyToNode(dir, id, name string) error {
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, id, name), text, 0o644)
}
