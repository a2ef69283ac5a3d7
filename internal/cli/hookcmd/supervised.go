package hookcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/run"
)

// relayMargin lets the supervisor's own answer to a delay arrive first.
const relayMargin = 2 * time.Second

// Supervised returns what judges the hooks' events for a command that r runs in isolation. It never
// restarts the cluster: the agent may be able to change that program, and the run ends without a cluster anyway.
func Supervised(a *app.App, r *exec.Runner) *run.Hooks {
	_, _ = a.Profile() // so that the copies below share it
	outside := *a
	return &run.Hooks{
		Governor: hook.Governor{Agent: r.Agent, Mission: r.Mission, RestoreStore: r.RestoreStore, Context: r.Context},
		Judge: func(ctx context.Context, g *hook.Governor, event *hook.Event) hook.Answer {
			var stdout, stderr strings.Builder
			a := outside
			a.Stdout, a.Stderr = &stdout, &stderr
			g.Wait = min(max(g.Wait, 0), maxWait)
			o := options{mission: g.Mission, wait: g.Wait}
			ctx, cancel := context.WithTimeoutCause(ctx, o.limit(event), timedOut(clusterSilent, o.limit(event)))
			defer cancel()
			err := o.govern(ctx, &a, g, event, func() error { return g.Admit(ctx, event) })
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			exit, _ := errors.AsType[app.ExitStatus](conclude(&a, event, err))
			return hook.Answer{Stdout: stdout.String(), Stderr: stderr.String(), Exit: new(int(exit))}
		},
	}
}

// hasOwnKey is false inside a run. Outside, it keeps a variable in a repository's settings from naming another judge.
func hasOwnKey(a *app.App) bool {
	profile, err := a.Profile()
	if err == nil {
		_, err = profile.Signer(a.As("agent"), nil)
	}
	return err == nil
}

// relay passes an event to the supervisor of a run, and its answer to the host.
func (o *options) relay(ctx context.Context, a *app.App, event *hook.Event, supervisor string) error {
	var answer hook.Answer
	err := runWithTimeout(ctx, o.limit(event)+relayMargin, "'cainctl run' did not answer", func(ctx context.Context) (err error) {
		answer, err = event.Relay(ctx, supervisor, o.wait)
		return err
	})
	if err == nil && answer.Stdout != "" {
		_, err = io.WriteString(a.Stdout, answer.Stdout)
	}
	if err != nil {
		return conclude(a, event, err)
	}
	fmt.Fprint(a.Stderr, answer.Stderr)
	if *answer.Exit != 0 {
		return app.ExitStatus(*answer.Exit)
	}
	return nil
}
