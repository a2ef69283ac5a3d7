package llm

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

// contendedFor is how long after a budget was last found short new calls still line up for it.
// It is longer than maxPoll, so that nobody passes a call that is waiting.
const contendedFor = time.Second

// A budgetKey names the budget that calls wait for: a delegation's, or with
// no holder, all those that the mission's callers share.
type budgetKey struct{ mission, holder string }

func (k budgetKey) of(holder string) budgetKey {
	if k.holder = ""; strings.HasPrefix(holder, "delegation:") {
		k.holder = holder
	}
	return k
}

// A queue lets the calls that wait for one budget ask the cluster one at a time, in order of arrival.
type queue struct {
	key     budgetKey
	turn    chan struct{} // a channel serves its blocked senders in order
	settled watch.Value[struct{}]

	// These are guarded by queues.mu.
	members int
	shortAt time.Time
	// outage is the latest failure to reach the cluster, which those behind need not each wait for.
	outage   error
	outageAt time.Time
}

// queues has a queue for each budget that a call is waiting for.
type queues struct {
	mu    sync.Mutex
	byKey map[budgetKey]*queue
}

// contended reports whether calls are waiting for a budget that was short just now.
func (qs *queues) contended(key budgetKey) bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.byKey[key]
	return q != nil && time.Since(q.shortAt) < contendedFor
}

// join returns a queue once it is the caller's turn, or nil if ctx ends first.
// The error is that of a call ahead which could not reach the cluster.
func (qs *queues) join(ctx context.Context, key budgetKey) (*queue, error) {
	qs.mu.Lock()
	q, joined := qs.byKey[key], time.Now()
	if q == nil {
		q = &queue{key: key, turn: make(chan struct{}, 1), shortAt: joined}
		qs.byKey[key] = q
	}
	q.members++
	qs.mu.Unlock()
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		qs.remove(q)
		return nil, nil //nolint:nilnil // the caller may still ask once, out of turn
	}
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.outageAt.After(joined) {
		return q, q.outage
	}
	return q, nil
}

// leave passes the turn on.
func (qs *queues) leave(q *queue) {
	<-q.turn
	qs.remove(q)
}

func (qs *queues) remove(q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(qs.byKey, q.key)
	}
}

func (qs *queues) noteShort(q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q.shortAt = time.Now()
}

func (qs *queues) noteOutage(q *queue, err error) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q.outage, q.outageAt = err, time.Now()
}

// wake tells the first call in each of these queues that a hold was settled.
func (qs *queues) wake(keys ...budgetKey) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, key := range keys {
		if q := qs.byKey[key]; q != nil {
			q.settled.Set(struct{}{})
		}
	}
}

func (qs *queues) waiting() (calls int64) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, q := range qs.byKey {
		calls += int64(q.members)
	}
	return calls
}
