// Package runcmd is 'cainctl run', which starts a whole agent inside a mission.
package runcmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/execcmd"
	"github.com/cain42/cain/internal/cli/hookcmd"
	"github.com/cain42/cain/internal/cli/isolation"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/permit"
)

type options struct {
	runner          exec.Runner
	sandbox         isolation.Options
	context         []string
	restorePoints   app.RestorePoints
	summaryPath     string
	allowNamespaces bool
}

// Command returns 'cainctl run'.
func Command(a *app.App) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "run [--mission M] [flags] -- COMMAND...",
		Short: "Run a whole agent in a sandbox that enforces the mission",
		Long: `Start an agent, a shell or a batch job in a sandbox, where the mission holds for
every program that it starts. It needs Linux, and no root.

Files follow the mission's scope; keys and prohibited secrets cannot be read. The
only way out is a proxy that asks the cluster about each host. Model calls go
through the gateway, which keeps the providers' keys. The installed hooks work as
usual. The command has a home of its own, which lasts from run to run.

Every process ends when the command does, or when the mission is stopped. A summary
on standard error then says what changed, which hosts were reached, what it cost,
what was refused, and how to undo it.

Exit codes are those of 'cainctl exec'. Signs as "agent" by default.`,
		Example: `  cainctl run -- claude --dangerously-skip-permissions
  cainctl run --publish 3000 -- npm run dev
  cainctl run --mission nightly --env DATASET --summary ../summary.json -- python3 job.py`,
		Annotations: map[string]string{app.Wrapper: "true"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.allowNamespaces {
				return allowNamespaces(cmd.Context(), a, args)
			}
			command, err := exec.Argv(args...)
			if err != nil {
				return app.Usagef("%w", err).WithHint("put the command last: cainctl run -- claude")
			}
			if err := o.connect(cmd.Context(), a); err != nil {
				return err
			}
			return o.run(cmd.Context(), a, command)
		},
	}
	flags, r := cmd.Flags(), &o.runner
	flags.SetInterspersed(false) // flags after the command belong to the command
	flags.StringVarP(&r.Mission, "mission", "m", os.Getenv("CAIN_MISSION"), "the mission's `ID` (CAIN_MISSION; default: this folder's)")
	flags.StringArrayVar(&o.context, "context", nil, "a `KEY=VALUE` to keep in the journal; repeatable")
	flags.DurationVar(&r.Lease, "lease", permit.DefaultLease, "how long it may keep running without reaching the cluster")
	flags.DurationVar(&r.Wait, "wait", 5*time.Minute, "how long the command, or a connection to a new host, waits for an approval; 0 refuses at once")
	flags.StringVar(&r.ExecutorName, "executor", "", "settle costs as the executor `NAME` (default: the credential's, or \"executor\" if its key is here)")
	flags.StringVar(&o.summaryPath, "summary", "", "also write the summary to `FILE`, as JSON")
	flags.BoolVar(&o.allowNamespaces, "allow-namespaces", false, "with sudo, on Ubuntu: let this program make user namespaces, and run nothing")
	o.restorePoints.AddFlag(flags)
	o.sandbox.AddFlags(flags)
	o.sandbox.Models.AddFlags(flags)
	return cmd
}

func allowNamespaces(ctx context.Context, a *app.App, args []string) error {
	if len(args) > 0 {
		return app.Usagef("--allow-namespaces runs no command").WithHint("run it once with sudo, and then the command without")
	}
	path, err := confine.AllowNamespaces(ctx)
	if unavailable, ok := errors.AsType[*confine.Unavailable](err); ok {
		return app.Failf("%s", unavailable.Reason).WithHint("%s", unavailable.Remedy)
	} else if err != nil {
		return err
	}
	return a.Result(map[string]string{"profile": path}, func() {
		a.Printf("Loaded the AppArmor profile %s. 'cainctl run' now works without sudo.\n", path)
	})
}

// connect fills in the runner.
func (o *options) connect(ctx context.Context, a *app.App) (err error) {
	r := &o.runner
	if r.RestoreStore, err = o.restorePoints.Store(); err != nil {
		return err
	}
	pairs, err := app.Pairs("--context", o.context)
	if err != nil {
		return err
	}
	var id [4]byte
	_, _ = rand.Read(id[:]) // it never fails
	r.Context, r.WholeAgent = map[string]string{"session": fmt.Sprintf("run-%x", id), "host": "run"}, true
	maps.Copy(r.Context, pairs)
	if err := hookcmd.Revive(ctx, a); err != nil {
		return err
	}
	if err := a.DefaultMission(ctx, &r.Mission); err != nil {
		return err
	}
	if err := app.CheckActionFlags(r.Mission, r.Lease, r.Wait); err != nil {
		return err
	}
	r.ExecutorName = cmp.Or(r.ExecutorName, isolation.DefaultExecutor(a))
	return execcmd.Connect(a, r)
}

func (o *options) run(ctx context.Context, a *app.App, command exec.Command) error {
	r := &o.runner
	sandbox, err := o.sandbox.Sandbox(ctx, a, r)
	if err != nil {
		return err
	}
	printNotice := r.OnWait
	r.OnWait = func(p *permit.Pending) { printNotice(p); hook.RaiseNotice(p) }
	output, err := openSummary(o.summaryPath)
	if err != nil {
		return err
	}
	defer output.Close()
	hintOnce := sync.OnceFunc(func() {
		if hint := isolation.ToolchainHint(sandbox); hint != "" {
			a.Notef("cainctl: %s\n", hint)
		}
	})
	if _, err := os.Stat(sandbox.Home); errors.Is(err, fs.ErrNotExist) && !a.JSON {
		sandbox.OnStart = func() {
			introduce(a, sandbox.Home)
			hintOnce()
		}
	}
	report := &app.App{Stdout: a.Stderr}
	result, err := execcmd.Run(ctx, a, r, command)
	s := summarize(ctx, r, sandbox, result, err)
	s.Details = "cainctl sessions show " + app.ShellWord(s.Session) + hookcmd.ClusterFlags(a)
	if output != nil {
		if err := s.write(output); err != nil {
			a.Warnf("the summary was not saved: %v", err)
		}
	}
	switch {
	case result.Status == "" || result.Status == api.NotRun:
	case a.JSON:
		_ = report.JSONLine(s) // there is nowhere to report a write error
	default:
		s.print(report)
	}
	if err != nil && !a.JSON && (result.Status == api.Failed || result.Status == api.NotRun) {
		hintOnce()
	}
	return err
}

// introduce says, before a home's first run, what differs inside.
func introduce(a *app.App, home string) {
	a.Notef(`cainctl: this is the first run here. Inside the sandbox:
  Logins   The home is a new one, so log in again; it is kept for the next run, in
           %s
  Secrets  Variables are not passed in; name one with --env. Providers' keys stay with the gateway.
  Servers  This machine's are out of reach; add one to the mission, as net:localhost:5432/**.
           To open one that runs inside from here, pass --publish PORT.
  SSH      It does not work, and neither does Docker. Give git an https:// remote.
  Sandbox  The agent's own cannot start in this one, so switch it off if it complains.
`, home)
}
