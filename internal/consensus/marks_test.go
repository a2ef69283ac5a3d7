package consensus

import (
	"errors"
	"testing"

	"github.com/cain42/cain/internal/consensus/highwater"
)

func TestOnlyALossIsTakenForOneAtTheNextStart(t *testing.T) {
	t.Parallel()
	// Each case starts from the terms 1, 1, 3 and 3, with two entries committed.
	for name, c := range map[string]struct {
		change func(*testing.T, *Node, markedLog) error
		forgot bool
	}{
		"a leader cuts the tail": {change: func(_ *testing.T, _ *Node, log markedLog) error { return log.DeleteRange(3, 4) }},
		"a leader puts an older term in its place": {change: func(_ *testing.T, _ *Node, log markedLog) error {
			return errors.Join(log.DeleteRange(3, 4), log.StoreLogs(entries(3, 2)))
		}},
		"a snapshot of an older term covers the log": {change: func(t *testing.T, n *Node, log markedLog) error {
			saveSnapshot(t, n, 2, 9)
			log.IsMonotonic()
			return log.StoreLogs(entries(10, 2))
		}},
		"a crash follows a snapshot that contradicts the tail": {change: func(t *testing.T, n *Node, _ markedLog) error {
			saveSnapshot(t, n, 2, 3)
			return nil
		}},
		"the whole log is compacted": {change: func(t *testing.T, n *Node, log markedLog) error {
			saveSnapshot(t, n, 3, 4)
			return log.DeleteRange(1, 4)
		}},
		"the tail is lost":          {func(_ *testing.T, n *Node, _ markedLog) error { return n.Storage.log.DeleteRange(4, 4) }, true},
		"a committed entry is cut":  {func(_ *testing.T, _ *Node, log markedLog) error { return log.DeleteRange(2, 4) }, true},
		"the term goes back by one": {func(_ *testing.T, n *Node, _ markedLog) error { return n.Storage.log.SetUint64(keyTerm, 3) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			n := openNode(t, dir)
			log := markedLog{logStore{n.Storage.log, n.Storage.snapshots}, n.Marks}
			check(t, errors.Join(log.SetUint64(keyTerm, 4), log.StoreLogs(entries(1, 1, 1, 3, 3))))
			n.Marks.committed(highwater.Position{Term: 1, Index: 2})
			check(t, errors.Join(c.change(t, n, log), n.Close()))
			for start := range 2 { // the first may repair the log
				n = openNode(t, dir)
				err := n.Marks.start(n.Storage, func() error { return n.Storage.recover(true) })
				if check(t, n.Close()); (err != nil) != c.forgot || c.forgot && !errors.Is(err, ErrForgot) {
					t.Errorf("start %d: %v", start+1, err)
				}
			}
		})
	}
}
