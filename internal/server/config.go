package server

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/server/notify"
	"github.com/cain42/cain/internal/signing/pki"
	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/watch"
)

const dialTimeout = time.Second

// Config is all that a node needs.
type Config struct {
	clusterdir.NodeIdentity
	// Members lists the cluster's nodes, this one included, in the same order on each.
	Members []clusterdir.Node
	// API and Peer are the addresses to listen on.
	API, Peer       string
	DataDir         string
	BootstrapMarker string
	// UsualDataDirs are where to look for the data or the marker, for the message if DataDir has neither.
	UsualDataDirs []string
	clusterdir.Tuning
	TLS      pki.Files
	Webhooks notify.URLs
	// ApprovalsURL is the page that notices link to, and MetricsToken the secret that shows the missions' metrics.
	ApprovalsURL, MetricsToken string

	// MinCheckInterval, if set, is the least time between the node's regular checks of its health, its disk and its peers.
	MinCheckInterval time.Duration

	Log hclog.Logger
	// Dial, if set, replaces TCP for connections to other nodes.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Clock, if set, replaces the machine's clocks.
	Clock *clock.Source
	Disk  disk.Hooks
	// MaxRules, if set, is the newest rules version that the node offers, so that a test can have it act as an older release.
	MaxRules int64
	// OnFatal, if set, is called once, with the fault that stops the node. It must not wait for Close.
	OnFatal func(error)
}

// tick waits for the next regular check, and reports whether ctx is still live.
func (c *Config) tick(ctx context.Context, interval time.Duration) bool {
	return watch.Tick(ctx, max(interval, c.MinCheckInterval))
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
	identity, err := file.LoadIdentity()
	if err != nil {
		return Config{}, err
	}
	token, err := file.LoadMetricsToken()
	if err != nil {
		return Config{}, err
	}
	return Config{
		NodeIdentity: identity, Members: file.Peers, API: file.API, Peer: file.Peer,
		DataDir: file.DataDir, BootstrapMarker: file.BootstrapMarker(), Tuning: file.Tuning, Webhooks: file.Webhooks,
		UsualDataDirs: file.UsualDataDirs, ApprovalsURL: file.ApprovalsURL, MetricsToken: token,
		TLS: file.TLS, Log: newLogger(output, file.ID, hclog.LevelFromString(file.LogLevel), file.LogFormat == "json"),
	}, nil
}
