package backup

import (
	"context"
	"errors"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/details"
)

// ReadDetailsFrom sets Details to those of a running node, which may erase some before the backup reaches them.
//
// The backup's state knows of no such erasure, and a cluster can neither show nor export a record whose details are
// absent without one. So they are left out only if a restore would erase them too, because their retention has passed.
// Otherwise the error is details.ErrErasedSince.
func (s *Source) ReadDetailsFrom(ctx context.Context, node *details.Reader, now func() int64) {
	var atRestore fsm.Erasures
	s.Details = func(index int64, record []byte) (string, error) {
		text, err := node.Of(ctx, index, record, s.Checkpoint.Size)
		if !errors.Is(err, details.ErrErasedSince) {
			return text, err
		}
		ref, _ := details.RefOf(index, record)
		if atRestore.Covering(ref.DetailsRef) == 0 {
			if atRestore, err = s.erasuresAt(now()); err != nil {
				return "", err
			}
		}
		if atRestore.Covering(ref.DetailsRef) == 0 {
			return "", details.ErrErasedSince
		}
		return "", nil
	}
}

// erasuresAt returns those of the backup's state once time has passed. It loads a copy of the state.
func (s *Source) erasuresAt(at int64) (fsm.Erasures, error) {
	state, err := fsm.Restore(s.State)
	if err != nil {
		return fsm.Erasures{}, err
	}
	_, err = state.Apply([]fsm.Item{{At: at}})
	return state.Erasures(), err
}
