package main

import (
	"context"
	"errors"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/node"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --config FILE",
		Short: "Run one node of a cluster",
		Long: `Run one node of a cluster, until SIGINT or SIGTERM.

'cainctl cluster init' writes a folder for each node, with its node.yaml.
After a disk fault, or if its journal is not the majority's, the node says so
and exits with status 1.`,
		Example: "  cainnode run --config cluster/n1/node.yaml",
		Args:    cobra.NoArgs,
	}
	path := cmd.Flags().String("config", "", "the node's node.yaml")
	level := addLogLevel(cmd, hclog.Info)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return errors.New("--config is missing; 'cainctl cluster init' writes a node.yaml for each node")
		}
		config, err := node.LoadConfig(*path, cmd.ErrOrStderr(), level.Level)
		if err != nil {
			return err
		}
		n, err := node.Start(config)
		if err != nil {
			return failure{err}
		}
		select {
		case <-n.Done(): // no Close: it could wait for ever on the disk that failed
			return failure{n.Err()}
		case <-cmd.Context().Done():
		}
		if err := n.Shutdown(context.Background()); err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}
