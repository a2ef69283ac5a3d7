package server

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

const (
	// An entry takes commands until it has this many, or this many bytes.
	maxEntryCommands = 256
	maxEntryBytes    = 512 << 10

	maxQueueBytes = 64 << 20
)

// A proposal is a screened command on its way into the log.
type proposal struct {
	item   fsm.Item
	bytes  int // about what it adds to an entry
	urgent bool
	// claimed is set by the proposer or by a caller who gives up, whoever is
	// first. That is how the caller knows for certain that it was not applied.
	claimed atomic.Bool

	done    chan struct{}
	outcome outcome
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

// A queue holds the proposals that wait for the next entry.
type queue struct {
	limit int
	wake  chan struct{}

	mu             sync.Mutex
	urgent, normal []*proposal
	bytes          int
}

func newQueue(limit int) *queue { return &queue{limit: limit, wake: make(chan struct{}, 1)} }

// add queues one caller's proposals, and refuses those that don't fit. Urgent
// ones have extra room, and go ahead of all but that caller's earlier ones.
func (q *queue) add(proposals []*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	list := &q.urgent
	for _, p := range proposals {
		room := 1
		if p.urgent {
			room = 2
		}
		if len(q.urgent)+len(q.normal) >= room*q.limit || q.bytes+p.bytes > room*maxQueueBytes {
			p.refuse(api.Refusalf(api.CodeRateLimited, "the cluster has too many commands waiting; this one was not applied, so send it again shortly"))
			continue
		}
		if !p.urgent {
			list = &q.normal
		}
		*list, q.bytes = append(*list, p), q.bytes+p.bytes
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take claims the proposals for one entry.
func (q *queue) take() (batch []*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	bytes := 0
	for _, list := range []*[]*proposal{&q.urgent, &q.normal} {
		taken := 0
		for ; taken < len(*list) && len(batch) < maxEntryCommands && bytes < maxEntryBytes; taken++ {
			p := (*list)[taken]
			q.bytes -= p.bytes
			if p.claimed.CompareAndSwap(false, true) {
				batch, bytes = append(batch, p), bytes+p.bytes
			}
		}
		*list = slices.Delete(*list, 0, taken)
	}
	return batch
}

func (q *queue) depth() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.urgent) + len(q.normal)
}
