package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/clusterdir"
	"github.com/cain42/cain/internal/keys"
	"github.com/cain42/cain/internal/node/webhook"
	"github.com/cain42/cain/quorum"
)

const dialTimeout = time.Second

// Config is all that a node needs.
type Config struct {
	ID     string
	Signer contract.Signer
	Trust  *quorum.Trust // trust.json
	// Members lists the cluster's nodes, this one included, in the same order on each.
	Members []clusterdir.Node
	// API and Peer are the addresses to listen on.
	API, Peer       string
	DataDir         string
	BootstrapMarker string
	clusterdir.Tuning
	Webhooks webhook.URLs

	Log hclog.Logger
	// Dial, if set, takes the place of TCP for connections to other nodes.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// OnFatal, if set, is called once, with the fault that stops the node. It must not wait for Close.
	OnFatal func(error)
}

// LoadConfig reads a node.yaml and the files that it names. The node logs to
// output, from level up.
func LoadConfig(path string, output io.Writer, level hclog.Level) (Config, error) {
	file, err := clusterdir.LoadNodeConfig(path)
	if err != nil {
		return Config{}, err
	}
	signer, err := keys.Load(file.Key, nil)
	if err != nil {
		return Config{}, err
	}
	text, err := os.ReadFile(file.Trust)
	if err != nil {
		return Config{}, err
	}
	trust, err := quorum.ParseTrust(text)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", file.Trust, err)
	}
	return Config{
		ID: file.ID, Signer: signer, Trust: trust, Members: file.Peers, API: file.API, Peer: file.Peer,
		DataDir: file.DataDir, BootstrapMarker: file.BootstrapMarker(), Tuning: file.Tuning, Webhooks: file.Webhooks,
		Log: newLogger(output, file.ID, level),
	}, nil
}

// validate makes sure that Raft's majorities are the roster's.
func (c *Config) validate() error {
	roster := c.Trust.Current()
	if own, ok := roster.Node(c.ID); !ok {
		return fmt.Errorf("trust.json does not list the node %s", c.ID)
	} else if own.Key != c.Signer.Key() {
		return fmt.Errorf("the node's key is not the one that trust.json lists for %s", c.ID)
	}
	for _, node := range roster.Nodes {
		if c.peerAddress(node.ID) == "" {
			return fmt.Errorf("peers lacks %s, which trust.json lists", node.ID)
		}
	}
	for _, m := range c.Members {
		if _, ok := roster.Node(m.ID); !ok {
			return fmt.Errorf("peers has %s, which trust.json does not list", m.ID)
		}
		if err := requireLoopback(m.Peer); err != nil {
			return err
		}
	}
	return errors.Join(c.Validate(), c.Webhooks.Validate())
}

// peerAddress returns the address of a member's peer port, or "".
func (c *Config) peerAddress(id string) string {
	for _, m := range c.Members {
		if m.ID == id {
			return m.Peer
		}
	}
	return ""
}

// peers returns the ids of the other members.
func (c *Config) peers() (ids []string) {
	for _, m := range c.Members {
		if m.ID != c.ID {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (c *Config) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.NoLegacyTelemetry = raft.ServerID(c.ID), c.Log.Named("raft"), true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLease
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = c.SnapshotInterval, c.SnapshotEntries, c.TrailingEntries
	// Entries are large, and heartbeats wait while a follower stores an append.
	config.MaxAppendEntries = 16
	return config
}

func listen(address string) (net.Listener, error) {
	if err := requireLoopback(address); err != nil {
		return nil, err
	}
	return net.Listen("tcp", address)
}

func (c *Config) dial(ctx context.Context, address string) (net.Conn, error) {
	if err := requireLoopback(address); err != nil {
		return nil, err
	}
	if c.Dial != nil {
		return c.Dial(ctx, address)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}

// requireLoopback keeps a node on one machine: whoever reaches an
// unauthenticated peer port can replace the state.
func requireLoopback(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return fmt.Errorf("%q is not a loopback address; nodes have no TLS, so they listen and connect only on loopback, such as 127.0.0.1", address)
	}
	return nil
}
