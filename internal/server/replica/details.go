package replica

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/util/disk"
	"github.com/cain42/cain/internal/util/watch"
)

// An Erasure is the latest ERASURE record that a replica has applied.
type Erasure struct {
	Record int64
	// Entry is the log entry that made it, or a later one. No entry after LastQuoting has the text that it covers.
	Entry, LastQuoting uint64
}

// Erasure returns the latest, as a value to read or wait on.
func (r *Replica) Erasure() *watch.Value[Erasure] { return &r.erasure }

func (r *Replica) storeDetails(index uint64, items []fsm.Item, applied *fsm.Applied) error {
	if r.Details == nil {
		return nil
	}
	store := func() error { return r.Details.Applied(applied, r.state.Erasures()) }
	var err error
	if len(applied.Details) == 0 { // so it touches no file
		err = store()
	} else {
		err = r.disk.Do(disk.StepJournalAppend, store)
	}
	for i, record := range applied.Records {
		if record.Kind != api.KindErasure {
			continue
		}
		e := Erasure{applied.First + int64(i), index, index}
		if len(items) == 1 { // an idle cluster then keeps an entry, which a follower can be matched against
			e.LastQuoting--
		}
		r.erasure.Set(e)
	}
	return err
}

func (r *Replica) restoreDetails(index uint64) {
	if r.Details != nil {
		r.Details.Restored(r.state.JournalSize(), r.state.Erasures())
		r.erasure.Set(Erasure{r.state.Erasures().Latest(), index, index})
	}
}

func (r *Replica) syncFiles() error {
	if err := r.Journal.Sync(); err != nil || r.Details == nil {
		return err
	}
	return r.Details.Sync()
}
