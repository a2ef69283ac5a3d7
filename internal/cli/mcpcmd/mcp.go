// Package mcpcmd is 'cainctl mcp'.
package mcpcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	osexec "os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/isolation"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/mcp"
	"github.com/cain42/cain/internal/enforce/permit"
)

// Command returns the gateway's command.
func Command(a *app.App) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "mcp [--mission M] [flags] (-- COMMAND... | --upstream URL)",
		Short: "Govern the tools of an MCP server",
		Long: `Act as a proxy between an MCP client and its server. Each tools/call reaches the
server only if a majority of the nodes certify a yes; all else passes unchanged.

Give the client this command in place of a stdio server's own. For a streamable
HTTP server, run it with --upstream, and give the client the address it prints.
A client's Authorization header is never relayed: if the server needs one, put
its value in CAIN_MCP_AUTHORIZATION. Give other headers with --header.

With --upstream and a mission, whoever connects acts as the agent. With no mission,
each caller brings a credential as its bearer token, over TLS or on loopback.

A call is an action of class "tool" on mcp:SERVER/TOOL, unless a map gives it a
class, and a resource and cost from its arguments:

  unmapped: deny
  tools:
    - name: refund
      class: refund
      resource: order:{order_id}
      cost: {argument: amount, unit: dollars}

With --confine isolated, a stdio server runs in the sandbox of 'cainctl run': its
files and hosts follow the scope, it gets only the tokens that --env names, and it
is killed when the mission stops.

Exit codes: a stdio server's own; 127 if it was not found; 126 if it is isolated
and the mission stopped; 125 for the gateway's own failures. Signs as "agent" by default.`,
		Example: `  cainctl mcp --mission coding -- gopls mcp
  cainctl mcp --mission refunds --map map.yaml -- ./shop-server
  cainctl mcp --mission refunds --confine isolated --env SHOP_TOKEN -- ./shop-server
  cainctl mcp --mission refunds --server shop --upstream http://127.0.0.1:9000/mcp --listen 127.0.0.1:9001
  cainctl mcp --upstream https://shop.example.org/mcp --executor executor --listen :9001 --tls-cert gateway.crt --tls-key gateway.key`,
		Annotations: map[string]string{app.Wrapper: "true"},
		RunE: func(cmd *cobra.Command, args []string) error {
			// Over HTTP the folder's mission would turn a gateway meant for credentials into the agent.
			if o.upstreamURL == "" {
				if err := a.DefaultMission(cmd.Context(), &o.gateway.Mission); err != nil {
					return err
				}
			}
			o.listen.MissionFromVariable = o.gateway.Mission != "" && !cmd.Flags().Changed("mission")
			o.hasHTTPFlags = slices.ContainsFunc([]string{"tls-cert", "tls-key", "drain"}, cmd.Flags().Changed)
			if err := o.parse(args); err != nil {
				return err
			}
			return o.run(cmd.Context(), a, args)
		},
	}
	flags, g := cmd.Flags(), &o.gateway
	flags.SetInterspersed(false) // flags after the command belong to the server
	flags.StringVarP(&g.Mission, "mission", "m", os.Getenv("CAIN_MISSION"), "the mission's `ID` (CAIN_MISSION; default: this folder's, or with --upstream each caller's)")
	flags.StringVar(&g.Server, "server", "", "the server's `NAME` in resources (default: the command's, or the upstream's host)")
	flags.StringVar(&o.mapPath, "map", "", "a YAML `FILE` that gives tools their class, resource and cost")
	flags.StringVar(&o.upstreamURL, "upstream", "", "relay to the streamable HTTP server at `URL`")
	o.listen.AddFlags(flags)
	flags.StringArrayVar(&o.headers, "header", nil, "with --upstream, send a header: `NAME=env:VARIABLE` or NAME=file:PATH; repeatable")
	flags.BoolVar(&o.listen.AllowRemote, "allow-remote", false, "accept any Host, and with a mission listen beyond loopback; whoever connects acts as the agent")
	flags.StringArrayVar(&o.context, "context", nil, "a `KEY=VALUE` to keep in the journal; repeatable")
	flags.DurationVar(&g.Lease, "lease", permit.DefaultLease, "how long a call may keep running without reaching the cluster")
	flags.DurationVar(&g.Wait, "wait", mcp.DefaultWait, "how long a call waits for an approval; many clients give up at 60s; 0 refuses at once")
	flags.StringVar(&o.confine, "confine", string(exec.ConfineOff), "`MODE` isolated runs a stdio server in the sandbox of 'cainctl run'; off does not confine it")
	o.sandbox.AddFlags(flags)
	flags.StringVar(&g.ExecutorName, "executor", "", "report outcomes as the executor `NAME`")
	return cmd
}

func (o *options) run(ctx context.Context, a *app.App, argv []string) (err error) {
	g := &o.gateway
	if !o.listen.Credentials {
		if err := a.CheckExecutor(g.ExecutorName); err != nil {
			return err
		}
		if g.Agent, err = a.Client("agent"); err != nil {
			return err
		}
		defer g.Agent.Close()
	}
	if g.ExecutorName != "" {
		if g.Executor, err = a.ClientFor(g.ExecutorName); err != nil {
			return err
		}
		defer g.Executor.Close()
		if g.Map.Hides() {
			if g.Map.Secret, err = o.executorSecret(a, hidingPurpose); err != nil {
				return err
			}
		}
	}
	var logging sync.Mutex
	g.Log = func(line string) {
		logging.Lock()
		defer logging.Unlock()
		a.Notef("cainctl: %s\n", line)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if o.upstream.URL != nil {
		return o.serve(ctx, a)
	}
	// Unless it is caught, a write to a client that has died ends the process with
	// its calls unreported.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	sandbox, err := o.isolate(ctx, a)
	if err != nil {
		return err
	}
	code, err := g.RunStdio(ctx, argv, a.Stdin, a.Stdout, a.Stderr)
	isolation.Report(a, sandbox)
	if err != nil {
		return explain(err)
	}
	return app.ExitStatus(code)
}

// explain gives the error of a server that did not start, or was killed, its exit code.
func explain(err error) error {
	if _, killed := errors.AsType[*mcp.Killed](err); !killed {
		err = fmt.Errorf("cannot start the server: %w", err)
	}
	if unavailable, ok := errors.AsType[*confine.Unavailable](err); ok {
		return app.Failf("%w", err).WithHint("%s", unavailable.Remedy)
	}
	switch stopped, isStopped := errors.AsType[*permit.Stopped](err); {
	case isStopped && stopped.Code == api.CodeUnavailable:
		return &app.Error{Exit: app.ExitUnavailable, Code: stopped.Code, Err: errors.New("the server was killed: the cluster did not answer in time"),
			Hint: "'cainctl status' shows which nodes are down; a longer --lease tolerates a longer outage"}
	case isStopped:
		return app.Refusedf(stopped.Code, "%w", err)
	case errors.Is(err, osexec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return &app.Error{Exit: app.ExitNotFound, Err: err}
	}
	return err
}
