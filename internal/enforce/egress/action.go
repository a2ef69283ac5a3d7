package egress

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// spareAfter is how long a host with open connections must be quiet before another takes its slot.
	spareAfter = 100 * time.Millisecond
	// reclaimWait is how long the last bytes of a budget wait for other hosts to give back what they hold.
	reclaimWait = time.Second
	// lastWordTimeout bounds the requests that go on after the sandbox has ended.
	lastWordTimeout = 3 * time.Second
)

// An action is a site's running authorization.
type action struct {
	site  *site
	lease *permit.Lease
	// ctx ends with the lease.
	ctx     context.Context
	cancel  context.CancelFunc
	settled chan struct{}

	// The rest needs proxy.mu once it has started.
	held, sent int64
	// busy counts the transfers in progress.
	busy     int
	lastUsed time.Time
	// approved says that a person would be asked again for the site's next action.
	approved bool
}

func bytesCost(n int64) contract.Cost { return contract.Cost{contract.MaxBytesEgress.CostName(): n} }

// start keeps the lease, and settles when it ends. It needs proxy.mu.
func (a *action) start() {
	s, p := a.site, a.site.proxy
	ctx, cancel := context.WithCancel(p.ctx)
	ctx, release := p.leases.Keep(ctx, a.lease)
	a.ctx, a.cancel, a.lastUsed = ctx, cancel, time.Now()
	s.action, s.allowed, p.actions[a] = a, true, true
	p.tasks.Go(func() {
		<-ctx.Done()
		p.mu.Lock()
		if s.action == a {
			a.leaseEnded()
		}
		sent := a.sent
		p.mu.Unlock()
		release()
		// A server that cannot be reached is no failure of the mission.
		p.report(a.lease.ID, api.Succeeded, bytesCost(sent))
		p.mu.Lock()
		delete(p.actions, a)
		p.mu.Unlock()
		close(a.settled)
	})
}

// leaseEnded cuts the site's connections, unless they are quiet and the lease only expired, as it does
// during a long Ctrl-Z. Their next byte then waits for a new action. It needs proxy.mu.
func (a *action) leaseEnded() {
	stopped, ok := errors.AsType[*permit.Stopped](context.Cause(a.ctx))
	if ok && a.busy == 0 && (stopped.Code == api.CodeLeaseLapsed || stopped.Code == api.CodeUnavailable) {
		a.end()
	} else {
		a.site.cut()
	}
}

// end settles a in the background, and leaves the site's connections open. It needs proxy.mu.
func (a *action) end() {
	a.site.action = nil
	a.cancel()
}

// done ends a transfer, and gives back the bytes that it took but did not send.
func (a *action) done(unsent int) {
	a.site.proxy.mu.Lock()
	defer a.site.proxy.mu.Unlock()
	a.busy--
	a.sent -= int64(unsent)
	a.lastUsed = time.Now()
}

func (a *action) quietFor(d time.Duration) bool { return a.busy == 0 && time.Since(a.lastUsed) >= d }

func (a *action) spare() bool { return a.site.users == 0 || a.quietFor(spareAfter) }

// grow charges the next slice.
func (a *action) grow(r *rules, wanted int64) error {
	p := a.site.proxy
	held := a.held // only the holder of the site's turn changes it
	slice := r.belowCostRules(held+max(min(held, maxSlice), wanted), held+1) - held
	return p.fit(a, slice, wanted, func(slice int64) error {
		err := a.lease.Charge(a.ctx, bytesCost(held+slice))
		if err == nil {
			p.mu.Lock()
			a.held = held + slice
			p.mu.Unlock()
		}
		return err
	})
}

// fit calls hold with ever smaller slices until one fits the budget. It leaves half of what remains
// to other hosts, unless more is wanted now.
func (p *Proxy) fit(a *action, slice, wanted int64, hold func(int64) error) error {
	for full := slice; ; {
		err := hold(slice)
		switch left, short := shortfall(err, contract.MaxBytesEgress); {
		case short && 0 < left && left < slice:
			slice = min(left, max(left/2, wanted))
		case short && p.reclaim(a):
			slice = full
		default:
			return err
		}
	}
}

// reclaim settles an action other than a that holds bytes which it has not sent, and reports whether there was one.
func (p *Proxy) reclaim(a *action) bool {
	hoards := func(other *action) bool { return other != a && other.sent < other.held }
	for deadline := time.Now().Add(reclaimWait); time.Now().Before(deadline); {
		var found, ending *action
		p.mu.Lock()
		for other := range p.actions {
			if hoards(other) {
				if found = other; other.site.action != other {
					ending = other
				}
			}
		}
		p.mu.Unlock()
		switch {
		case ending != nil:
			<-ending.settled
			return true
		case p.settleOne(func(other *action) bool { return hoards(other) && other.spare() }):
			return true
		case found == nil || !watch.Sleep(p.ctx, spareAfter/2):
			return false
		}
	}
	return false
}

// settleOne settles the eligible action that will be missed least, and reports whether there was one.
func (p *Proxy) settleOne(eligible func(*action) bool) bool {
	var best *action
	p.mu.Lock()
	for a := range p.actions {
		if a.site.action == a && eligible(a) && (best == nil || cmp.Or(a.worth()-best.worth(), a.lastUsed.Compare(best.lastUsed)) < 0) {
			best = a
		}
	}
	if best != nil {
		best.end()
	}
	p.mu.Unlock()
	if best != nil {
		<-best.settled
	}
	return best != nil
}

func (a *action) worth() int {
	if a.approved {
		return 2
	}
	return min(a.site.users, 1)
}

// report leaves a failure to the cluster: the lease then expires, and what was held stays charged.
func (p *Proxy) report(id string, status api.OutcomeStatus, cost contract.Cost) {
	_, _ = permit.Report(p.ctx, cmp.Or(p.config.Executor, p.config.Agent), api.OutcomeArgs{MissionID: p.config.Mission, AuthorizationID: id, Status: status, Cost: cost})
}

// releaseIfApplied frees the hold of an invoke whose reply was lost.
func (p *Proxy) releaseIfApplied(invoke *client.Command) {
	p.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), lastWordTimeout)
		defer cancel()
		if id, err := permit.Recover(ctx, p.config.Agent, invoke); err == nil {
			p.report(id, api.NotRun, bytesCost(0))
		}
	})
}
