// Package mcp is a gateway between an MCP client and server. It forwards a tools/call
// only with a certified authorization, and relays all other messages unchanged.
//
//	g := mcp.Gateway{Agent: agent, Mission: "support", Server: "shop"}
//	code, err := g.RunStdio(ctx, []string{"shop-server"}, os.Stdin, os.Stdout, os.Stderr)
//
// Messages are parsed only to check them, and never encoded again. So a client's
// message is refused unless every server must read it as the gateway does.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/permit"
)

// ContextKey is the entry that names the tool in each action's context.
const ContextKey = "mcp_tool"

// notifyTimeout bounds the wait for a server to accept a cancellation.
const notifyTimeout = 2 * time.Second

// A Gateway governs one server's tools. It needs Server, and either Agent and Mission or Credentials.
type Gateway struct {
	Agent   *client.Client
	Mission string
	// Credentials, if set, has each caller act with a credential of its own. It is for HTTP only.
	Credentials *Credentials
	// Server is the NAME in the default resource, mcp:NAME/TOOL.
	Server  string
	Map     Map
	Context map[string]string
	// Lease is how long a call may keep running without a reply from the cluster, and Wait
	// how long it waits for an approval.
	Lease, Wait time.Duration
	// Isolation, if set, is for a stdio server, which is then killed when the mission stops.
	Isolation *Isolation

	// Executor, if set, reports outcomes as the identity ExecutorName.
	Executor     *client.Client
	ExecutorName string

	// Log, if set, receives messages about waits, denials and errors, from many goroutines.
	Log func(line string)
}

func (g *Gateway) logf(format string, args ...any) {
	if g.Log != nil {
		g.Log(fmt.Sprintf(format, args...))
	}
}

// A relay is a Gateway running on one transport.
type relay struct {
	*Gateway
	*table
	// dir is the server's working folder, if that is known.
	dir string
	// confinement is what is enforced on the server, if it is isolated.
	confinement *api.Confinement
	// closing ends when no call should wait for an approval any longer.
	closing context.Context
	listing listing
	// results and unreported count calls, if there is a page to show them on.
	results, unreported *gateway.Counter
}

// govern takes a call from request to outcome. send must pass the call on if
// and only if start, asked at the last moment, returns true. notify writes to the
// server, and progress to the client.
func (g *relay) govern(r *request, m *message, send func(start func() bool), notify func(notice), progress func([]byte)) {
	defer g.calls.Done()
	defer close(r.settled)
	r.notify = notify
	if meta := m.meta(); meta[metaVersion] != nil {
		r.meta = object{metaVersion: meta[metaVersion], metaCapabilities: meta[metaCapabilities]}
	}
	g.listTools(r)
	lease, err := g.ask(r, m, progress)
	if err != nil {
		g.end(r, ending{answer: notRun(err)})
	} else {
		g.run(r, g.Map.tools[fold(m.tool())], lease, send)
	}
	g.results.Add(1, strings.ToLower(string(r.ending().status)))
	if answer := r.ending().answer; answer != "" {
		g.logf("%.100s: %s", m.tool(), answer)
	}
}

func (g *relay) ask(r *request, m *message, progress func([]byte)) (*permit.Lease, error) {
	action, input, err := g.Map.action(m, g.Server, g.dir)
	if err != nil {
		return nil, err
	}
	action.Cost[contract.MaxRuntimeMS.CostName()] = 1 // so that a spent runtime budget denies
	notes := map[string]string{ContextKey: fmt.Sprintf("%.128s/%.128s", g.Server, m.tool())}
	maps.Copy(notes, g.Context)

	// Only the wait for an approval is cut short. A decision that was abandoned
	// might still be made, and would leave an action that nobody reports.
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	unhook := func() {}
	defer func() { unhook() }()
	agent, mission := g.actor(r.origin)
	asker := permit.Asker{Agent: agent, Wait: g.Wait, BeforeAsking: func() { unhook() }}
	asker.OnWait = func(p *permit.Pending) {
		onEnd, onClose := context.AfterFunc(r.ended, abandon), context.AfterFunc(g.closing, abandon)
		stopProgress := g.showProgress(r, fmt.Sprintf("CAIN: waiting for %s to approve request %s", p.Needs, p.RequestID), progress)
		unhook = func() { onEnd(); onClose(); stopProgress() }
		g.logf("%.100s: waiting up to %s for %s to approve request %s", m.tool(), g.Wait, p.Needs, p.RequestID)
		g.logf("%.100s: %s", m.tool(), strings.TrimPrefix(p.Because(), "; "))
	}
	return asker.Ask(ctx, api.InvokeArgs{
		AdmitArgs:       api.AdmitArgs{MissionID: mission, Action: action, Executor: g.ExecutorName, Context: notes},
		DispatchOptions: api.DispatchOptions{LeaseMS: cmp.Or(g.Lease, permit.DefaultLease).Milliseconds()},
	}, &input)
}

func (g *relay) run(r *request, entry rule, lease *permit.Lease, send func(start func() bool)) {
	began := time.Now()
	if err := lease.Fresh(r.ended); err != nil {
		g.end(r, ending{answer: notRun(err)})
	}
	leased, release := lease.Keep(r.ended)
	go send(func() bool { return g.start(r, leased) }) // a server that does not read must not delay a stop
	<-leased.Done()
	g.end(r, ending{status: api.Interrupted, stop: true, why: context.Cause(leased).Error()})
	release()
	runtime := time.Since(began)

	if r.ending().stop {
		notified := make(chan struct{})
		go func() {
			defer close(notified)
			g.stop(r)
		}()
		within(notifyTimeout, notified)
	}
	cost := contract.Cost{contract.MaxRuntimeMS.CostName(): (runtime + time.Millisecond - 1).Milliseconds()}
	if entry.releasesOnError && r.ending().toolError {
		for _, c := range entry.costs {
			cost[c.dimension.CostName()] = 0
		}
	}
	g.report(r, lease, cost)
}

func (g *relay) report(r *request, lease *permit.Lease, cost contract.Cost) {
	agent, mission := g.actor(r.origin)
	reply, err := permit.Report(context.Background(), cmp.Or(g.Executor, agent), api.OutcomeArgs{
		MissionID: mission, AuthorizationID: lease.ID, Status: r.ending().status, Cost: cost, Confinement: g.confinement,
	})
	if err != nil {
		g.unreported.Add(1)
		g.logf("the outcome of %s was not reported, so it may be left UNKNOWN: %v", lease.ID, err)
	} else if reply.MissionStatus != api.MissionActive {
		g.logf("mission %s is now %s, and allows no more calls", mission, strings.ToLower(string(reply.MissionStatus)))
	}
}

func notRun(err error) string {
	if pending, ok := errors.AsType[*permit.Pending](err); ok {
		return fmt.Sprintf("CAIN did not run this call: request %s awaits the approval of %s%s; once they approve it, on the approvals page or in `cainctl approvals watch`, repeat the call with the same arguments (%s)",
			pending.RequestID, pending.Needs, pending.Because(), api.CodeApprovalRequired)
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return fmt.Sprintf("CAIN did not run this call: %s (%s)", refusal.Message, refusal.Code)
	}
	return "CAIN did not run this call: " + err.Error()
}

func interrupted(why string) string {
	return "CAIN gave up this call: " + why + "; it may have taken effect, so check before repeating it"
}

// within reports whether done is closed before limit has passed.
func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
