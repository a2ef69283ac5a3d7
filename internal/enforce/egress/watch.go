package egress

import (
	"context"
	"sync"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// The cluster has no long poll for a mission's version, so it is read this often, with and without traffic.
	busyPoll, idlePoll = 100 * time.Millisecond, time.Second
	// readSpacing bounds the reads that a retry loop causes.
	readSpacing = 2 * time.Millisecond
	// linger is how long an action outlives its last use, so that a series of commands shares it.
	linger = time.Minute
	// yieldAfter is how long a quiet action may keep the mission's last slot from the hooks and the model gateway.
	yieldAfter = 500 * time.Millisecond
)

// A reader lets the callers that arrive during one read share the next.
type reader struct {
	sync.Mutex
	started time.Time
	err     error
}

// readRules returns the rules as of a moment after the call. Whatever they no longer allow has been cut.
func (p *Proxy) readRules() (*rules, error) {
	called := time.Now()
	p.reader.Lock()
	defer p.reader.Unlock()
	if !p.reader.started.After(called) {
		time.Sleep(time.Until(p.reader.started.Add(readSpacing)))
		p.reader.started = time.Now()
		ctx, cancel := context.WithTimeout(p.ctx, permit.DefaultLease)
		defer cancel()
		var bounds permit.Bounds
		if bounds, p.reader.err = permit.ReadBounds(ctx, p.config.Agent, p.config.Mission); p.reader.err == nil {
			p.apply(bounds)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rules, p.reader.err
}

func (p *Proxy) apply(bounds permit.Bounds) {
	version := versionOf(bounds)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.freeSlots = leftOf(bounds.Mission.Budget[contract.MaxConcurrency.String()])
	old := p.rules
	if old != nil && (old.version == version || bounds.Mission.Seq < old.Seq) {
		return
	}
	p.rules = newRules(bounds)
	for _, s := range p.sites {
		if s.allowed && p.rules.narrows(old, s.place) {
			s.cut()
		}
	}
	for c := range p.connections {
		if c.stillOpen != nil && !c.stillOpen(p.rules) {
			c.cut()
		}
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

// startWatching follows the mission, and settles the actions that are no longer used.
func (p *Proxy) startWatching() {
	p.watching.Do(func() {
		p.tasks.Go(func() {
			for last := time.Now(); watch.Sleep(p.ctx, busyPoll); {
				p.mu.Lock()
				busy := len(p.actions)+len(p.connections) > 0
				p.mu.Unlock()
				if !busy && time.Since(last) < idlePoll {
					continue
				}
				last = time.Now()
				if _, err := p.readRules(); err != nil {
					continue // the leases decide how long to go on without the cluster
				}
				if !p.hasFreeSlot() {
					p.settleOne(func(a *action) bool { return a.quietFor(yieldAfter) && (!a.approved || p.approvedTakeAll()) })
				}
				p.settleOne(func(a *action) bool { return !a.approved && a.site.users == 0 && a.quietFor(linger) })
			}
		})
	})
}

// approvedTakeAll reports whether approved hosts have every slot but the run's own. It needs p.mu.
func (p *Proxy) approvedTakeAll() bool {
	others := p.rules.Mission.Budget[contract.MaxConcurrency]
	for a := range p.actions {
		if a.approved {
			others--
		}
	}
	return others <= 1
}

func (p *Proxy) hasFreeSlot() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.freeSlots > 0
}
