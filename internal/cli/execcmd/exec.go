// Package execcmd is "cainctl exec", which runs a command if a mission allows it.
package execcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/isolation"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/relay"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/util/realpath"
)

// execOptions are the flags that don't go straight into the Runner.
type execOptions struct {
	runner        exec.Runner
	line          string
	cost, context []string
	restorePoints app.RestorePoints
	sandbox       isolation.Options
}

// Command returns "cainctl exec".
func Command(a *app.App) *cobra.Command {
	var o execOptions
	cmd := &cobra.Command{
		Use:   "exec --mission M [flags] -- COMMAND...",
		Short: "Run a command, if the mission allows it",
		Long: `Ask the cluster whether a command may run in this folder, and run it only if a
majority of the nodes certify a yes. Its input, output and exit code are unchanged.

On Linux the kernel confines it to the mission's file scope, and blocks TCP if the
scope names no host. It sees no CAIN key and no ssh-agent. With --confine isolated it
gets the sandbox of 'cainctl run': a private home, and only the scope's hosts.

The command and its process group are killed when the mission is cancelled or
suspended, or when the cluster is unreachable for a whole lease. Whatever it
leaves running in that group is killed when it ends.

Before a command that may change this folder, a restore point is saved for 'cainctl
undo', and what the command would delete or overwrite is measured.

The files that changed in this folder while it ran are reported with its outcome,
and compared with the forecast and the mission's prohibitions.

Exit codes: the command's own, or 128+n if signal n ended it; 127 if it was not
found; 126 if it was denied, or stopped by the cluster; 125 for any other failure,
including an expired lease. Signs as "agent" by default.`,
		Example: `  cainctl exec --mission fix-build -- go test ./...
  cainctl exec --mission fix-build -c 'grep -r TODO src | wc -l'
  CAIN_MISSION=fix-build cainctl exec --cost tokens=1200 --context ticket=ops-7 -- make`,
		Annotations: map[string]string{app.Wrapper: "true"},
		RunE: func(cmd *cobra.Command, args []string) error {
			go table.Find("") // the table is indexed while the profile and the key are read
			command, err := o.command(cmd.Flags().Changed("command"), args)
			if err != nil {
				return err
			}
			if err := a.DefaultMission(cmd.Context(), &o.runner.Mission); err != nil {
				return err
			}
			if err := o.parse(); err != nil {
				return err
			}
			return o.run(cmd.Context(), a, command)
		},
	}
	flags, r := cmd.Flags(), &o.runner
	flags.SetInterspersed(false) // flags after the command belong to the command
	flags.StringVarP(&r.Mission, "mission", "m", os.Getenv("CAIN_MISSION"), "the mission's `ID` (CAIN_MISSION; default: this folder's)")
	flags.StringVarP(&o.line, "command", "c", "", "run the shell `LINE` with bash")
	flags.StringVar(&r.Step, "step", "", "the plan's step `ID` (default: the first that fits)")
	flags.StringSliceVar(&o.cost, "cost", nil, "declare a cost, as `NAME=AMOUNT`; repeatable")
	flags.StringSliceVar(&r.Data, "data", nil, "a classification `NAME` of the data it handles; repeatable")
	flags.StringArrayVar(&o.context, "context", nil, "a `KEY=VALUE` to keep in the journal; repeatable")
	flags.DurationVar(&r.Lease, "lease", permit.DefaultLease, "how long it may keep running without reaching the cluster")
	flags.DurationVar(&r.Wait, "wait", 5*time.Minute, "how long to wait for an approval; 0 refuses at once")
	flags.StringVar(&r.ExecutorName, "executor", "", "report the outcome as the executor `NAME`")
	flags.StringVar((*string)(&r.Confine), "confine", cmp.Or(os.Getenv("CAIN_CONFINE"), string(exec.ConfineAuto)),
		"`MODE`: auto confines as far as the kernel can; required runs nothing otherwise; isolated; off (CAIN_CONFINE)")
	o.sandbox.AddFlags(flags)
	o.restorePoints.AddFlag(flags)
	flags.BoolVar(&r.NoObserve, "no-observe", false, "do not report which files in this folder changed")
	return cmd
}

func (o *execOptions) command(hasLine bool, args []string) (command exec.Command, err error) {
	switch {
	case hasLine && len(args) > 0:
		return command, app.Usagef("pass either a -c line or a command, not both").WithHint("quote the whole line: -c 'ls | wc -l'")
	case hasLine:
		command, err = exec.Shell(o.line)
	default:
		command, err = exec.Argv(args...)
	}
	if err != nil {
		return command, app.Usagef("%w", err).WithHint("put the command last: cainctl exec --mission M -- ls -l")
	}
	return command, nil
}

func (o *execOptions) parse() (err error) {
	r := &o.runner
	if err := app.CheckActionFlags(r.Mission, r.Lease, r.Wait); err != nil {
		return err
	}
	if !slices.Contains([]exec.Confinement{exec.ConfineAuto, exec.ConfineRequired, exec.ConfineIsolated, exec.ConfineOff}, r.Confine) {
		return app.Usagef("--confine must be auto, required, isolated or off")
	}
	if s := o.sandbox; r.Confine != exec.ConfineIsolated && (s.Home != "" || len(s.Env)+len(s.Publish) > 0) {
		return app.Usagef("--home, --env and --publish take --confine isolated")
	}
	if r.RestoreStore, err = o.restorePoints.Store(); err != nil {
		return err
	}
	if r.Context, err = app.Pairs("--context", o.context); err != nil {
		return err
	}
	r.Cost, err = app.Cost(o.cost)
	return err
}

func (o *execOptions) run(ctx context.Context, a *app.App, command exec.Command) error {
	isolated := o.runner.Confine == exec.ConfineIsolated
	if isolated {
		o.runner.ExecutorName = cmp.Or(o.runner.ExecutorName, isolation.DefaultExecutor(a))
	}
	if err := Connect(a, &o.runner); err != nil {
		return err
	}
	if isolated {
		sandbox, err := o.sandbox.Sandbox(ctx, a, &o.runner)
		if err != nil {
			return err
		}
		defer isolation.Report(a, sandbox)
	}
	_, err := Run(ctx, a, &o.runner, command)
	return err
}

// Connect gives a Runner its clients, the keys to hide, and the notices to print.
func Connect(a *app.App, r *exec.Runner) (err error) {
	if err := a.CheckExecutor(r.ExecutorName); err != nil {
		return err
	}
	if r.Agent, err = a.Client("agent"); err != nil {
		return err
	}
	if r.ExecutorName != "" {
		if r.Executor, err = a.ClientFor(r.ExecutorName); err != nil {
			return err
		}
	}
	profile, err := a.Profile()
	if err != nil {
		return err
	}
	r.Hidden, r.ProfileDir = clusterdir.Secrets(profile), filepath.Dir(profile.Path())
	// Restore points have copies of the keys that are in the workspace.
	if dirs := confine.Existing("."); r.RestoreStore != "" && dirs != nil {
		workspace := stakes.At(dirs[0]).Workspace()
		if slices.ContainsFunc(confine.Existing(r.Hidden...), func(key string) bool { return realpath.Within(key, workspace) }) {
			r.Hidden = append(r.Hidden, r.RestoreStore)
		}
	}
	r.OnFrozen = func() {
		a.Warnf("the cluster's keys are under this folder, so the command cannot create files directly in it; move them out")
	}
	r.OnWait = func(p *permit.Pending) {
		a.Notef("cainctl: waiting up to %s for %s to approve request %s\n", r.Wait, p.Needs, p.RequestID)
		if p.Why != "" {
			a.Notef("cainctl: %s\n", p.Why)
		}
		a.Notef("cainctl: %s; answer with 'cainctl approvals watch'\n", p.Always)
	}
	return nil
}

// Run runs a command and warns of whatever went wrong around it. The error is ready for
// app.Run: it carries the command's exit code, or explains why the command was refused or stopped.
func Run(ctx context.Context, a *app.App, r *exec.Runner, command exec.Command) (exec.Result, error) {
	if file, ok := a.Stderr.(*os.File); ok && r.Confine == exec.ConfineIsolated {
		a.Stderr = relay.Notices(file)
	}
	result, err := r.Run(ctx, command)
	if result.Unsaved != nil {
		a.Warnf("no restore point was saved: %v", result.Unsaved)
	}
	switch {
	case result.Survivors:
		a.Warnf("some of the command's processes could not be killed, and may still be running")
	case result.Stragglers:
		a.Warnf("the command left processes in the background, which were killed")
	}
	if len(result.Blocked) > 0 {
		a.Warnf("the command was confined to the mission's scope, which lacks %q; if it failed for want of permission, add that to resource_scope", result.Blocked)
	}
	if result.Unreported != nil {
		a.Warnf("the outcome was not reported, so the action may be left UNKNOWN: %v", result.Unreported)
	}
	if result.Reply != nil {
		warnOfConsequences(a, r.Mission, result.Reply)
	}
	if err != nil {
		return result, explainExec(result, err)
	}
	return result, app.ExitStatus(result.ExitCode)
}

func warnOfConsequences(a *app.App, mission string, reply *api.OutcomeResult) {
	if len(reply.Violations) > 0 {
		a.Warnf("the outcome is one that the mission prohibits: %s", strings.Join(reply.Violations, ", "))
	}
	if reply.MissionStatus == api.MissionActive {
		return
	}
	if reply.PredictionError.Divergence == forecast.DivergenceMaterial {
		a.Warnf("files changed in a way that the command's forecast rated very unlikely")
	}
	a.Warnf("mission %s is now %s, and allows no more actions; see 'cainctl mission show %[1]s'",
		mission, strings.ToLower(string(reply.MissionStatus)))
}

func explainExec(result exec.Result, err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return &app.Error{Exit: app.ExitNotFound, Err: err}
	}
	verb := "not run"
	if result.Status == api.Interrupted {
		verb = "stopped the command"
	}
	err = fmt.Errorf("%s: %w", verb, err)
	if unavailable, ok := errors.AsType[*confine.Unavailable](err); ok {
		return app.Failf("%w", err).WithHint("%s", unavailable.Remedy)
	}
	if _, pending := errors.AsType[*permit.Pending](err); pending {
		return app.Failf("%w", err).WithHint("once an approver has answered in 'cainctl approvals watch', run the same command again")
	}
	stopped, ok := errors.AsType[*permit.Stopped](err)
	switch {
	case !ok:
		return err
	case stopped.Code == api.CodeUnavailable || stopped.Code == api.CodeLeaseLapsed:
		return &app.Error{Exit: app.ExitUnavailable, Code: api.CodeLeaseLapsed, Err: err,
			Hint: "'cainctl status' shows which nodes are down; a longer --lease tolerates a longer outage"}
	}
	return app.Refusedf(stopped.Code, "%w", err)
}
