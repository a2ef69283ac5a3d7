package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/server/notify"
	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/internal/signing/pki"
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
	TLS      pki.Files
	Webhooks notify.URLs

	Log hclog.Logger
	// Dial, if set, takes the place of TCP for connections to other nodes.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Clock, if set, takes the place of the machine's clocks.
	Clock *clock.Source
	Disk  DiskHooks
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
	file.LogLevel = level.String()
	return NewConfig(file, output)
}

// NewConfig reads the files that a node.yaml names. The node logs to output.
func NewConfig(file *clusterdir.NodeConfig, output io.Writer) (Config, error) {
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
		TLS: file.TLS, Log: newLogger(output, file.ID, hclog.LevelFromString(file.LogLevel), file.LogFormat == "json"),
	}, nil
}

func (c *Config) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.NoLegacyTelemetry = raft.ServerID(c.ID), c.Log.Named("raft"), true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLease
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = c.SnapshotInterval, c.SnapshotEntries, c.TrailingEntries
	// Entries are large, and heartbeats wait while a follower stores an append.
	config.MaxAppendEntries = 16
	// This only stands in for a lost commit hint, and costs an idle cluster an append each time.
	config.CommitTimeout = 150 * time.Millisecond
	return config
}
