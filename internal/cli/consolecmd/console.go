// Package consolecmd holds the command that opens the web console.
package consolecmd

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/console"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/restore"
)

// tokenLifetime is a little under the cluster's limit, since clocks differ.
const tokenLifetime = api.MaxReadTokenLifeMS*time.Millisecond - 5*time.Minute

// Command returns "cainctl console".
func Command(a *app.App) *cobra.Command {
	var config console.Config
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Watch the cluster, missions and decisions in a browser",
		Long: `Serve a read-only web page about the tenant, on this machine only, until Ctrl-C.

The console signs one read token, which lasts just under 12 hours, and keeps no
key. Anything that needs a signature is shown as a cainctl command to copy. Its link
contains a secret: anyone on this machine who has the link can read the tenant.`,
		Example: `  cainctl console
  cainctl console --listen 127.0.0.1:7480 --no-open   # for bookmarks, or an SSH tunnel`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := listen(cmd, *a, &config)
			if err != nil {
				return err
			}
			return serve(cmd.Context(), a, server, config.Until, !noOpen)
		},
	}
	cmd.Flags().StringVar(&config.Listen, "listen", "127.0.0.1:0", "the loopback `HOST:PORT` to serve on; port 0 picks a free one")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link, and open no browser")
	return cmd
}

// listen works on a copy of the App, which would otherwise keep the keys that it loads.
func listen(cmd *cobra.Command, a app.App, config *console.Config) (*console.Server, error) {
	s, err := a.Reader(cmd.Context(), "auditor", "operator")
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if slices.Contains(s.View.Caller.Roles, api.RoleAgent) {
		a.Warnf("%s is an agent, so the console shows only its own work", s.View.Caller.Name)
	}
	if profile := cmd.Flag("profile").Value.String(); profile != "" {
		if profile, err = filepath.Abs(profile); err != nil {
			return nil, err
		}
		config.Flags = append(config.Flags, "--profile", profile)
	}
	if tenant := a.TenantFlag(); tenant != "" {
		config.Flags = append(config.Flags, "--tenant", tenant)
	}
	config.RestoreStore, _ = restore.DefaultStore() // without a home folder there are no restore points
	config.Until = time.Now().Add(tokenLifetime)
	server, err := console.Listen(s.Client, *config)
	if err != nil {
		return nil, app.Usagef("cannot start the console: %w", err).WithHint("--listen takes a free port on loopback; from another machine, use 'ssh -L'")
	}
	return server, nil
}

func serve(ctx context.Context, a *app.App, server *console.Server, until time.Time, open bool) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	started := struct {
		URL       string `json:"url"`
		ExpiresAt int64  `json:"expires_at"`
	}{server.Link(), until.UnixMilli()}
	if err := a.Result(started, func() {
		a.Printf("%s\n", started.URL)
		a.Notef("The console can read until %s. Ctrl-C stops it.\n", yamlfile.FormatTime(started.ExpiresAt))
	}); err != nil {
		return err
	}
	if open {
		dir, err := os.MkdirTemp("", "cain-console-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		go func() {
			if err := openBrowser(dir, started.URL); err != nil {
				a.Warnf("cannot open a browser (%v); open the link yourself", err)
			}
		}()
	}
	defer time.AfterFunc(time.Until(until), func() { a.Warnf("the read token has expired; run 'cainctl console' again") }).Stop()
	return server.Serve(ctx)
}
