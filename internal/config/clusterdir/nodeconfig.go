package clusterdir

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/pki"
)

// NodeConfig is a node.yaml. Its paths are relative to that file, so a node's
// folder can be moved whole.
type NodeConfig struct {
	ID string `yaml:"id"`
	// API and Peer are the HOST:PORT on which the node serves clients and other nodes.
	API     string    `yaml:"api"`
	Peer    string    `yaml:"peer"`
	DataDir string    `yaml:"data_dir"`
	Key     string    `yaml:"key"`
	Trust   string    `yaml:"trust"`
	TLS     pki.Files `yaml:",inline"`
	// Peers lists the cluster's nodes, this one included.
	Peers []Node `yaml:"peers"`
	// Webhooks has, by tenant or "*", the URL that gets notices.
	Webhooks map[string]string `yaml:"webhooks,omitempty"`
	// ApprovalsURL is the address of the page that notices link to.
	ApprovalsURL string `yaml:"approvals_url,omitempty"`
	// MetricsToken is a file with the secret that shows the missions' metrics.
	MetricsToken string `yaml:"metrics_token,omitempty"`

	LogLevel  string `yaml:"log_level,omitempty"`
	LogFormat string `yaml:"log_format,omitempty"`

	Tuning Tuning `yaml:",inline"`

	// UsualDataDirs are the data folder that cainctl wrote, and the one that the file names, whatever overrides it.
	UsualDataDirs []string `yaml:"-"`
}

// BootstrapMarker returns the path of the file that lets the node start a new
// Raft log. The node removes it once it has, so that a node whose data is lost
// can't bootstrap the cluster a second time.
func (c *NodeConfig) BootstrapMarker() string { return filepath.Join(c.DataDir, "bootstrap") }

// validate starts each message with the name of a setting, by which LoadNodeConfig finds its line.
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
			return fmt.Errorf("%s is missing or empty (in YAML, a ~ by itself is empty)", path[0])
		}
	}
	if err := checkNodes(c.Peers); err != nil {
		return fmt.Errorf("peers: %w", err)
	}
	if _, err := yamlfile.OneOf("debug", "info", "warn", "error", "off")(c.LogLevel); err != nil {
		return fmt.Errorf("log_level: %.80q %w", c.LogLevel, err)
	}
	if _, err := yamlfile.OneOf("text", "json")(c.LogFormat); err != nil {
		return fmt.Errorf("log_format: %.80q %w", c.LogFormat, err)
	}
	if err := checkApprovalsURL(c.ApprovalsURL); err != nil {
		return err
	}
	if err := c.Tuning.Validate(); err != nil {
		return err
	}
	if c.TLS.CA == "" || c.TLS.PeerCert == "" || c.TLS.PeerKey == "" {
		return errors.New("ca, peer_cert or peer_key is missing; nodes always use TLS with each other")
	}
	if c.TLS.APITLS && (c.TLS.APICert == "" || c.TLS.APIKey == "") {
		return errors.New("api_cert or api_key is missing, and api_tls needs both")
	}
	return nil
}
