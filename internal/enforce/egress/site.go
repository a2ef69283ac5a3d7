package egress

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/remedy"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// The bytes that an action holds double from firstSlice, by at most maxSlice at a time.
	firstSlice, maxSlice = 16 << 10, 64 << 20
	// slotWait is how long a host waits for the mission's other actions to leave it a slot.
	slotWait = 30 * time.Second
	// approvedSlotWait is how long it waits before it takes the slot of a host that would need another approval.
	approvedSlotWait = 5 * time.Second
)

// A site is a place, and the action that its connections share.
type site struct {
	place
	proxy *Proxy
	// turn is held while the cluster is asked, and guards denied.
	turn   chan struct{}
	denied memory

	// The rest needs proxy.mu.
	action *action
	users  int
	// allowed says that the cluster has allowed it, and that nothing has withdrawn that.
	allowed bool
}

// siteOf needs p.mu.
func (p *Proxy) siteOf(at place) *site {
	if p.sites[at] == nil {
		if len(p.sites) >= maxSites {
			maps.DeleteFunc(p.sites, func(_ place, s *site) bool { return s.users == 0 && s.action == nil })
		}
		p.sites[at] = &site{place: at, proxy: p, turn: make(chan struct{}, 1)}
	}
	return p.sites[at]
}

// cut ends the site's connections and its action. It needs proxy.mu.
func (s *site) cut() {
	for c := range s.proxy.connections {
		if c.site == s {
			c.cut()
		}
	}
	if s.allowed = false; s.action != nil {
		s.action.end()
	}
}

// take returns a running action, and how many of n bytes it has paid for: at least one, unless n is 0.
// The caller must give the action back with done.
func (s *site) take(ctx context.Context, n int) (*action, int, error) {
	arrived := time.Now()
	for myTurn := false; ctx.Err() == nil; {
		s.proxy.mu.Lock()
		a := s.action
		if a != nil && a.ctx.Err() != nil {
			a.leaseEnded()
			s.proxy.mu.Unlock()
			continue
		}
		paid := a != nil && (n == 0 || a.sent < a.held)
		if paid {
			n = int(min(int64(n), a.held-a.sent))
			a.sent += int64(n)
		}
		if paid || a != nil && myTurn {
			a.busy++
		}
		s.proxy.mu.Unlock()
		switch {
		case paid:
			return a, n, nil
		case myTurn:
			err := s.obtain(a, int64(n), arrived)
			if a != nil {
				a.done(0)
			}
			if err != nil {
				return nil, 0, err
			}
		default:
			select {
			case s.turn <- struct{}{}:
				myTurn = true
				defer func() { <-s.turn }()
			case <-ctx.Done():
			}
		}
	}
	return nil, 0, ctx.Err()
}

// obtain starts an action if a is nil, and otherwise raises what a holds. It needs s.turn.
func (s *site) obtain(a *action, wanted int64, arrived time.Time) error {
	p := s.proxy
	p.mu.Lock()
	r := p.rules
	p.mu.Unlock()
	if s.denied.holds(r.version, arrived) && !s.answered(arrived) {
		return s.denied.refusal
	}
	asked := time.Now()
	var err error
	if a == nil {
		err = s.open(r)
	} else {
		err = a.grow(r, wanted)
	}
	if err == nil {
		s.denied = memory{}
		return nil
	}
	refused := refusalOf(err)
	if permit.Refused(err) {
		p.refusalRate.Allow()
		if s.denied.store(refused, r.version, asked); passes(err) {
			s.denied.until = time.Now().Add(min(s.denied.period, maxBudgetRepeat))
		}
	}
	return refused
}

// maxBudgetRepeat is short, since a budget comes back with no new version when other actions settle or a window ends.
const maxBudgetRepeat = 10 * time.Second

func passes(err error) bool { return client.CodeOf(err) == api.CodeBudgetExhausted }

// answered reports whether the refusal was for want of an approval, and asking again would now have a point.
func (s *site) answered(arrived time.Time) bool {
	p, id := s.proxy, s.denied.refusal.request
	if id == "" || arrived.Before(s.denied.at) {
		return false
	}
	if p.config.Wait >= minRepeat { // the wait itself spaces the records
		return true
	}
	request, err := p.config.Agent.Request(p.ctx, p.config.Mission, id, 0)
	return err != nil || request.Status != api.RequestPending
}

// open starts the site's action. It goes on if the connection that began it gives up, as others may be waiting.
func (s *site) open(r *rules) error {
	p := s.proxy
	if objection := r.objection(s.place); objection != nil {
		return objection
	}
	hopeless := r.standing(s.place) == outside || r.prohibits(s.place)
	if p.refusalRate.Tokens() < 1 {
		if hopeless {
			return &refusal{status: http.StatusForbidden, code: string(api.CodeOutOfScope),
				reason: "the mission does not allow " + s.resource + "; it needs " + scopeLine(hostOf(s.resource)) + " and no prohibition of it"}
		}
		if err := p.slowRate.Wait(p.ctx); err != nil {
			return err
		}
	}
	if !hopeless && !p.hasFreeSlot() {
		p.settleOne(func(a *action) bool { return a.spare() && !a.approved })
	}
	a := &action{site: s, settled: make(chan struct{})}
	err := p.fit(a, r.belowCostRules(firstSlice, 1), 1, func(total int64) (err error) {
		a.held, err = total, s.ask(a, total)
		return err
	})
	if err != nil {
		return s.withHint(err)
	}
	if err = a.lease.Fresh(p.ctx); err == nil && (hopeless || a.lease.Record.ContractSeq != r.Seq) {
		_, err = p.readRules()
	}
	p.mu.Lock()
	a.approved = p.rules.asksFor(s.place)
	if err == nil && p.rules.standing(s.place) == outside {
		err = errUnchecked
	}
	started := err == nil && (p.rules == r || !p.rules.narrows(r, s.place))
	if started {
		a.start()
	}
	p.mu.Unlock()
	if !started { // without an error, take asks again under the new rules
		p.report(a.lease.ID, api.NotRun, bytesCost(0))
	}
	return err
}

// errUnchecked is for a place that the cluster allowed but the proxy's copy of the rules does not, so that its own checks were skipped.
var errUnchecked = errors.New("the scope changed while the cluster was asked")

// ask gets a's lease, and waits for an approval or a free slot if need be.
func (s *site) ask(a *action, held int64) (err error) {
	p := s.proxy
	asker := permit.Asker{Agent: p.config.Agent, Reporter: p.config.Executor, Wait: p.config.Wait, OnOpen: p.config.OnOpen, OnUnknown: p.releaseIfApplied,
		OnWait: p.config.OnWait}
	args := p.invokeArgs(api.Action{Class: contract.ClassHTTP, Resource: s.resource, Cost: bytesCost(held)})
	var input *string
	if s.whole { // a person who approves one URL must not thereby approve its host
		input, args.Action.InputDigest = new(remedy.WholeHost), contract.Digest([]byte(remedy.WholeHost))
	}
	var deadline time.Time
	for pause := busyPoll / 10; ; pause = min(2*pause, 2*time.Second) {
		a.lease, err = asker.Ask(p.ctx, args, input)
		if _, full := shortfall(err, contract.MaxConcurrency); !full {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(slotWait)
		}
		if !p.awaitSlot(pause, deadline) {
			return err
		}
	}
}

// awaitSlot reports whether to ask again. Each refusal is journaled, so it looks before it says so.
func (p *Proxy) awaitSlot(pause time.Duration, deadline time.Time) bool {
	for time.Now().Before(deadline) {
		lastResort := time.Until(deadline) < slotWait-approvedSlotWait
		if p.settleOne(func(a *action) bool { return a.spare() && (!a.approved || lastResort) }) {
			return true
		}
		if !watch.Sleep(p.ctx, pause) {
			break
		}
		if _, err := p.readRules(); err == nil && p.hasFreeSlot() {
			return true
		}
		pause = max(pause, busyPoll/2)
	}
	return false
}

// withHint explains why a host is out of scope although some of its URLs may be in it.
func (s *site) withHint(err error) error {
	s.proxy.mu.Lock()
	defer s.proxy.mu.Unlock()
	if e, ok := errors.AsType[*client.Error](err); ok && e.Code == api.CodeOutOfScope && s.whole && s.proxy.rules.hasPathsOf(s.resource) {
		e.Message += "; a pattern with a path opens no tunnel, since a tunnel shows no paths"
	}
	return err
}

func (p *Proxy) invokeArgs(action api.Action) api.InvokeArgs {
	return api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: p.config.Mission, Action: action, Executor: p.config.ExecutorName, Context: p.config.Context},
		DispatchOptions: api.DispatchOptions{LeaseMS: permit.DefaultLease.Milliseconds()}}
}
