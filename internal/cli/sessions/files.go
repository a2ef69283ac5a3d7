package sessions

import (
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/restore"
)

const (
	// clockSkew is how far this machine's clock may be from the cluster's, for a restore point to be found.
	clockSkew = 10 * time.Minute
	// maxCallFiles and maxFiles bound what is taken from the restore points, for one call and in all.
	maxCallFiles, maxFiles = 1000, 100_000
)

// addFiles gives each call its changed files: from the restore points if they are here, and else from the journal.
func addFiles(sessions []*Session, store string, since int64) error {
	if store != "" {
		if err := addRecorded(sessions, store, time.UnixMilli(since).Add(-clockSkew)); err != nil {
			return err
		}
	}
	for _, s := range sessions {
		changed := map[string]bool{}
		for _, c := range s.calls {
			if !c.recorded {
				c.addReported()
			}
			for _, f := range c.Files {
				if f.Path = s.relative(f.absolute); gitPart(f.absolute) != gitRef {
					changed[f.absolute] = true
				}
			}
			for i, what := range c.What {
				if name, ok := strings.CutPrefix(what, "file:/"); ok {
					c.What[i] = s.relative("/" + name)
				}
			}
			s.FilesCut = s.FilesCut || c.FilesCut
		}
		s.FilesChanged = len(changed)
	}
	return nil
}

func addRecorded(sessions []*Session, store string, since time.Time) error {
	type place struct {
		call *Call
		*action
	}
	places, room := map[string]place{}, maxFiles
	for _, s := range sessions {
		for _, c := range s.calls {
			for _, a := range c.actions {
				places[a.authorization] = place{c, a}
			}
		}
	}
	for saved, err := range restore.Recorded(store, since) {
		if err != nil {
			return err
		}
		// The store is shared by all clusters, whose ids overlap.
		p, ok := places[saved.ID]
		if !ok || !strings.HasPrefix(saved.Session, p.session) || (saved.Session == "") != (p.session == "") ||
			p.hasStakes && p.point != saved.Point() || saved.Began.Sub(time.UnixMilli(p.at)).Abs() > clockSkew {
			continue
		}
		delete(places, saved.ID)
		c := p.call
		c.Undo, c.Undone, c.savedAs = "cainctl undo "+app.ShellWord(saved.ID), saved.Undone, saved.Session
		c.recorded, c.Unfinished = saved.Changes > 0, !saved.Finished
		c.session.Folder = cmp.Or(c.session.Folder, saved.Workspace)
		for change := range saved.Files() {
			if IsGitInternal(change.Path) {
				continue
			}
			if c.FilesCut = len(c.Files) == maxCallFiles || room == 0; c.FilesCut {
				break
			}
			f := &File{Change: KindOfChange(change), absolute: change.Path, before: change.Before, after: change.After}
			c.Files, room = append(c.Files, f), room-1
		}
	}
	return nil
}

// KindOfChange returns "added", "modified" or "deleted".
func KindOfChange(change restore.FileChange) string {
	switch {
	case change.Before == nil:
		return "added"
	case change.After == nil:
		return "deleted"
	}
	return "modified"
}

func (c *Call) addReported() {
	listed, mayHavePoint := map[string]bool{}, false
	for _, a := range c.actions {
		for _, name := range a.changed() {
			if !listed[name] && !IsGitInternal(name) {
				c.Files, listed[name] = append(c.Files, &File{Change: "changed", absolute: name}), true
			}
		}
		c.FilesCut = c.FilesCut || a.report != nil && a.report.seen != nil && a.report.seen.Truncated
		mayHavePoint = mayHavePoint || a.point != "" || !a.hasStakes
	}
	switch {
	case len(c.Files) == 0 || c.Unfinished:
	case !mayHavePoint:
		c.NoRestorePoint = "no restore point was saved"
	case time.Since(time.UnixMilli(c.At)) > restore.DefaultLimits.Age:
		c.NoRestorePoint = "the restore point has expired"
	default:
		c.NoRestorePoint = "the restore point is on another machine, or was removed"
	}
}

func (s *Session) relative(name string) string {
	if rest, ok := strings.CutPrefix(name, s.Folder+"/"); ok && s.Folder != "" {
		return rest
	}
	return name
}

type part int

const (
	ordinary part = iota
	gitRef
	gitInternal
)

// IsGitInternal reports whether an absolute path is one that lists of changes leave out.
func IsGitInternal(name string) bool { return gitPart(name) == gitInternal }

// gitPart tells git's index and objects, which every commit changes, from what a person would want to see.
// A repository's settings and hooks are ordinary files.
func gitPart(name string) part {
	_, rest, inGit := strings.Cut(name, "/.git/")
	switch {
	case !inGit, path.Base(rest) == "config", path.Base(path.Dir(rest)) == "hooks" && path.Ext(rest) != ".sample":
		return ordinary
	case strings.HasPrefix(rest, "refs/"), rest == "HEAD":
		return gitRef
	}
	return gitInternal
}
