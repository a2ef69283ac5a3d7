package hookcmd

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/missioncmd"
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
  2. writes mission.yaml from a preset, shows it, and asks before signing it;
  3. installs the hook for each HOST: claude, codex or gemini. With none, it uses
     those that are on PATH or have a settings folder.

Run it again after a reboot, or to renew a mission that has expired.`,
		Example:   "  cainctl quickstart\n  cainctl quickstart codex --preset review\n  cainctl quickstart stop",
		Args:      cobra.ArbitraryArgs,
		ValidArgs: hostNames(),
		RunE:      func(cmd *cobra.Command, names []string) error { return q.run(cmd, a, names) },
	}
	flags := cmd.Flags()
	flags.StringVar(&q.preset, "preset", "coding", "the `NAME` of the preset for a new mission.yaml: coding or review")
	flags.IntVar(&q.port, "port", 0, "the first `PORT` of a new local cluster's six (default 7400)")
	flags.BoolVarP(&q.yes, "yes", "y", false, "sign the preset without asking; any other mission.yaml still needs confirmation")
	cmd.AddCommand(stopCommand(a))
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
	mission, agent, err := missioncmd.Start(cmd, a, dir, q.preset, q.yes)
	if err != nil {
		return err
	}
	o := options{mission: mission, wait: defaultWait}
	done, err := o.install(cmd.Context(), a, hosts, agent, false)
	if err != nil {
		return err
	}
	result := struct {
		MissionID string `json:"mission_id"`
		edits
	}{mission, done}
	return a.Result(result, func() {
		done.printInstalled(a)
		printControls(a, mission, local)
	})
}

// projectDir refuses the folders in which a preset would cover all that the user has.
func projectDir() (string, error) {
	dir, err := realpath.Resolve(".")
	if err != nil {
		return "", err
	}
	home, _ := realpath.Resolve(os.Getenv("HOME") + "/") // without a home there is only "/" to refuse
	if dir == "/" || strings.HasPrefix(home+"/", dir+"/") {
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
	if started && err == nil {
		a.Notef("Started a local cluster in the background; its log is %s.\n", b.logPath())
		a.Warnf("whoever can read %s holds every role, so this guards against mistakes, not a determined agent", b.dir)
	}
	return err
}

func printControls(a *app.App, mission string, local bool) {
	flags := clusterFlags(a)
	rows := [][]any{
		{"Watch", "cainctl journal follow --mission " + mission + flags},
		{"Answer requests", "cainctl approvals" + flags},
		{"Pause", "cainctl mission suspend " + mission + flags},
		{"Resume", "cainctl mission resume " + mission + flags},
		{"Stop permanently", "cainctl mission cancel " + mission + flags},
		{"Remove the hook", "cainctl hook uninstall"},
	}
	if local {
		rows = append(rows, []any{"Stop the cluster", "cainctl quickstart stop"})
	}
	a.Printf("\n")
	a.Table(nil, rows)
}

func stopCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the local cluster that quickstart started",
		Long: `Stop the background cluster, and keep its data. Hooks that use it deny every
call until 'cainctl quickstart' starts it again, or they are uninstalled.`,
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
				return app.Failf("the local cluster was not started by quickstart").WithHint("end 'cainnode dev' where it runs")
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
