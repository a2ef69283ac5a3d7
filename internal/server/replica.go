package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/quorum"
)

// A replica is the raft.FSM: the state machine and the journal, moved together.
type replica struct {
	journal   *journal.Journal
	trust     *quorum.Trust // trust.json
	committed func(term, index uint64)
	fatal     func(error)
	onDisk    func(step string, do func() error) error
	wallMS    func() int64 // for plantedOwnClock alone

	mu     sync.RWMutex
	state  *fsm.State
	broken error // once set, nothing more is applied or read

	progress watch.Value[progress]
	restores watch.Value[int]
	proposed atomic.Pointer[entry]
}

// progress is how far a replica has come. Raft's own AppliedIndex is not that:
// it counts entries that are still queued.
type progress struct {
	index uint64 // of the last entry that held items
	size  int64
	root  journal.Hash
	trust *quorum.Trust // nil before genesis
}

func (p progress) head() cosign.Head {
	return cosign.Head{
		Checkpoint: quorum.Checkpoint{Cluster: p.trust.Cluster(), Size: p.size, Root: p.root},
		Roster:     p.trust.Current(),
	}
}

// An entry is this node's own proposal, kept so that its commands are neither
// parsed nor authenticated a second time.
type entry struct {
	data  []byte
	items []fsm.Item
}

func newReplica(j *journal.Journal, trust *quorum.Trust, committed func(term, index uint64), fatal func(error)) *replica {
	return &replica{journal: j, trust: trust, committed: committed, fatal: fatal, onDisk: DiskHooks{}.run, state: fsm.New()}
}

// Apply returns a *fsm.Applied, or an error if the node has stopped.
func (r *replica) Apply(log *raft.Log) any {
	r.committed(log.Term, log.Index) // first, so that the followers work alongside
	failpoint.Reach(failpoint.BeforeApply)
	items, err := r.decode(log.Data)
	r.plantedOwnClock(items)
	var applied fsm.Applied
	err = r.change(func() error {
		if err == nil {
			applied, err = r.apply(log.Index, items)
		}
		if err != nil {
			return fmt.Errorf("apply entry %d: %w", log.Index, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	failpoint.Reach(failpoint.AfterApply)
	return &applied
}

func (r *replica) decode(data []byte) ([]fsm.Item, error) {
	if own := r.proposed.Load(); own != nil && bytes.Equal(own.data, data) {
		r.proposed.CompareAndSwap(own, nil)
		return own.items, nil
	}
	return fsm.DecodeEntry(data)
}

func (r *replica) apply(index uint64, items []fsm.Item) (fsm.Applied, error) {
	founded := r.state.Trust() != nil
	applied, err := r.state.Apply(items)
	if err == nil && !founded {
		err = r.checkGenesis(r.state)
	}
	if err != nil {
		return applied, err
	}
	next := r.progress.Get()
	next.index, next.size, next.trust = index, r.state.JournalSize(), r.state.Trust()
	if len(applied.Bytes) > 0 {
		if err := r.onDisk(StepJournalAppend, func() (err error) {
			next.root, err = r.journal.Append(applied.First, applied.Bytes)
			return err
		}); err != nil {
			return applied, err
		}
	}
	r.progress.Set(next)
	return applied, nil
}

// change runs a change under the lock. Raft cannot be told that one failed, and
// going on would fork the state, so a failure stops the node.
func (r *replica) change(change func() error) error {
	r.mu.Lock()
	if r.broken == nil {
		r.broken = change()
	}
	err := r.broken
	r.mu.Unlock()
	if err != nil {
		r.fatal(err)
	}
	return err
}

// view runs read on the state, which it must not keep or change.
func (r *replica) view(read func(*fsm.State)) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.broken == nil {
		read(r.state)
	}
	return r.broken
}

// checkGenesis checks that a state, if it has begun, began with trust.json.
func (r *replica) checkGenesis(state *fsm.State) error {
	if state.Trust() == nil {
		return nil
	}
	theirs, err := state.Trust().Records()[0].Digest()
	ours, ourErr := r.trust.Records()[0].Digest()
	if err := errors.Join(err, ourErr); err != nil {
		return err
	}
	if theirs != ours {
		return fmt.Errorf("the cluster's first roster is %s, but this node's trust.json is %s", theirs, ours)
	}
	return nil
}

// headAt returns the replica's own checkpoint at size, once it has come that far.
func (r *replica) headAt(ctx context.Context, size int64) (cosign.Head, error) {
	p, err := r.progress.Await(ctx, func(p progress) bool { return p.trust != nil && p.size >= size })
	if err == nil && p.size != size {
		p.size = size
		p.root, err = r.journal.RootAt(size)
	}
	if err != nil {
		return cosign.Head{}, r.checkRead(err)
	}
	return p.head(), nil
}

// checkRead stops the node if a read of the journal met damage. It returns err.
func (r *replica) checkRead(err error) error {
	if _, damaged := errors.AsType[*journal.CorruptError](err); damaged {
		r.fatal(err)
	}
	return err
}
