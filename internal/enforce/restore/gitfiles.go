package restore

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// savesGitFile selects, by their paths in CommonDir, the files of git's own that are saved as they are.
// Refs are saved by their values, since git moves them between files; objects are held apart.
func (r *Repository) savesGitFile(path string) bool {
	own := r.ownPrefix()
	top, _, _ := strings.Cut(path, "/")
	switch {
	case strings.HasSuffix(path, ".lock"):
		return false
	case top == "config" || top == "hooks" || top == "info" && path != "info/refs" || top == "shallow":
		return true
	case own != "" && (path == "logs" || path == "worktrees" || path+"/" == own || strings.HasPrefix(path+"/", "logs/refs/")):
		return true
	case !strings.HasPrefix(path, own):
		return false
	}
	switch top, _, _ = strings.Cut(path[len(own):], "/"); top {
	case "index", "logs", "rebase-merge", "rebase-apply", "sequencer", "config.worktree", "commondir", "gitdir", "description":
		return true
	}
	// HEAD, MERGE_MSG and the like.
	return top == strings.ToUpper(top) && top != "FETCH_HEAD" || strings.HasPrefix(top, "sharedindex.")
}

// isBookkeeping selects the files that git writes along the way. They are restored
// with the rest, but a change to them alone is not worth an undo or a mention.
func (w *Workspace) isBookkeeping(path string) bool {
	path, ok := strings.CutPrefix(path, gitPrefix)
	if !ok || w.Repository == nil {
		return false
	}
	path = strings.TrimPrefix(path, w.Repository.ownPrefix())
	return strings.HasSuffix(path, "/") || strings.HasPrefix(path, "logs/") && path != "logs/refs/stash" ||
		strings.HasPrefix(path, "sharedindex.") || path == "ORIG_HEAD" || path == "COMMIT_EDITMSG" || path == "AUTO_MERGE"
}

// saveGitFiles returns the sorted entries of git's own files and of the refs.
func (v *saver) saveGitFiles(ctx context.Context) ([]entry, error) {
	r := v.Repository
	walk := &walker{root: r.CommonDir, limit: v.Limits.Entries, omit: func(path string) bool { return !r.savesGitFile(path) }}
	top := &folder{self: &File{}}
	if err := walk.walk(ctx, []*folder{top}); err != nil {
		return nil, err
	}
	if top.self.Unread {
		return []entry{{Path: gitPrefix, Mode: os.ModeDir, Flags: unsaved}}, nil
	}
	refs, err := r.readRefs()
	if err != nil {
		return nil, err
	}
	entries := v.saveFiles(ctx, r.CommonDir, gitPrefix, top.appendTo(nil), len(refs))
	for name := range maps.Keys(refs) {
		entries = append(entries, *refEntry(refs, gitPrefix+name))
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, nil
}

// refEntry returns nil if there is no such ref.
func refEntry(refs map[string]string, path string) *entry {
	value, ok := refs[strings.TrimPrefix(path, gitPrefix)]
	if !ok {
		return nil
	}
	return &entry{Path: path, Flags: ref, Value: value}
}

func (r *Repository) readRefs() (map[string]string, error) { return r.readRefsBelow("refs") }

// readRefsBelow returns at least the refs at or below a name. It reads the
// loose refs first, so that it misses none that git is packing.
func (r *Repository) readRefsBelow(start string) (map[string]string, error) {
	refs := map[string]string{}
	if r.Reftable {
		return refs, nil
	}
	top := filepath.Join(r.CommonDir, start)
	err := filepath.WalkDir(top, func(path string, d os.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() && !strings.HasSuffix(path, ".lock") && d.Name() != tempName {
			var value []byte
			if value, err = readRegular(path); err == nil && len(value) < 4096 {
				refs[start+path[len(top):]] = strings.TrimSpace(string(value))
			}
		}
		return unlessMissing(err)
	})
	packed, packedErr := readRegular(filepath.Join(r.CommonDir, "packed-refs"))
	for line := range strings.Lines(string(packed)) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if _, loose := refs[name]; !loose && strings.HasPrefix(name+"/", start+"/") && filepath.Clean(name) == name {
			refs[name] = value
		}
	}
	return refs, errors.Join(err, unlessMissing(packedErr))
}

func unlessMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
