package llm

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// settleTimeout is as long as the cluster takes a late report.
	settleTimeout = 10 * time.Minute
	settlePause   = 250 * time.Millisecond
)

// An outcome is how a call ended, and what it cost.
type outcome struct {
	status api.OutcomeStatus
	cost   contract.Cost
}

func noCost() contract.Cost { return contract.Cost{costName: 0, tokensName: 0} }

// settle reports an outcome in the background, so that it delays neither the answer nor the
// connection's next call. If that call needs the hold, it waits for it.
func (g *Gateway) settle(c *caller, id string, o outcome) {
	g.settling.Go(func() { g.report(c, id, o) })
}

func (g *Gateway) report(c *caller, id string, o outcome) {
	defer g.queues.wake(c.budgets()...)
	ctx, cancel := context.WithTimeout(g.background, settleTimeout)
	defer cancel()
	for {
		_, err := g.config.Executor.Outcome(ctx, api.OutcomeArgs{MissionID: c.mission, AuthorizationID: id, Status: o.status, Cost: o.cost})
		if err == nil || client.CodeOf(err) == api.CodeAlreadySettled { // by an attempt whose reply was lost
			return
		}
		if permit.Refused(err) || !watch.Sleep(ctx, settlePause) {
			g.metrics.unsettled.Add(1)
			g.logf("cannot settle %s of mission %s, which stays charged its hold: %v", id, c.mission, err)
			return
		}
	}
}

// releaseIfApplied frees the hold of an invoke whose reply was lost. Its call was never forwarded.
func (g *Gateway) releaseIfApplied(c *caller, invoke *client.Command) {
	g.settling.Go(func() {
		if id, err := permit.Recover(g.background, c.agent, invoke); err == nil {
			g.report(c, id, outcome{api.NotRun, noCost()})
		}
	})
}
