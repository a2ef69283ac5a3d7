package sessions

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// A window holds notes of the newest part of the journal. A page that stays open then reads each record once.
type window struct {
	mission string
	until   int64
	// notes has the newest first, and no gaps.
	notes []note
	bytes int
	// whole says that the journal has nothing earlier.
	whole bool
}

// read appends notes until there are count of them or maxBytes, or the record at the index stop is reached.
// It reports whether it got to that record or to the end.
func (w *window) read(ctx context.Context, cluster *client.Client, filter api.JournalFilter, stop int64, count, maxBytes int) (bool, error) {
	filter.Mission, filter.Until, filter.Newest, filter.Limit = w.mission, w.until, true, api.MaxPageSize
	for e, err := range cluster.Journal(ctx, filter) {
		if err != nil {
			return false, err
		}
		if e.Index <= stop {
			break
		}
		if n, ok := noteOf(&e); ok {
			if len(w.notes) >= count || w.bytes >= maxBytes {
				return false, nil
			}
			w.notes, w.bytes = append(w.notes, n), w.bytes+n.bytes
		}
	}
	return true, nil
}

// refresh adds what is new. After a long absence it starts again, rather than read all that was missed.
func (w *window) refresh(ctx context.Context, cluster *client.Client, b bounds) error {
	fresh := window{mission: w.mission, until: w.until}
	if len(w.notes) > 0 {
		joined, err := fresh.read(ctx, cluster, api.JournalFilter{Since: w.notes[0].at}, w.notes[0].index, b.pauseNotes, b.bytes)
		if err != nil {
			return err
		}
		if joined {
			fresh.notes, fresh.bytes, fresh.whole = append(fresh.notes, w.notes...), fresh.bytes+w.bytes, w.whole
		}
	}
	for last := len(fresh.notes) - 1; fresh.bytes > b.bytes && last > 0; last-- {
		fresh.bytes, fresh.whole = fresh.bytes-fresh.notes[last].bytes, false
		fresh.notes[last], fresh.notes = note{}, fresh.notes[:last]
	}
	*w = fresh
	return nil
}

// extend reads further back, until it has count notes or maxBytes.
func (w *window) extend(ctx context.Context, cluster *client.Client, count, maxBytes int) (err error) {
	if w.whole || len(w.notes) >= count || w.bytes >= maxBytes {
		return nil
	}
	var filter api.JournalFilter
	if len(w.notes) > 0 {
		filter.After = w.notes[len(w.notes)-1].index
	}
	w.whole, err = w.read(ctx, cluster, filter, 0, count, maxBytes)
	return err
}
