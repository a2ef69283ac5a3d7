package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/relay"
)

// isolatedLinger is shorter than lingerGrace, since an agent usually leaves servers behind.
const isolatedLinger = 200 * time.Millisecond

// A Sandbox supplies what an isolated command has around it: its mounts, and the services on its loopback.
type Sandbox interface {
	// Prepare fills in the policy's Isolation. The bounds are those of the certified version of the mission.
	Prepare(context.Context, *confine.Policy, permit.Bounds) error
	// Serve starts the services, which end with ctx, and returns the command's environment.
	// Calling stop kills the command, and Run then returns that error.
	Serve(ctx context.Context, ns *confine.Namespaces, stop func(error)) (env []string, err error)
	// Close follows every Prepare, once the processes are gone and before the files are compared.
	Close()
}

func (s *sandbox) prepareIsolation(ctx context.Context, c Command, bounds permit.Bounds) (err error) {
	p := &s.policy
	if p.Program, err = lookPath(c); err != nil {
		return err
	}
	s.prepared = true
	if err := s.runner.Sandbox.Prepare(ctx, p, bounds); err != nil {
		return err
	}
	if p.Isolation == nil {
		p.Isolation = &confine.Isolation{}
	}
	s.covered = slices.DeleteFunc(slices.Concat(p.Isolation.Unreadable, p.Isolation.ReadOnly), missing)
	return nil
}

// isolate runs c in namespaces until it ends or ctx does, and leaves none of its processes behind.
func (s *sandbox) isolate(ctx context.Context, c Command, l *permit.Lease) (Result, error) {
	ns, err := c.policy.Isolate()
	if err != nil {
		return Result{Status: api.NotRun}, err
	}
	defer ns.Kill()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	env, err := s.runner.Sandbox.Serve(ctx, ns, stop)
	if err == nil {
		err = l.Fresh(ctx)
	}
	if err != nil {
		return Result{Status: api.NotRun}, err
	}
	// Environ drops the earlier of two values.
	env = (&osexec.Cmd{Env: append(env, "TMPDIR="+c.policy.Temp, "PWD="+c.Dir)}).Environ()
	j := &job{ns: ns, suspendLease: l.Suspend}
	return j.run(ctx, c, env)
}

// A job relays signals and job control between an isolated command and whoever started it.
type job struct {
	ns        *confine.Namespaces
	terminals *relay.Terminals
	signals   chan os.Signal
	// suspendLease is Lease.Suspend.
	suspendLease func(ctx context.Context, wait func() error) error
	// interrupted says that a request to end was passed on to the command.
	interrupted bool
}

func (j *job) run(ctx context.Context, c Command, env []string) (result Result, err error) {
	j.signals = make(chan os.Signal, 8)
	signal.Notify(j.signals, relayed()...)
	defer signal.Stop(j.signals)
	// This does not wait for the loop below, which a terminal or a request can hold up.
	defer context.AfterFunc(ctx, j.ns.Kill)()

	if j.terminals, err = relay.Open(c.streams(), j.ns.OpenTerminal); err != nil {
		return Result{Status: api.NotRun}, err
	}
	defer func() { j.terminals.Close(err != nil) }()
	defer j.ns.Kill()
	began := time.Now()
	if ctx.Err() == nil {
		err = j.ns.Start(confine.Spec{Path: c.policy.Program, Dir: c.Dir, Argv: c.argv, Env: env,
			Files: j.terminals.Streams, Terminal: j.terminals.Controlling})
	}
	switch {
	case err != nil && ctx.Err() == nil:
		return Result{Status: api.NotRun}, c.cannotRun(err)
	case err != nil || ctx.Err() != nil: // it may have started
		return Result{Status: api.Interrupted}, context.Cause(ctx)
	}
	j.terminals.Start()
	status, err := j.wait(ctx)
	if err != nil {
		return Result{Status: api.Interrupted, Runtime: time.Since(began)}, err
	}
	result = Result{Status: outcomeOf(status, j.interrupted), ExitCode: exitCode(status)}
	result.Stragglers = !within(isolatedLinger, j.ns.Empty)
	result.Runtime = time.Since(began)
	return result, nil
}

// wait returns how the command ended, or why it must end.
func (j *job) wait(ctx context.Context) (syscall.WaitStatus, error) {
	for {
		var err error
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case status, open := <-j.ns.Statuses():
			switch {
			case ctx.Err() != nil:
				return 0, context.Cause(ctx)
			case !open:
				return 0, errors.New("the sandbox ended before the command did")
			case status.Exited() || status.Signaled():
				return status, nil
			}
			err = j.onStop(ctx, status.StopSignal())
		case sig := <-j.signals:
			err = j.forward(ctx, sig.(syscall.Signal))
		case <-j.terminals.Blocked():
			// The terminal would have stopped the job. One that was told to end gets the time to do so.
			if !j.interrupted && len(j.signals) == 0 {
				err = j.suspend(ctx, -syscall.Getpgrp())
			}
		}
		if err != nil {
			return 0, err
		}
	}
}

func (j *job) forward(ctx context.Context, sig syscall.Signal) error {
	if sig == syscall.SIGHUP || sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGTERM {
		j.interrupted = true
		defer j.ns.Signal(syscall.SIGCONT) //nolint:errcheck // a stopped process would never see sig
	}
	switch {
	case j.terminals.Signal(sig):
	case sig == syscall.SIGTSTP:
		return j.suspend(ctx, os.Getpid())
	default:
		_ = j.ns.Signal(sig) // if it is gone, its status follows
	}
	return nil
}

func (j *job) onStop(ctx context.Context, sig syscall.Signal) error {
	switch {
	case j.terminals.HasKeyboard():
		// Ctrl-Z went to the command alone, where the user's terminal would have stopped the whole job.
		return j.suspend(ctx, -syscall.Getpgrp())
	case j.terminals.Controlling != nil && sig != syscall.SIGSTOP:
		return j.suspend(ctx, os.Getpid())
	}
	return nil // whoever stopped it can continue it
}

// suspend stops everything inside and then target, which includes this process. It returns
// once they are continued, and nothing inside runs before the cluster has confirmed the lease.
func (j *job) suspend(ctx context.Context, target int) error {
	if !underShell() {
		_ = j.ns.Signal(syscall.SIGCONT)
		return nil
	}
	if err := j.ns.Pause(); err != nil {
		// If this process stopped now, nobody would watch the lease while the command runs.
		if ctx.Err() == nil {
			fmt.Fprintf(relay.Notices(os.Stderr), "cainctl: not suspended, because %v\n", err)
		}
		_ = j.ns.Resume() // if the sandbox has ended, the command's status follows
		return nil
	}
	j.terminals.Stop()
	err := j.suspendLease(ctx, func() error { return stopJob(target, j.signals) })
	if err == nil && ctx.Err() == nil {
		j.terminals.Start()
		err = j.ns.Resume()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
