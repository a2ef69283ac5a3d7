// Package clustercmd is "cainctl cluster" and "cainctl status": setting up a
// cluster, changing its members, upgrading it, and backing it up.
package clustercmd

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
)

// Command returns "cainctl cluster".
func Command(a *app.App) *cobra.Command {
	commands := []*cobra.Command{clusterInitCommand(a), clusterCertsCommand(a)}
	commands = append(commands, membershipCommands(a)...)
	commands = append(commands, backupCommands(a)...)
	commands = append(commands, adminCommand(a), upgradeCommand(a), forkCommand(a))
	return app.Group("cluster", "Set up and administer a cluster",
		"  cainctl cluster status\n  cainctl cluster backup --out monday.cain",
		commands...)
}

func clusterInitCommand(a *app.App) *cobra.Command {
	var layout clusterLayout
	cmd := &cobra.Command{
		Use:   "init --dir D --node ID=HOST:PORT ...",
		Short: "Write the keys and configuration of a new cluster",
		Long: `Write a folder for each node, the admin's key, and the profile and trust file
that clients need. Nothing is started, and nothing is overwritten.

PORT serves the API, and PORT+1 the other nodes. Three nodes survive the loss of
one, and five of two. --tenant sets the profile's tenant, which is "dev" otherwise.

Nodes always use mutual TLS with each other, under a CA whose key is written to
keys/ca.key. The API uses TLS if any node is not on loopback, or with --tls.

Move each node's folder to its machine and start it with 'cainnode run'. Then
create the tenant with 'cainctl tenant create'.`,
		Example: `  cainctl cluster init --dir prod --tenant acme \
    --node n1=127.0.0.1:7400 --node n2=127.0.0.1:7402 --node n3=127.0.0.1:7404`,
		Args: app.Args(),
		RunE: func(*cobra.Command, []string) error { return initCluster(a, &layout) },
	}
	layout.addFlags(cmd)
	return cmd
}

func clusterCertsCommand(a *app.App) *cobra.Command {
	var dir, id string
	var names []string
	cmd := &cobra.Command{
		Use:   "certs --dir D --node ID",
		Short: "Renew a node's certificates",
		Long: `Write a new peer.pem, peer.key, api.pem and api.key into the node's folder in D,
signed by the cluster's CA. Copy them to the node, which loads them as it runs.

The API certificate keeps the names of the one that it replaces. If the node's
folder is no longer in D, give the node's host with --san.`,
		Example: "  cainctl cluster certs --dir prod --node n1 --san n1.example.com",
		Args:    app.Args(),
		RunE: func(*cobra.Command, []string) error {
			if dir == "" || id == "" {
				return app.Usagef("both --dir and --node are needed").WithHint("see 'cainctl cluster certs --help'")
			}
			if err := clusterdir.Renew(dir, id, names); err != nil {
				return folderError(err)
			}
			folder := filepath.Join(dir, id)
			return a.Result(map[string]any{"node": id, "folder": folder}, func() {
				a.Printf("Wrote peer.pem, peer.key, api.pem and api.key to %s. Copy them to the node; it needs no restart.\n", folder)
			})
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the cluster's `FOLDER`")
	cmd.Flags().StringVar(&id, "node", "", "the node's `ID`")
	cmd.Flags().StringSliceVar(&names, "san", nil, "an additional `HOST` name or address for the API certificate; repeatable")
	return cmd
}

// folderError distinguishes an error in the cluster's folder from a usage error.
func folderError(err error) error {
	if _, disk := errors.AsType[*fs.PathError](err); disk || errors.Is(err, clusterdir.ErrExists) {
		return err
	}
	return app.Usagef("%w", err)
}

// A clusterLayout holds the flags that say where a new cluster goes.
type clusterLayout struct {
	dir     string
	specs   []string
	options clusterdir.Options
}

func (l *clusterLayout) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.dir, "dir", "", "the `FOLDER` to write")
	cmd.Flags().StringSliceVar(&l.specs, "node", nil, "a node, as `ID=HOST:PORT`; repeatable")
	cmd.Flags().BoolVar(&l.options.TLS, "tls", false, "serve the API over TLS even on loopback")
	cmd.Flags().StringSliceVar(&l.options.Endpoints, "endpoint", nil, "a `URL` for the profile, in place of the nodes' addresses; repeatable")
	cmd.Flags().StringSliceVar(&l.options.Names, "san", nil, "an additional `HOST` name or address for the API certificates; repeatable")
}

// nodes checks the flags, and completes the options.
func (l *clusterLayout) nodes(a *app.App) ([]clusterdir.Node, error) {
	if l.dir == "" || len(l.specs) == 0 {
		return nil, app.Usagef("both --dir and --node are needed").WithHint("pass --dir FOLDER, and --node ID=HOST:PORT for each node")
	}
	nodes := make([]clusterdir.Node, len(l.specs))
	for i, spec := range l.specs {
		var err error
		if nodes[i], err = clusterdir.ParseNode(spec); err != nil {
			return nil, app.Usagef("--node: %w", err)
		}
	}
	if len(nodes) < 3 {
		a.Warnf("a cluster of fewer than three nodes stops when any one does")
	}
	l.options.Tenant = a.TenantFlag()
	return nodes, nil
}

// A nodeConfig says which file starts a node.
type nodeConfig struct {
	ID     string `json:"id"`
	Config string `json:"config"`
}

func (l *clusterLayout) configs(nodes []clusterdir.Node) []nodeConfig {
	configs := make([]nodeConfig, len(nodes))
	for i, node := range nodes {
		configs[i] = nodeConfig{node.ID, clusterdir.NodeConfigPath(l.dir, node.ID)}
	}
	return configs
}

func (l *clusterLayout) printStart(a *app.App, nodes []clusterdir.Node) {
	for _, node := range nodes {
		a.Printf("  cainnode run --config %s\n", clusterdir.NodeConfigPath(l.dir, node.ID))
	}
	a.Printf("  export CAIN_PROFILE=%s\n", clusterdir.ProfilePath(l.dir))
}

func initCluster(a *app.App, l *clusterLayout) error {
	nodes, err := l.nodes(a)
	if err != nil {
		return err
	}
	profile, err := clusterdir.Init(l.dir, nodes, l.options)
	if err != nil {
		return folderError(err)
	}
	return a.Result(map[string]any{"cluster": profile.Cluster, "profile": clusterdir.ProfilePath(l.dir), "nodes": l.configs(nodes)}, func() {
		a.Printf("Wrote cluster %s to %s. Next:\n", profile.Cluster, l.dir)
		l.printStart(a, nodes)
		a.Printf("  cainctl tenant create %s\n", profile.Tenant)
	})
}
