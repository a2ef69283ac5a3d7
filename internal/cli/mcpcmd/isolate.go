package mcpcmd

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/mcp"
	"github.com/cain42/cain/internal/enforce/permit"
	sandbox "github.com/cain42/cain/internal/enforce/run"
)

func (o *options) isolated() bool { return exec.Confinement(o.confine) == exec.ConfineIsolated }

func (o *options) checkConfine() error {
	switch {
	case !o.isolated() && exec.Confinement(o.confine) != exec.ConfineOff:
		return app.Usagef("--confine is isolated or off, not %.40q", o.confine)
	case o.isolated() && o.upstreamURL != "":
		return app.Usagef("--confine isolated needs a command; the gateway does not start a server at --upstream")
	case !o.isolated() && (o.sandbox.Home != "" || len(o.sandbox.Env)+len(o.sandbox.Publish) > 0):
		return app.Usagef("--env, --home and --publish need --confine isolated")
	}
	return nil
}

// isolate gives the gateway a sandbox and returns it, or nil if none was asked for.
func (o *options) isolate(ctx context.Context, a *app.App) (*sandbox.Sandbox, error) {
	if !o.isolated() {
		return nil, nil
	}
	g := &o.gateway
	r := &exec.Runner{Agent: g.Agent, Mission: g.Mission, Executor: g.Executor, ExecutorName: g.ExecutorName, Context: g.Context,
		Lease: g.Lease, Wait: g.Wait}
	r.OnWait = func(p *permit.Pending) {
		g.Log(fmt.Sprintf("a connection waits up to %s for %s to approve request %s%s", g.Wait, p.Needs, p.RequestID, p.Because()))
	}
	s, err := o.sandbox.Sandbox(ctx, a, r)
	if err != nil {
		return nil, err
	}
	if o.sandbox.Home == "" { // the workspace's own has the agent's login and settings
		s.Home = fmt.Sprintf("%s-mcp-%.8x", s.Home, sha256.Sum256([]byte(g.Server)))
	}
	s.ToolServer = true
	// Ctrl-Z in the agent's terminal would stop the gateway but not the server, and nobody would watch the mission.
	signal.Ignore(syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	g.Isolation = &mcp.Isolation{Sandbox: s, Hidden: r.Hidden}
	return s, nil
}
