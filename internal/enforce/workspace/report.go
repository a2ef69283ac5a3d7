package workspace

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// maxBytes keeps a sum of sparse files' sizes within what a cost can be.
const maxBytes = 1 << 50

// A Report is what differs between two snapshots.
type Report struct {
	api.Observation
	// BytesWritten counts what a file grew by, and the whole size of one that is
	// new, replaced, or rewritten without growing.
	BytesWritten int64

	changes []Change
	partial bool
}

// A Version is what a file keeps when it is renamed. The inode alone would not
// do, since a new file may get that of a deleted one. Without an inode, nothing counts as renamed.
type Version struct {
	Inode       uint64
	Size, Mtime int64
	Regular     bool
}

// A Change is one path's versions before and after. Nil stands for a path that does not exist.
type Change struct {
	Path     string
	Old, New *Version
}

// Summarize reports changes. Partial says that there may have been others.
func Summarize(changes []Change, partial bool) Report {
	was, is := map[Version]bool{}, map[Version]bool{}
	for _, ch := range changes {
		if ch.Old != nil {
			was[*ch.Old] = ch.Old.Inode != 0
		}
		if ch.New != nil {
			is[*ch.New] = ch.New.Inode != 0
		}
	}
	var (
		r              Report
		wrote, deleted bool
	)
	paths := make([]string, len(changes))
	for i, ch := range changes {
		paths[i] = ch.Path
		if ch.New == nil {
			deleted = deleted || !is[*ch.Old] // otherwise it only moved
			continue
		}
		wrote = true
		if !was[*ch.New] {
			r.BytesWritten = min(r.BytesWritten+min(ch.bytesWritten(), maxBytes), maxBytes)
		}
	}
	r.Effects, r.changes, r.partial = []string{}, changes, partial
	if deleted {
		r.Effects = append(r.Effects, contract.EffectDelete)
	}
	if wrote {
		r.Effects = append(r.Effects, contract.EffectWrite)
	}
	r.Changed, r.Truncated = truncate(paths)
	r.Truncated = r.Truncated || partial
	return r
}

// Without summarizes again, without the changes of some paths. Unlike From, it sees those that truncation left out.
func (r *Report) Without(drop func(path string) bool) *Report {
	return new(Summarize(slices.DeleteFunc(slices.Clone(r.changes), func(ch Change) bool { return drop(ch.Path) }), r.partial))
}

func (ch Change) bytesWritten() int64 {
	switch {
	case !ch.New.Regular:
		return 0
	case ch.Old != nil && ch.Old.Inode == ch.New.Inode && ch.New.Size > ch.Old.Size:
		return ch.New.Size - ch.Old.Size
	}
	return ch.New.Size
}
