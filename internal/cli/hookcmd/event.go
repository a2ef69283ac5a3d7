package hookcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/bigstack"
)

func eventCommand(a *app.App, host *hook.Host) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     host.Name + " --mission M",
		Short:   "Handle one hook event of " + host.Title,
		Example: "  cainctl hook " + host.Name + " --mission coding < event.json",
		Long: host.Title + ` runs this, with one event as JSON on standard input.

Before a tool call it exits 0 if the cluster certifies a yes, and otherwise 2
with the reason on standard error. Cursor and Copilot CLI get their answer as
JSON on standard output, and Copilot CLI with exit code 0. After a call, a turn
or a session it reports what is known, and exits 0. Signs as "agent" by
default.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := app.Args()(cmd, args); err != nil {
				return deny(a, host, err)
			}
			return o.handle(cmd.Context(), a, host)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return deny(a, host, app.Usagef("%w", err)) })
	o.addFlags(cmd.Flags())
	return cmd
}

func (o *options) handle(ctx context.Context, a *app.App, host *hook.Host) error {
	ctx = untilSignal(ctx)
	var event *hook.Event
	err := runWithTimeout(ctx, readTimeout, "the event on standard input did not end", func(context.Context) (err error) {
		event, err = host.Read(a.Stdin)
		return err
	})
	if err != nil {
		return deny(a, host, err)
	}
	if supervisor := os.Getenv(hook.SupervisorVariable); supervisor != "" && !hasOwnKey(a) {
		return o.relay(ctx, a, event, supervisor)
	}
	event.Preload()
	cluster := &restarter{app: a}
	return conclude(a, event, runWithExtension(cluster.watch(ctx), o.limit(event), cluster.extension(event), clusterSilent, func(ctx context.Context) error {
		bigstack.Grow()
		g, err := o.governor(a)
		if err != nil {
			return err
		}
		defer g.Agent.Close()
		return o.govern(ctx, a, g, event, func() error { return cluster.admit(ctx, g, event) })
	}))
}

const clusterSilent = "the cluster did not answer"

// limit is how long handling an event may take.
func (o *options) limit(event *hook.Event) time.Duration {
	if event.Before() {
		return max(o.wait, 0) + admitTimeout
	}
	return finishTimeout
}

// govern decides a call with admit, or reports what any other event says.
func (o *options) govern(ctx context.Context, a *app.App, g *hook.Governor, event *hook.Event, admit func() error) error {
	if !event.Before() {
		defer remind(ctx, a, g, event)
		return o.addHint(g.Finish(ctx, event), a)
	}
	if denial := g.Once(ctx, event, func() hook.Denial { return denialOf(o.addHint(admit(), a)) }); denial != "" {
		return denial
	}
	return nil
}

// conclude tells the host how handling an event ended.
func conclude(a *app.App, event *hook.Event, err error) error {
	if event.Before() {
		return answer(a, event.Host(), err)
	} else if err != nil {
		a.Warnf("the event was not reported, so an action may be left UNKNOWN: %v", err)
	}
	return nil
}

func timedOut(what string, limit time.Duration) error {
	return fmt.Errorf("%s within %s; try again, and tell the user if this continues", what, limit)
}

func (o *options) governor(a *app.App) (*hook.Governor, error) {
	name := a.As("agent")
	credential := a.CredentialFor(name)
	if credential != nil {
		o.mission, name = cmp.Or(o.mission, credential.Mission), credential.Name
	}
	if err := cmp.Or(a.CheckExecutor(""), o.check()); err != nil {
		return nil, err
	}
	agent, profile, err := connect(a, a.As("agent"))
	if err != nil {
		return nil, err
	}
	store, err := o.restorePoints.Store()
	return &hook.Governor{Agent: agent, Mission: o.mission, Identity: profile.Tenant + "/" + name, Wait: o.wait, RestoreStore: store}, err
}

// untilSignal keeps the signals caught until the process ends, so that none kills it before it exits
// with the denial code. Catching them starts two threads, which the call does not wait for.
func untilSignal(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		signalled, _ := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
		<-signalled.Done()
		cancel(context.Cause(signalled))
	}()
	return ctx
}

// runWithTimeout returns after limit or when ctx ends, even if work hangs or panics.
func runWithTimeout(ctx context.Context, limit time.Duration, timeoutMessage string, work func(context.Context) error) error {
	return runWithExtension(ctx, limit, func() time.Duration { return 0 }, timeoutMessage, work)
}

// runWithExtension is runWithTimeout, but at the limit it asks once how much longer work may take.
func runWithExtension(ctx context.Context, limit time.Duration, extension func() time.Duration, timeoutMessage string, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(limit, func() {
		more := extension()
		time.Sleep(more)
		cancel(timedOut(timeoutMessage, limit+more))
	}).Stop()
	done := make(chan error, 1)
	go func() {
		defer func() {
			if panicked := recover(); panicked != nil {
				done <- fmt.Errorf("cainctl has a bug (%v); tell the user", panicked)
			}
		}()
		done <- work(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// addHint adds the model's next step, where the cluster's message lacks it.
func (o *options) addHint(err error, a *app.App) error {
	hinted := &app.Error{Err: err}
	if pending, ok := errors.AsType[*permit.Pending](err); ok {
		return app.Failf("it needs the approval of %s, who has not answered request %s (%s)%s",
			pending.Needs, pending.RequestID, api.CodeApprovalRequired, pending.Because()).
			WithHint("Ask them to run `cainctl approvals watch%[2]s` or `cainctl approvals approve %[1]s%[2]s` in their own terminal; do not run it yourself. Then retry exactly the same call",
				pending.RequestID, ClusterFlags(a))
	}
	switch code := client.CodeOf(err); {
	case hook.IsConcurrencyLimit(err):
		return hinted.WithHint("Let the other calls finish, then retry; one that never reports frees its slot when its lease expires")
	case isOverdraft(err), code == api.CodeForkDetected:
		return hinted.WithHint("Every other call is refused too, so do not try another way. Stop, and tell the user")
	case code == api.CodeUnavailable, code == api.CodeOutcomeUnknown:
		return hinted.WithHint("Nothing runs without the cluster. Retry, or ask the user to check `cainctl status`; `cainctl quickstart` restarts a local one")
	case code == api.CodeMissionExpired:
		return hinted.WithHint("Stop, and ask the user to renew the mission %s with `cainctl quickstart` or `cainctl mission apply --renew`", o.mission)
	}
	return err
}

func isOverdraft(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Code == api.CodeBudgetExhausted && refusal.Details != nil && refusal.Details.Cause == "OVERDRAWN"
}

// ClusterFlags returns what a person must add to a command to reach this cluster.
func ClusterFlags(a *app.App) (flags string) {
	if profile, err := a.Profile(); err == nil && !isDevProfile(profile.Path()) {
		quoted, _ := syntax.Quote(profile.Path(), syntax.LangBash) // a path holds no NUL
		flags = " --profile " + quoted
	}
	if tenant := a.TenantFlag(); tenant != "" && (flags != "" || tenant != clusterdir.DevTenant) {
		flags += " --tenant " + tenant
	}
	return flags
}
