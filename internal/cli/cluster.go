package cli

import (
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/clusterdir"
)

func group(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(subcommands...)
	return cmd
}

func clusterCommand(a *app.App) *cobra.Command {
	var dir string
	var specs []string
	cmd := &cobra.Command{
		Use:   "init --dir D --node ID=HOST:PORT ...",
		Short: "Write the keys and configuration of a new cluster",
		Long: `Write a folder for each node, the admin's key, and the profile and trust file
that clients need. Nothing is started, and nothing is overwritten.

PORT serves the API, and PORT+1 the other nodes. Three nodes survive the loss of
one, and five of two. --tenant sets the profile's tenant, which is "dev" otherwise.

Move each node's folder to its machine and start it with 'cainnode run'. Then
create the tenant with 'cainctl tenant create'.`,
		Example: `  cainctl cluster init --dir prod --tenant acme \
    --node n1=127.0.0.1:7400 --node n2=127.0.0.1:7402 --node n3=127.0.0.1:7404`,
		Args: app.Args(),
		RunE: func(*cobra.Command, []string) error { return initCluster(a, dir, specs) },
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the `FOLDER` to write")
	cmd.Flags().StringSliceVar(&specs, "node", nil, "a node, as `ID=HOST:PORT`; repeatable")
	return group("cluster", "Set up a cluster", cmd)
}

func initCluster(a *app.App, dir string, specs []string) error {
	if dir == "" || len(specs) == 0 {
		return app.Usagef("both --dir and --node are needed").WithHint("see 'cainctl cluster init --help'")
	}
	nodes, configs := make([]clusterdir.Node, len(specs)), map[string]string{}
	for i, spec := range specs {
		var err error
		if nodes[i], err = clusterdir.ParseNode(spec); err != nil {
			return app.Usagef("--node: %w", err)
		}
		configs[nodes[i].ID] = clusterdir.NodeConfigPath(dir, nodes[i].ID)
	}
	profile, err := clusterdir.Init(dir, nodes, clusterdir.Options{Tenant: a.TenantFlag()})
	if _, disk := errors.AsType[*fs.PathError](err); disk || errors.Is(err, clusterdir.ErrExists) {
		return err
	} else if err != nil {
		return app.Usagef("%w", err)
	}
	if len(nodes) < 3 {
		a.Warnf("a cluster of fewer than three nodes stops when any one does")
	}
	path := clusterdir.ProfilePath(dir)
	return a.Result(map[string]any{"cluster": profile.Cluster, "profile": path, "nodes": configs}, func() {
		a.Printf("Wrote cluster %s to %s. Next:\n", profile.Cluster, dir)
		for _, node := range nodes {
			a.Printf("  cainnode run --config %s\n", configs[node.ID])
		}
		a.Printf("  export CAIN_PROFILE=%s\n  cainctl tenant create %s\n", path, profile.Tenant)
	})
}
