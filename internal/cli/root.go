// Package cli is cainctl: it gathers the command groups under one root.
package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/auditcmd"
	"github.com/cain42/cain/internal/cli/forecastcmd"
	"github.com/cain42/cain/internal/cli/governcmd"
	"github.com/cain42/cain/internal/cli/hookcmd"
	"github.com/cain42/cain/internal/cli/mcpcmd"
	"github.com/cain42/cain/internal/cli/missioncmd"
	"github.com/cain42/cain/internal/version"
)

// commands lists the command groups, one a line.
func commands(a *app.App) []*cobra.Command {
	return []*cobra.Command{
		clusterCommand(a),
		tenantCommand(a),
		keyCommand(a),
		identityCommand(a),
		grantCommand(a),
		statusCommand(a),
		execCommand(a),
		mcpcmd.Command(a),
		demoCommand(a),
		benchCommand(a),
		hookcmd.Hook(a),
		hookcmd.Quickstart(a),
		missioncmd.Command(a),
		governcmd.Approvals(a),
		governcmd.Fact(a),
		governcmd.Action(a),
		governcmd.Reconcile(a),
		governcmd.Delegation(a),
		forecastcmd.Forecast(a),
		forecastcmd.Policy(a),
		forecastcmd.Memory(a),
		auditcmd.Journal(a),
		auditcmd.Explain(a),
		auditcmd.Verify(a),
	}
}

// Main runs cainctl with args, which leave out the program's name, and returns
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
unavailable. 'cainctl exec' passes on its command's code instead.`,
		Example: `  cainctl demo                                  # a guided tour, with nothing to set up
  cainnode dev &                                # a local three-node cluster
  cainctl status
  cainctl exec --mission fix-build -- make test`,
		Version: version.String(),
	}
	root.AddCommand(commands(a)...)
	return a.Run(context.Background(), root, args)
}
