package llm

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/llm/provider"
	"github.com/cain42/cain/internal/enforce/permit"
)

// The first call in a queue looks again this often, for what other gateways have settled.
const (
	minPoll = 10 * time.Millisecond
	maxPoll = 200 * time.Millisecond
)

// An admission is one call's attempt to get a hold.
//
// As a rule that takes one invoke. A refused invoke costs a journal record, so a call that may well be
// refused asks for a preview first, which costs none.
type admission struct {
	*Gateway
	caller *caller
	quote  *quote
	// limit is the output limit that is being asked for.
	limit int64
	// waiting ends when the call has waited long enough.
	waiting context.Context
	// mayInvoke is false for an unpriced model, until it is known that nothing caps cost.
	mayInvoke bool
	// queue is set while it is this call's turn in one.
	queue *queue
	poll  time.Duration
}

// admit returns the lease of a call whose worst case is held, and the output limit that the hold covers.
func (g *Gateway) admit(ctx context.Context, c *caller, q *quote) (_ *permit.Lease, limit int64, err error) {
	waiting, cancel := context.WithTimeout(ctx, g.config.Wait)
	defer cancel()
	a := &admission{Gateway: g, caller: c, quote: q, limit: q.wanted, waiting: waiting, poll: minPoll}
	defer a.leaveQueue()
	preview := c.recentlyRefused()
	for _, key := range c.budgets() {
		if g.queues.contended(key) {
			preview = true
			if err := a.joinQueue(key); err != nil {
				return nil, 0, err
			}
			break
		}
	}
	for ; ctx.Err() == nil; preview = true {
		settled := a.nextSettlement()
		lease, err := a.try(ctx, preview)
		if err == nil {
			c.noteAdmitted()
			return lease, a.limit, nil
		}
		if err = a.adapt(err, settled); err != nil {
			lease, err = a.giveUp(ctx, err)
			return lease, a.limit, err
		}
	}
	return nil, 0, context.Cause(ctx)
}

func (a *admission) try(ctx context.Context, preview bool) (*permit.Lease, error) {
	if a.mayInvoke = a.quote.priced; !a.mayInvoke {
		if err := a.requireNoCostCap(ctx); err != nil {
			return nil, err
		}
		a.mayInvoke = true
	}
	if preview {
		// Only an invoke opens a request for approval.
		if err := a.caller.preview(ctx, a.args()); err != nil && client.CodeOf(err) != api.CodeApprovalRequired {
			return nil, err
		}
	}
	return a.invoke(ctx)
}

func (a *admission) args() api.AdmitArgs {
	return api.AdmitArgs{MissionID: a.caller.mission, Executor: a.config.ExecutorName, Context: a.journalContext,
		Action: api.Action{Class: a.quote.class, Resource: contract.ModelPrefix + a.quote.model, Cost: a.quote.hold(a.limit)}}
}

func (a *admission) invoke(ctx context.Context) (*permit.Lease, error) {
	deadline, _ := a.waiting.Deadline()
	asker := permit.Asker{Agent: a.caller.agent, Wait: time.Until(deadline),
		OnWait: func(*permit.Pending) { a.leaveQueue() },
		OnOpen: func(p *permit.Pending) {
			a.logf("%s awaits approval: cainctl approvals watch%s", p.Summary, p.Because())
		},
		OnUnknown: func(cmd *client.Command) { a.releaseIfApplied(a.caller, cmd) }}
	return asker.Ask(ctx, api.InvokeArgs{AdmitArgs: a.args(), DispatchOptions: api.DispatchOptions{LeaseMS: a.config.Lease.Milliseconds()}}, nil)
}

// requireNoCostCap previews the largest cost that there is, which fits only where no budget or limit caps cost.
func (a *admission) requireNoCostCap(ctx context.Context) error {
	args := a.args()
	args.Action.Cost = contract.Cost{costName: contract.Unlimited}
	err := a.caller.preview(ctx, args)
	if short, ok := shortfallOf(err); ok && short.dimension == contract.MaxCostMicros {
		return unpriced(a.quote.model, short.Holder)
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == api.CodeProhibitedOutcome &&
		refusal.Details != nil && strings.HasPrefix(refusal.Details.Rule, "cost:") {
		return unpriced(a.quote.model, "mission")
	}
	if aboutForecastOrApproval(err) {
		return nil // the made-up cost has passed every budget
	}
	return err
}

// adapt waits, or lowers the output limit, and returns nil if it is worth asking again.
func (a *admission) adapt(err error, settled <-chan struct{}) error {
	if client.CodeOf(err) == api.CodeClassNotAllowed && a.quote.unbounded != "" && a.quote.lowerSearches() {
		return nil
	}
	short, ok := shortfallOf(err)
	if !ok {
		return err
	}
	a.caller.noteRefusal(err)
	now, later := short.fit(a.quote, a.limit)
	if later < min(a.quote.wanted, outputBeforeSearches) && a.quote.lowerSearches() {
		a.limit = a.quote.wanted
		return nil
	}
	if later == noFit {
		return err
	}
	// Taking much less than will soon be free would cut an answer short for no reason.
	mustWait := now == noFit || now < later && (later == a.quote.wanted || now < later/2)
	expired := a.waiting.Err() != nil
	if key := a.caller.shared.of(short.Holder); !expired && (a.queue == nil || a.queue.key != key) {
		a.limit = a.quote.wanted
		return a.joinQueue(key)
	}
	if a.queue != nil {
		a.queues.noteShort(a.queue)
	}
	if mustWait && !expired {
		a.limit = a.quote.wanted
		a.awaitSettlement(settled)
		return nil
	}
	if now == noFit || now >= a.limit {
		return err
	}
	a.limit = now
	return nil
}

// giveUp returns the refusal for a call. If it is new and only a preview's, it asks for real, so that the journal has it.
func (a *admission) giveUp(ctx context.Context, err error) (*permit.Lease, error) {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !ok:
		return nil, err
	case !permit.Refused(err):
		if a.queue != nil {
			a.queues.noteOutage(a.queue, err)
		}
		return nil, err
	}
	a.caller.noteRefusal(err)
	if a.mayInvoke && a.caller.dueInJournal(refusal) && refusal.Receipt == nil {
		if lease, invokeErr := a.invoke(ctx); invokeErr == nil {
			return lease, nil
		}
	}
	if short, ok := shortfallOf(err); ok {
		return nil, short.refusal(a.quote)
	}
	if refusal.Code == api.CodeClassNotAllowed && a.quote.unbounded != "" {
		return nil, refusalf(provider.StatusRefused, refusal.Code, "its cost has no bound (%s): %s", a.quote.unbounded, refusal.Message)
	}
	return nil, err
}

func (a *admission) joinQueue(key budgetKey) (err error) {
	a.leaveQueue()
	a.queue, err = a.queues.join(a.waiting, key)
	return err
}

func (a *admission) leaveQueue() {
	if a.queue != nil {
		a.queues.leave(a.queue)
		a.queue = nil
	}
}

// nextSettlement is taken before asking, so that one during the round trip is not missed.
func (a *admission) nextSettlement() (settled <-chan struct{}) {
	if a.queue != nil {
		_, settled = a.queue.settled.Watch()
	}
	return settled
}

func (a *admission) awaitSettlement(settled <-chan struct{}) {
	select {
	case <-settled:
	case <-a.waiting.Done():
	case <-time.After(a.poll/2 + rand.N(a.poll)):
		a.poll = min(2*a.poll, maxPoll)
	}
}
