package workspace

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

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
}

// gitIndex matches what "git status" and "git diff" refresh by themselves, in a
// repository, a submodule or a worktree.
var gitIndex = regexp.MustCompile(`/\.git/((modules/.+|worktrees/[^/]+)/)?(index|index\.lock|sharedindex\.[0-9a-f]+)$`)

// A change is one path's entries before and after. A nil entry was proved absent.
type change struct {
	path     string
	old, new *entry
}

type comparison struct {
	root    string
	outputs []fileID
	ignore  func(path string) bool
	changes []change
	partial bool
}

// Compare reports what changed between two snapshots of one root. Writes to
// outputs, the files that the caller opened for the command, are left out.
func Compare(before, after *Snapshot, outputs ...*os.File) Report {
	c := comparison{root: before.root, ignore: before.Ignore}
	for _, file := range outputs {
		var st unix.Stat_t
		if unix.Fstat(int(file.Fd()), &st) == nil {
			c.outputs = append(c.outputs, newEntry(&st).id)
		}
	}
	c.compare("", before.top, after.top)
	return c.report()
}

func (c *comparison) compare(dir string, before, after *listing) {
	c.partial = c.partial || !before.complete || !after.complete
	for name, old := range before.entries {
		if now := after.entries[name]; now != nil || after.complete {
			c.compareEntry(dir, name, old, now)
		}
	}
	if before.complete {
		for name, now := range after.entries {
			if before.entries[name] == nil {
				c.compareEntry(dir, name, nil, now)
			}
		}
	}
}

func (c *comparison) compareEntry(dir, name string, old, now *entry) {
	if old == nil || now == nil || modified(old, now) {
		if ch := (change{path.Join(dir, name), old, now}); !c.incidental(ch) {
			c.changes = append(c.changes, ch)
		}
	}
	if before, after := old.contents(), now.contents(); before != emptyListing || after != emptyListing {
		c.compare(path.Join(dir, name), before, after)
	}
}

// modified compares only the mode for directories, pipes and devices, whose timestamps
// change whenever they are used.
func modified(old, now *entry) bool {
	if kind := old.kind(); kind != unix.S_IFREG && kind != unix.S_IFLNK {
		return old.mode != now.mode
	}
	return old.mode != now.mode || old.ctime != now.ctime || old.version() != now.version()
}

// incidental reports whether a command that only reads can cause ch.
func (c *comparison) incidental(ch change) bool {
	if ch.new != nil && slices.Contains(c.outputs, ch.new.id) && (ch.old == nil || ch.old.id == ch.new.id) {
		return true
	}
	if c.ignore != nil && cmp.Or(ch.new, ch.old).kind() == unix.S_IFREG && c.ignore(path.Join(c.root, ch.path)) {
		return true
	}
	return (ch.new != nil || path.Ext(ch.path) == ".lock") && gitIndex.MatchString(path.Join(c.root, ch.path))
}

// A version is what a file keeps when it is renamed. The inode alone would not
// do, since a new file may get that of a deleted one.
type version struct {
	inode       uint64
	size, mtime int64
}

func (e *entry) version() version { return version{e.id.inode, e.size, e.mtime} }

func (c *comparison) report() Report {
	was, is := map[version]bool{}, map[version]bool{}
	for _, ch := range c.changes {
		if ch.old != nil {
			was[ch.old.version()] = true
		}
		if ch.new != nil {
			is[ch.new.version()] = true
		}
	}
	var (
		r              Report
		wrote, deleted bool
	)
	paths := make([]string, len(c.changes))
	for i, ch := range c.changes {
		paths[i] = ch.path
		if ch.new == nil {
			deleted = deleted || !is[ch.old.version()] // otherwise it only moved
			continue
		}
		wrote = true
		if !was[ch.new.version()] {
			r.BytesWritten = min(r.BytesWritten+min(ch.bytesWritten(), maxBytes), maxBytes)
		}
	}
	r.Effects = []string{}
	if deleted {
		r.Effects = append(r.Effects, contract.EffectDelete)
	}
	if wrote {
		r.Effects = append(r.Effects, contract.EffectWrite)
	}
	r.Changed, r.Truncated = truncate(paths)
	r.Truncated = r.Truncated || c.partial
	return r
}

func (ch change) bytesWritten() int64 {
	switch {
	case ch.new.kind() != unix.S_IFREG:
		return 0
	case ch.old != nil && ch.old.id == ch.new.id && ch.new.size > ch.old.size:
		return ch.new.size - ch.old.size
	}
	return ch.new.size
}
