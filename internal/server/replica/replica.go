// Package replica is one node's copy of the cluster's data: the state machine
// and the journal, which each committed entry advances together.
package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/quorum"
)

// dictionaryRules is the first rules version from which no node goes back to a release without the journal's dictionary.
const dictionaryRules = 2

// A Replica is a consensus.StateMachine.
type Replica struct {
	Journal *journal.Journal
	// Details, if set before the first entry, keeps what goes beside the records.
	Details *details.Store
	// Appended, if set before the first entry, is told of the records of each.
	Appended func(first int64, records []*api.Record)
	// WallMS is the machine's clock. Only a planted bug reads it.
	WallMS func() int64

	trust *quorum.Trust // trust.json
	disk  disk.Watchdog

	mu     sync.RWMutex
	state  *fsm.State
	broken error // once set, nothing more is applied or read

	progress watch.Value[Progress]
	erasure  watch.Value[Erasure]
	restores watch.Value[int]
	ahead    ahead
}

// Progress is how much of the log a replica has applied.
type Progress struct {
	Index uint64 // of the last entry that had items
	Size  int64  // of the journal
	Root  journal.Hash
	Rules int64         // the version in force
	Trust *quorum.Trust // nil before the first entry
	// Forked says that a fork stops admissions.
	Forked bool
	// Archived says which records may leave the journal. It is nil before the first entry.
	Archived *fsm.Archived
}

// Head returns the checkpoint at that point, and the roster that must sign it.
func (p Progress) Head() cosign.Head {
	return cosign.Head{
		Checkpoint: quorum.Checkpoint{Cluster: p.Trust.Cluster(), Size: p.Size, Root: p.Root},
		Roster:     p.Trust.Current(),
	}
}

// New returns an empty replica. It calls watchdog.Fatal when it cannot go on.
func New(j *journal.Journal, trust *quorum.Trust, watchdog disk.Watchdog) *Replica {
	r := &Replica{Journal: j, trust: trust, disk: watchdog, state: fsm.New()}
	j.AllowStubs(func(index int64) bool {
		archived := r.progress.Get().Archived
		return archived != nil && archived.Covers(index)
	})
	return r
}

// Progress returns how far the replica is, as a value to read or wait on.
func (r *Replica) Progress() *watch.Value[Progress] { return &r.progress }

// AppliedIndex implements consensus.StateMachine.
func (r *Replica) AppliedIndex() uint64 { return r.progress.Get().Index }

// Apply implements consensus.StateMachine. Its result is a *fsm.Applied, which has the Bytes only of
// the records that answer this node's own proposal.
func (r *Replica) Apply(index uint64, data []byte) (any, error) {
	failpoint.Reach(failpoint.BeforeApply)
	items, own, err := r.ahead.decode(index, data)
	r.plantedOwnClock(items)
	var applied fsm.Applied
	err = r.change(func() error {
		if err == nil {
			applied, err = r.apply(index, items)
		}
		if err != nil {
			return fmt.Errorf("apply entry %d: %w", index, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	answers := make([][]byte, len(applied.Bytes))
	for _, result := range applied.Results {
		if at := result.Index - applied.First; own && at >= 0 {
			answers[at] = bytes.Clone(applied.Bytes[at])
		}
	}
	applied.Bytes = answers
	failpoint.Reach(failpoint.AfterApply)
	return &applied, nil
}

func (r *Replica) apply(index uint64, items []fsm.Item) (fsm.Applied, error) {
	founded := r.state.Trust() != nil
	applied, err := r.state.ApplyBuffered(items)
	if err == nil && !founded {
		err = r.checkGenesis(r.state)
	}
	if err != nil {
		return applied, err
	}
	next := r.progress.Get()
	next.Index, next.Size, next.Rules, next.Trust = index, r.state.JournalSize(), r.state.RulesVersion(), r.state.Trust()
	next.Forked, next.Archived = r.state.OpenFork() != nil, r.state.Archived()
	if next.Rules >= dictionaryRules {
		r.Journal.UseDictionary()
	}
	if len(applied.Bytes) > 0 {
		if err := r.disk.Do(disk.StepJournalAppend, func() (err error) {
			next.Root, err = r.Journal.Append(applied.First, applied.Bytes)
			return err
		}); err != nil {
			return applied, err
		}
		if r.Appended != nil {
			r.Appended(applied.First, applied.Records)
		}
	}
	if err := r.storeDetails(index, items, &applied); err != nil {
		return applied, err
	}
	r.progress.Set(next)
	return applied, nil
}

// change runs a change under the lock. Raft cannot be told that one failed, and
// going on would fork the state, so a failure stops the node.
func (r *Replica) change(change func() error) error {
	r.mu.Lock()
	if r.broken == nil {
		r.broken = change()
	}
	err := r.broken
	r.mu.Unlock()
	if err != nil {
		r.disk.Fatal(err)
	}
	return err
}

// View runs read on the state, which it must not keep or change. If the replica
// has failed, it returns the cause instead.
func (r *Replica) View(read func(*fsm.State)) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.broken == nil {
		read(r.state)
	}
	return r.broken
}

// checkGenesis checks that a state, unless it is empty, began with trust.json.
func (r *Replica) checkGenesis(state *fsm.State) error {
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

// HeadAt waits until the journal has size records, and returns its checkpoint at that size.
func (r *Replica) HeadAt(ctx context.Context, size int64) (cosign.Head, error) {
	p, err := r.progress.Await(ctx, func(p Progress) bool { return p.Trust != nil && p.Size >= size })
	if err == nil && p.Size != size {
		p.Size = size
		p.Root, err = r.Journal.RootAt(size)
	}
	if err != nil {
		return cosign.Head{}, r.CheckRead(err)
	}
	return p.Head(), nil
}

// ReadRecord returns a record of the journal.
func (r *Replica) ReadRecord(index int64) ([]byte, error) {
	text, err := r.Journal.Read(index)
	return text, r.CheckRead(err)
}

// CheckRead stops the node if err says that the journal is damaged. It returns err.
func (r *Replica) CheckRead(err error) error {
	if _, damaged := errors.AsType[*journal.CorruptError](err); damaged {
		r.disk.Fatal(err)
	}
	return err
}

// MissingRecords counts the older records that the journal has yet to fetch.
func (r *Replica) MissingRecords() (count int64) {
	for _, gap := range r.Journal.Missing() {
		count += gap.To - gap.From
	}
	return count
}

// plantedOwnClock is a deliberate bug, which needs the build tag planted: it
// corrects a timestamp that looks old by this machine's clock.
func (r *Replica) plantedOwnClock(items []fsm.Item) {
	const toleranceMS = 60_000
	if !failpoint.Planted(failpoint.OwnClock) {
		return
	}
	for i := range items {
		items[i].At = max(items[i].At, r.WallMS()-toleranceMS)
	}
}
