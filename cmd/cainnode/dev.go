package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/dev"
)

func newDev() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a three-node cluster in this process, with nothing to set up",
		Long: `Run a three-node cluster in this process, on loopback, until SIGINT or SIGTERM.

The first start creates the cluster's folder, and the tenant dev with the
identities operator, authority, planner, alice, executor, auditor and agent.
Later starts keep the data. The line "ready" says that the cluster can be used.

If CAIN_WEBHOOK is a Slack-compatible URL, it gets the cluster's notices.`,
		Example: "  cainnode dev\n  cainnode dev --dir /tmp/cain --port 7500",
		Args:    cobra.NoArgs,
	}
	options := dev.Options{Webhook: os.Getenv("CAIN_WEBHOOK")}
	cmd.Flags().StringVar(&options.Dir, "dir", "", "the cluster's `FOLDER` (default: cain/dev in the user's configuration folder)")
	cmd.Flags().IntVar(&options.Port, "port", 0, fmt.Sprintf("the first `PORT` of a new cluster's %d (default %d)", dev.Ports, dev.DefaultPort))
	cmd.Flags().BoolVar(&options.Resume, "resume", false, "run an existing cluster as it is: create nothing, and keep its rules version")
	level := addLogLevel(cmd, hclog.Error)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if last := 65536 - dev.Ports; cmd.Flags().Changed("port") && (options.Port < 1 || options.Port > last) {
			return fmt.Errorf("--port must be between 1 and %d: the cluster takes %d in a row", last, dev.Ports)
		}
		if options.Dir == "" {
			options.Dir, err = clusterdir.DefaultDevDir()
		} else {
			options.Dir, err = filepath.Abs(options.Dir)
		}
		if err == nil {
			options.Log, options.LogLevel = cmd.ErrOrStderr(), level.Level
			err = runDev(cmd, options)
		}
		if err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}

func runDev(cmd *cobra.Command, options dev.Options) error {
	profile, err := syntax.Quote(clusterdir.ProfilePath(options.Dir), syntax.LangBash)
	if err != nil {
		return err
	}
	cluster, err := dev.Start(cmd.Context(), options)
	if err != nil {
		select {
		case <-cmd.Context().Done(): // interrupted; the next start finishes the set-up
			return nil
		default:
			return err
		}
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "warning: for development only. Whoever can read %s holds every role, so keep agents out of it.\n",
		filepath.Join(options.Dir, "keys"))
	fmt.Fprintf(cmd.OutOrStdout(), "cluster %s, tenant %s, at %s\nin another terminal, type:\n\n  export CAIN_PROFILE=%s\n\nready\n",
		cluster.Profile.Cluster, cluster.Profile.Tenant, strings.Join(cluster.Profile.Endpoints, " "), profile)
	select {
	case fault := <-cluster.Faults():
		return fault
	case <-cmd.Context().Done():
		return cluster.Close()
	}
}
