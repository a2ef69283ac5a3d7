package restore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cain42/cain/internal/enforce/workspace"
)

// compare returns what differs between two points, in order. It says nothing about the files
// of a folder that either did not list; partial says that such a folder could not be read.
func (w *Workspace) compare(start, end *Point) (changes []change, partial bool) {
	before, after, hidden := start.entries, end.entries, ""
	for len(before) > 0 || len(after) > 0 {
		var c change
		switch {
		case len(before) > 0 && len(after) > 0 && before[0].Path == after[0].Path:
			c, before, after = change{&before[0], &after[0]}, before[1:], after[1:]
		case len(after) == 0 || len(before) > 0 && before[0].Path < after[0].Path:
			c.Before, before = &before[0], before[1:]
		default:
			c.After, after = &after[0], after[1:]
		}
		path := c.path()
		if hidden != "" && strings.HasPrefix(path, hidden) || !start.extent.covers(path) {
			continue
		}
		if flags := c.flags(); c.either().Mode.IsDir() && flags&(unsaved|regenerated) != 0 {
			hidden, partial = path, partial || flags&unsaved != 0
		}
		// The first save makes the folders above the store, which may be in the workspace.
		if !same(c.Before, c.After) && (c.Before != nil || !c.After.Mode.IsDir() || !strings.HasPrefix(string(w.store), w.Root+"/"+path)) {
			changes = append(changes, c)
		}
	}
	return changes, partial
}

func (c change) flags() uint32 {
	if c.Before != nil && c.After != nil {
		return c.Before.Flags | c.After.Flags
	}
	return c.either().Flags
}

// hides reports whether a path is in a folder whose files the point does not list.
func (p *Point) hides(path string) bool {
	for i := range len(path) - 1 {
		if path[i] != '/' {
			continue
		}
		if e := p.find(path[:i+1]); e != nil && e.Flags&(unsaved|regenerated) != 0 {
			return true
		}
	}
	return false
}

// undoable leaves out regenerated folders, sockets, pipes and devices.
func undoable(changes []change) []change {
	return slices.DeleteFunc(changes, func(c change) bool {
		special := func(e *entry) bool { return e == nil || e.Mode&os.ModeIrregular != 0 }
		return c.flags()&regenerated != 0 || special(c.Before) && special(c.After)
	})
}

func (w *Workspace) matters(changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return !w.isBookkeeping(c.path()) })
}

// locate returns the folder that an entry's path starts from, and the rest of the path.
func (w *Workspace) locate(path string) (top, rest string) {
	if rest, ok := strings.CutPrefix(path, gitPrefix); ok && w.Repository != nil {
		return w.Repository.CommonDir, strings.TrimSuffix(rest, "/")
	}
	return w.Root, strings.TrimSuffix(path, "/")
}

func (w *Workspace) report(changes []change, partial bool, outputs []*os.File) *workspace.Report {
	ignore := map[uint64]bool{}
	for _, file := range outputs {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			ignore[info.Sys().(*syscall.Stat_t).Ino] = true
		}
	}
	var list []workspace.Change
	for _, c := range changes {
		if w.isBookkeeping(c.path()) || c.After != nil && ignore[c.After.Stamp.Inode] && (c.Before == nil || c.Before.Stamp.Inode == c.After.Stamp.Inode) {
			continue
		}
		list = append(list, workspace.Change{Path: filepath.Join(w.locate(c.path())), Old: c.Before.version(), New: c.After.version()})
	}
	return new(workspace.Summarize(list, partial))
}

// version accepts nil.
func (e *entry) version() *workspace.Version {
	if e == nil {
		return nil
	}
	return &workspace.Version{Inode: e.Stamp.Inode, Size: e.Size, Mtime: e.Stamp.Mtime, Regular: e.Mode.IsRegular()}
}
