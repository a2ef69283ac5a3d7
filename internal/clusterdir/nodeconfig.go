package clusterdir

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/goccy/go-yaml"

	"github.com/cain42/cain/contract"
)

// NodeConfig is a node.yaml. Its paths are relative to that file, so a node's
// folder can be moved whole.
type NodeConfig struct {
	ID string `yaml:"id"`
	// API and Peer are the HOST:PORT on which the node serves clients and other nodes.
	API     string `yaml:"api"`
	Peer    string `yaml:"peer"`
	DataDir string `yaml:"data_dir"`
	Key     string `yaml:"key"`
	Trust   string `yaml:"trust"`
	// Peers lists the cluster's nodes, this one included.
	Peers []Node `yaml:"peers"`
	// Webhooks has, by tenant or "*", the URL that hears of waiting approvals.
	Webhooks map[string]string `yaml:"webhooks,omitempty"`

	Tuning Tuning `yaml:",inline"`
}

// BootstrapMarker returns the path of the file that lets the node start a new
// Raft log. The node removes it once it has, so that a node whose data is lost
// can't found the cluster a second time.
func (c *NodeConfig) BootstrapMarker() string { return filepath.Join(c.DataDir, "bootstrap") }

// LoadNodeConfig reads a node.yaml, refusing unknown fields, and makes its paths absolute.
func LoadNodeConfig(path string) (*NodeConfig, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var c NodeConfig
	if err := yaml.UnmarshalWithOptions(bytes.TrimPrefix(text, []byte("\uFEFF")), &c, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("%s: %s", path, yaml.FormatError(err, false, false))
	}
	if err := c.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	for _, p := range []*string{&c.DataDir, &c.Key, &c.Trust} {
		if !filepath.IsAbs(*p) {
			*p = filepath.Join(dir, *p)
		}
	}
	return &c, nil
}

func (c *NodeConfig) validate() error {
	if !contract.ValidName(c.ID) {
		return fmt.Errorf("id %.80q is missing or not a valid name", c.ID)
	}
	for _, address := range [][2]string{{"api", c.API}, {"peer", c.Peer}} {
		if _, _, err := net.SplitHostPort(address[1]); err != nil {
			return fmt.Errorf("%s %.80q is not HOST:PORT", address[0], address[1])
		}
	}
	for _, path := range [][2]string{{"data_dir", c.DataDir}, {"key", c.Key}, {"trust", c.Trust}} {
		if path[1] == "" {
			return fmt.Errorf("%s is missing", path[0])
		}
	}
	if err := checkNodes(c.Peers); err != nil {
		return fmt.Errorf("peers: %w", err)
	}
	return c.Tuning.Validate()
}
