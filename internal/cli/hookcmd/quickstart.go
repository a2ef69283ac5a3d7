package hookcmd

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/missioncmd"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/util/realpath"
)

type quickstart struct {
	preset string
	port   int
	yes    bool
}

// Quickstart returns the command.
func Quickstart(a *app.App) *cobra.Command {
	var q quickstart
	cmd := &cobra.Command{
		Use:   "quickstart [HOST...]",
		Short: "Govern the coding agent in this folder, starting from nothing",
		Long: `Run this at the top of a repository. It does whichever of these is not yet done:

  1. starts 'cainnode dev' in the background, unless --profile names a cluster;
  2. writes mission.yaml from a preset, sums it up, and asks before signing it;
  3. installs the hook for each HOST: ` + strings.Join(hostNames(), ", ") + `.
     With none, it uses those that are on PATH or have a settings folder.

After a reboot the hook restarts the cluster. Run this again to renew a mission
that is about to end, or to raise a budget that is spent.`,
		Example:   "  cainctl quickstart\n  cainctl quickstart codex --preset review\n  cainctl quickstart stop\n  cainctl quickstart remove",
		Args:      cobra.ArbitraryArgs,
		ValidArgs: hostNames(),
		RunE:      func(cmd *cobra.Command, names []string) error { return q.run(cmd, a, names) },
	}
	flags := cmd.Flags()
	flags.StringVar(&q.preset, "preset", "coding", "the `NAME` of the preset for a new mission.yaml: coding or review")
	flags.IntVar(&q.port, "port", 0, "the first `PORT` of a new local cluster's six (default 7400)")
	flags.BoolVarP(&q.yes, "yes", "y", false, "sign the preset, or a renewal, without asking; any other mission.yaml still needs confirmation")
	cmd.AddCommand(stopCommand(a), removeCommand(a))
	return cmd
}

func (q *quickstart) run(cmd *cobra.Command, a *app.App, names []string) error {
	hosts, err := chooseHosts(names)
	if err != nil {
		return err
	}
	if q.preset != "coding" && q.preset != "review" {
		return app.Usagef("--preset must be coding or review")
	}
	dir, err := projectDir()
	if err != nil {
		return err
	}
	profile := cmd.Flag("profile").Value.String()
	local := profile == "" || isDevProfile(profile)
	if local {
		if err := q.startCluster(cmd, a); err != nil {
			return err
		}
	}
	started, err := missioncmd.Start(cmd, a, dir, q.preset, q.yes)
	if err != nil {
		return err
	}
	o := options{mission: started.Mission, wait: defaultWait}
	done, err := o.install(cmd.Context(), a, hosts, started.Agent, false)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(started.Spent, app.Spent.StopsAll); i >= 0 {
		return app.Refusedf(api.CodeBudgetExhausted, "the hook is installed, but denies every call: %s", started.Spent[i]).
			WithHint("run 'cainctl quickstart' on a terminal, without --yes, and accept its offer of more")
	}
	result := struct {
		MissionID string `json:"mission_id"`
		edits
	}{started.Mission, done}
	return a.Result(result, func() {
		done.printInstalled(a)
		printControls(a)
	})
}

// projectDir refuses the folders in which a preset would cover all that the user has.
func projectDir() (string, error) {
	dir, err := realpath.Resolve(".")
	if err != nil {
		return "", err
	}
	home, _ := realpath.Resolve(os.Getenv("HOME") + "/") // without a home there is only "/" to refuse
	if dir == "/" || realpath.Within(home, dir) {
		return "", app.Usagef("%s is not a project's folder", dir).WithHint("run this at the top of a repository")
	}
	return dir, nil
}

func (q *quickstart) startCluster(cmd *cobra.Command, a *app.App) error {
	b, err := devCluster()
	if err != nil {
		return err
	}
	started, err := b.ensure(cmd.Context(), q.port)
	if err != nil {
		return err
	} else if started {
		a.Notef("Started a local cluster in the background.\n")
	}
	profile, err := a.Profile()
	if err != nil {
		return err
	}
	if clusterdir.Owner(profile) == "" && a.TenantFlag() == "" {
		if err := clusterdir.SetOwner(cmd.Context(), profile, ownNames(cmd.Context())); err != nil {
			a.Warnf("no identity could be made in your own name: %v", err)
		}
	}
	return nil
}

func printControls(a *app.App) {
	flags := ClusterFlags(a)
	a.Printf("\n")
	a.Table(nil, [][]any{
		{"Check the set-up", "cainctl doctor" + flags},
		{"Confine the agent", "cainctl run" + flags + " -- COMMAND"},
		{"Answer requests", "cainctl approvals watch" + flags},
		{"See what happened", "cainctl sessions" + flags},
		{"Pause the agent", "cainctl mission suspend" + flags},
		{"Remove everything", "cainctl quickstart remove"},
	})
}

func errByHand() error {
	return app.Failf("the local cluster was not started by quickstart").WithHint("end 'cainnode dev' where it runs")
}

func stopCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the local cluster that quickstart started",
		Long: `Stop the background cluster, and keep its data. No hook restarts it: they deny
every call until 'cainctl quickstart' starts it again, or they are uninstalled.`,
		Example: "  cainctl quickstart stop",
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			b, err := devCluster()
			if err != nil {
				return err
			}
			stopped, err := b.stop()
			if err != nil {
				return err
			}
			if !stopped && b.responds(cmd.Context()) {
				return errByHand()
			}
			return a.Result(map[string]bool{"stopped": stopped}, func() {
				if stopped {
					a.Printf("Stopped the local cluster. Its hooks deny every call until 'cainctl quickstart' or 'cainctl hook uninstall'.\n")
				} else {
					a.Printf("The local cluster is not running.\n")
				}
			})
		},
	}
}
