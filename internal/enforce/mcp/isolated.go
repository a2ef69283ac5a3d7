package mcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"
	"syscall"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/util/realpath"
)

// An Isolation runs a stdio server in a sandbox. The server itself is no action: that would take the class
// exec, and use up the mission's running time and one of its concurrent actions while the server is idle.
type Isolation struct {
	Sandbox exec.Sandbox
	// Hidden are the paths that the server must not open: the keys.
	Hidden []string
}

// Killed says why an isolated server was killed.
type Killed struct{ Why error }

func (k *Killed) Error() string { return "the server was killed: " + k.Why.Error() }

func (k *Killed) Unwrap() error { return k.Why }

// An isolatedChild is what must be undone when a server ends, or fails to start.
type isolatedChild struct {
	child
	sandbox exec.Sandbox
	inside  *confine.Namespaces
	// allowed ends when the server must be killed.
	allowed context.Context
	stop    context.CancelCauseFunc
}

func (g *Gateway) startIsolated(ctx context.Context, argv []string, stderr io.Writer) (*child, error) {
	spec, err := specOf(argv)
	if err != nil {
		return nil, err
	}
	bounds, err := permit.ReadBounds(ctx, g.Agent, g.Mission)
	if err != nil {
		return nil, err
	}
	c := &isolatedChild{sandbox: g.Isolation.Sandbox}
	// When the gateway is told to stop, the server still gets its time to exit.
	c.allowed, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	watch := permit.MissionWatch{Agent: g.Agent, Mission: g.Mission, Timeout: cmp.Or(g.Lease, permit.DefaultLease)}
	if err := watch.Check(ctx); err != nil {
		c.stop(nil)
		return nil, err
	}
	go func() { c.stop(watch.Wait(c.allowed)) }()

	policy := &confine.Policy{ABI: confine.ABI(), Program: spec.Path, Hidden: confine.Existing(g.Isolation.Hidden...)}
	if err := c.start(policy, bounds.InWorktree(stakes.At(spec.Dir).Paths), spec, stderr); err != nil {
		return nil, cmp.Or(c.close(), err)
	}
	return &c.child, nil
}

func specOf(argv []string) (spec confine.Spec, err error) {
	spec.Argv = argv
	if spec.Path, err = osexec.LookPath(argv[0]); err != nil {
		return spec, err
	}
	if spec.Dir, err = realpath.Resolve("."); err != nil {
		return spec, err
	}
	spec.Path, err = filepath.Abs(spec.Path)
	return spec, err
}

func (c *isolatedChild) start(policy *confine.Policy, bounds permit.Bounds, spec confine.Spec, stderr io.Writer) (err error) {
	policy.Scopes = bounds.Scopes
	if err := c.sandbox.Prepare(c.allowed, policy, bounds); err != nil {
		return err
	}
	if c.inside, err = policy.Isolate(); err != nil {
		return err
	}
	if spec.Env, err = c.sandbox.Serve(c.allowed, c.inside, c.stop); err != nil {
		return err
	}
	spec.Env = append(spec.Env, "PWD="+spec.Dir)
	// Even its errors go through a pipe, so that it gets no terminal or file of the gateway's.
	var own [3]*os.File
	var errs [3]error
	spec.Files[0], own[0], errs[0] = os.Pipe()
	own[1], spec.Files[1], errs[1] = os.Pipe()
	own[2], spec.Files[2], errs[2] = os.Pipe()
	if err = errors.Join(errs[:]...); err == nil {
		err = c.inside.Start(spec)
	}
	if closeAll(spec.Files); err != nil {
		closeAll(own)
		return err
	}
	c.stdin, c.stdout, c.confinement = own[0], own[1], policy.Enforced()
	c.supervise(own[2], stderr)
	return nil
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		file.Close() // which accepts nil
	}
}

func (c *isolatedChild) supervise(log *os.File, stderr io.Writer) {
	context.AfterFunc(c.allowed, c.inside.Kill)
	c.exited = make(chan struct{})
	go func() {
		defer close(c.exited)
		for status := range c.inside.Statuses() {
			c.status = status
		}
	}()
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		defer log.Close()
		_, _ = io.Copy(stderr, log) // there is nowhere to report it
	}()
	c.terminate = func() { _ = c.inside.Signal(syscall.SIGTERM) } // it may be gone
	c.kill = func() error {
		defer within(termGrace, logged)
		if why := c.close(); why != nil {
			return &Killed{why}
		}
		return nil
	}
}

// close ends every process and service, and returns why the server had to stop, if it had to.
func (c *isolatedChild) close() error {
	why := context.Cause(c.allowed)
	if c.inside != nil {
		c.inside.Kill()
	}
	c.stop(nil)
	c.sandbox.Close()
	return why
}
