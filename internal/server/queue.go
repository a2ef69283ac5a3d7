package server

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/assess"
)

const (
	// An entry holds at most this many commands, bytes and estimated work, or else one command.
	maxEntryCommands = 256
	maxEntryBytes    = 512 << 10
	maxEntryWork     = 20 * time.Millisecond

	// maxWorkBesideUrgent is the most that a command may cost, to share an entry with urgent ones.
	maxWorkBesideUrgent = time.Millisecond

	maxQueueBytes = 64 << 20
)

// A proposal is a screened command on its way into the log.
type proposal struct {
	item   fsm.Item
	tenant string
	bytes  int           // about what it adds to an entry
	work   time.Duration // about what applying it takes
	urgent bool
	// request is what its action was assessed from, if it has one.
	request assess.Request
	// changesWork says that it can make the tenant's later commands much more expensive.
	changesWork bool
	// claimed is set by the proposer or by a caller who gives up, whoever is
	// first. That is how the caller knows for certain that it was not applied.
	claimed atomic.Bool

	// The queue's lock guards these.
	after  *proposal // the same caller's previous one
	queued bool

	done    chan struct{}
	outcome outcome
}

// share returns the part of an entry that a proposal takes.
func (p *proposal) share() float64 {
	return max(1.0/maxEntryCommands, float64(p.bytes)/maxEntryBytes, float64(p.work)/float64(maxEntryWork))
}

// An outcome is a proposal's result: a refusal with no record, or a record.
type outcome struct {
	refusal *api.Reply
	index   int64
	size    int64 // the journal's, after the entry
	replay  bool
	record  *api.Record // nil in a replay
	text    []byte
}

func (p *proposal) finish(o outcome) {
	p.outcome = o
	close(p.done)
}

func (p *proposal) refuse(reply api.Reply) { p.finish(outcome{refusal: &reply}) }

// A queue holds the proposals that wait for the next entry. Urgent ones go first.
type queue struct {
	limit    int
	exceeded func(limit string)
	wake     chan struct{}

	mu             sync.Mutex
	urgent, normal fairQueue
	// deferred says that the last entry left out a costly command for an urgent one. The next does not.
	deferred bool
}

func newQueue(limit int, exceeded func(string)) *queue {
	return &queue{limit: limit, exceeded: exceeded, wake: make(chan struct{}, 1)}
}

// add queues one caller's proposals, and refuses those that don't fit. Urgent
// ones have room of their own, and go ahead of all but that caller's earlier ones.
func (q *queue) add(proposals []*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	into := &q.urgent
	var previous *proposal
	for _, p := range proposals {
		room := q.limit
		if p.urgent {
			room *= 2
		} else {
			into = &q.normal
		}
		if !into.hasRoom(p, room) {
			q.exceeded(limitQueue)
			p.refuse(api.Refusalf(api.CodeRateLimited, "the cluster has too many commands waiting; this one was not applied, so send it again shortly"))
			continue
		}
		p.after, previous = previous, p
		into.push(p)
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take claims the proposals for one entry. It estimates each again, since the state
// has changed while it waited.
func (q *queue) take(estimate func(*proposal) time.Duration) (batch []*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var (
		bytes   int
		work    time.Duration
		changed []string // the tenants whose estimates this entry makes unreliable
	)
	mayDefer := !q.deferred
	q.deferred = false
	eligible := func(p *proposal) bool {
		return (p.after == nil || !p.after.queued) && (p.urgent || p.changesWork || !slices.Contains(changed, p.tenant))
	}
	for _, from := range []*fairQueue{&q.urgent, &q.normal} {
		defer from.forgetIdle()
		for next := from.next(eligible); next != nil; next = from.next(eligible) {
			p := next.waiting[0]
			p.work = estimate(p)
			if len(batch) == maxEntryCommands || len(batch) > 0 && (bytes+p.bytes > maxEntryBytes || work+p.work > maxEntryWork) {
				return batch
			}
			if mayDefer && len(batch) > 0 && batch[0].urgent && !p.urgent && p.work > maxWorkBesideUrgent {
				q.deferred = true
				return batch
			}
			if from.pop(next); !p.claimed.CompareAndSwap(false, true) {
				continue
			}
			batch, bytes, work = append(batch, p), bytes+p.bytes, work+p.work
			if p.changesWork && !slices.Contains(changed, p.tenant) {
				changed = append(changed, p.tenant)
			}
		}
	}
	return batch
}

func (q *queue) depth() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.urgent.count + q.normal.count
}
