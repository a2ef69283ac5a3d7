package workspace

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/util/lazy"
)

// gitIndex matches what "git status" and "git diff" refresh by themselves, in a
// repository, a submodule or a worktree.
var gitIndex = lazy.Regexp(`/\.git/((modules/.+|worktrees/[^/]+)/)?(index|index\.lock|sharedindex\.[0-9a-f]+)$`)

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
	return old.mode != now.mode || old.ctime != now.ctime || *old.version() != *now.version()
}

// incidental reports whether a command that only reads can cause ch.
func (c *comparison) incidental(ch change) bool {
	if ch.new != nil && slices.Contains(c.outputs, ch.new.id) && (ch.old == nil || ch.old.id == ch.new.id) {
		return true
	}
	if c.ignore != nil && cmp.Or(ch.new, ch.old).kind() == unix.S_IFREG && c.ignore(path.Join(c.root, ch.path)) {
		return true
	}
	if (ch.old == nil || ch.old.isPlaceholder(path.Join(c.root, ch.path))) && (ch.new == nil || ch.new.isPlaceholder(path.Join(c.root, ch.path))) {
		return true
	}
	// A restore point links to git's objects, which changes only their ctime.
	if ch.old != nil && ch.new != nil && ch.old.mode == ch.new.mode && *ch.old.version() == *ch.new.version() &&
		strings.Contains(path.Join(c.root, ch.path), "/.git/objects/") {
		return true
	}
	return (ch.new != nil || path.Ext(ch.path) == ".lock") && gitIndex().MatchString(path.Join(c.root, ch.path))
}

// version accepts nil.
func (e *entry) version() *Version {
	if e == nil {
		return nil
	}
	return &Version{Inode: e.id.inode, Size: e.size, Mtime: e.mtime, Regular: e.kind() == unix.S_IFREG}
}

func (c *comparison) report() Report {
	changes := make([]Change, len(c.changes))
	for i, ch := range c.changes {
		changes[i] = Change{ch.path, ch.old.version(), ch.new.version()}
	}
	return Summarize(changes, c.partial)
}
