package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/metrics"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --config FILE",
		Short: "Run one node of a cluster",
		Long: `Run one node of a cluster, until SIGINT or SIGTERM.

'cainctl cluster init' writes a folder for each node, with its node.yaml.
After a disk fault, or if its journal is not the majority's, the node says so
and exits with status 1. SIGHUP reloads the certificates.

A flag overrides its environment variable, which overrides node.yaml.`,
		Example: "  cainnode run --config cluster/n1/node.yaml",
		Args:    cobra.NoArgs,
	}
	load := addSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := load()
		if err != nil {
			return err
		}
		config, err := server.NewConfig(file, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if err := attachHarness(&config); err != nil {
			return err
		}
		return serve(cmd.Context(), config)
	}
	return cmd
}

func serve(ctx context.Context, config server.Config) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	n, err := server.Start(config, metrics.New)
	if err != nil {
		return failure{err}
	}
	for {
		select {
		case <-hangups:
			_ = n.ReloadCertificates() // it logs the cause
		case <-n.Done(): // no Close: it could wait for ever on the disk that failed
			return failure{n.Err()}
		case <-ctx.Done():
			if err := n.Shutdown(context.WithoutCancel(ctx)); err != nil {
				return failure{err}
			}
			return nil
		}
	}
}
