// Package cli is cainctl: it assembles the command groups under one root command.
package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/auditcmd"
	"github.com/cain42/cain/internal/cli/benchcmd"
	"github.com/cain42/cain/internal/cli/clustercmd"
	"github.com/cain42/cain/internal/cli/consolecmd"
	"github.com/cain42/cain/internal/cli/democmd"
	"github.com/cain42/cain/internal/cli/execcmd"
	"github.com/cain42/cain/internal/cli/forecastcmd"
	"github.com/cain42/cain/internal/cli/governcmd"
	"github.com/cain42/cain/internal/cli/hookcmd"
	"github.com/cain42/cain/internal/cli/identitycmd"
	"github.com/cain42/cain/internal/cli/llmcmd"
	"github.com/cain42/cain/internal/cli/mcpcmd"
	"github.com/cain42/cain/internal/cli/missioncmd"
	"github.com/cain42/cain/internal/cli/runcmd"
	"github.com/cain42/cain/internal/cli/sessioncmd"
	"github.com/cain42/cain/internal/cli/tenantcmd"
	"github.com/cain42/cain/internal/cli/undocmd"
	"github.com/cain42/cain/internal/version"
)

// A section is a heading in 'cainctl --help', and the commands under it.
type section struct {
	title    string
	commands []*cobra.Command
}

// commands lists the top-level commands, one per line.
func commands(a *app.App) []section {
	return []section{
		{"Get started", []*cobra.Command{
			democmd.Command(a),
			hookcmd.Quickstart(a),
			hookcmd.Doctor(a),
		}},
		{"Govern an agent", []*cobra.Command{
			missioncmd.Command(a),
			runcmd.Command(a),
			execcmd.Command(a),
			hookcmd.Hook(a),
			mcpcmd.Command(a),
			llmcmd.Command(a),
			sessioncmd.Command(a),
			undocmd.Command(a),
		}},
		{"Manage a running mission", []*cobra.Command{
			governcmd.Action(a),
			governcmd.Approvals(a),
			governcmd.Delegation(a),
			governcmd.Fact(a),
			forecastcmd.Memory(a),
			governcmd.Reconcile(a),
		}},
		{"Inspect and audit", []*cobra.Command{
			consolecmd.Command(a),
			auditcmd.Explain(a),
			forecastcmd.Forecast(a),
			auditcmd.Journal(a),
			auditcmd.Report(a),
			auditcmd.Verify(a),
		}},
		{"Manage a tenant", []*cobra.Command{
			tenantcmd.Grant(a),
			identitycmd.Identity(a),
			identitycmd.Key(a),
			forecastcmd.Policy(a),
			identitycmd.Profile(a),
			tenantcmd.Tenant(a),
			identitycmd.Whoami(a),
		}},
		{"Operate a cluster", []*cobra.Command{
			benchcmd.Command(a),
			clustercmd.Command(a),
			clustercmd.Status(a),
		}},
	}
}

// commandsFor builds no other command for a hook or exec, which run for each of an agent's actions.
func commandsFor(a *app.App, args []string) []section {
	frequent := map[string]func(*app.App) *cobra.Command{"hook": hookcmd.Hook, "exec": execcmd.Command}
	if len(args) > 0 && frequent[args[0]] != nil {
		return []section{{"Govern an agent", []*cobra.Command{frequent[args[0]](a)}}}
	}
	return commands(a)
}

// Main runs cainctl with args, without the program's name, and returns
// its exit code.
func Main(args []string) int {
	a := app.New()
	root := &cobra.Command{
		Use:   "cainctl",
		Short: "Govern what autonomous agents may do",
		Long: `cainctl talks to a CAIN cluster, which decides what autonomous agents may do.

A person signs a mission: what an agent may touch, and how much it may spend.
Each of the agent's commands is then checked against it, and certified by a
majority of the nodes, before it runs.

Exit codes: 0 done, 1 failed, 2 usage or invalid file, 3 refused, 4 cluster
unavailable. 'cainctl run' and 'exec' exit with their command's code instead.`,
		Example: `  cainctl demo                                  # a guided tour, with nothing to set up
  cainnode dev &                                # a local three-node cluster
  cainctl status
  cainctl exec --mission fix-build -- make test`,
		Version: version.String(),
	}
	for _, s := range commandsFor(a, args) {
		root.AddGroup(&cobra.Group{ID: s.title, Title: s.title + ":"})
		for _, cmd := range s.commands {
			cmd.GroupID = s.title
			root.AddCommand(cmd)
		}
	}
	return a.Run(context.Background(), root, args)
}
