package stakes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// ForFile returns the place of an action on the file at a real path: its worktree, if it is in a linked one.
func (p Place) ForFile(path string) Place {
	p.Paths.Worktree, p.Paths.Main = "", ""
	if p.noteWorktree(gitdir.Of(path)) {
		p.Dir, p.Paths.Root = p.Paths.Worktree, p.Paths.Worktree
	}
	return p
}

// ForLine returns the place of a command line that may change files, with the one linked worktree that
// it uses or creates. That worktree is the workspace, if every command of the line works in it.
func (p Place) ForLine(line string) Place {
	p.assumeTmpDir(line)
	trace := assess.TraceLine(p.Request(line))
	if p.Paths.Worktree != "" && !realpath.Within(p.Paths.Worktree, p.Paths.Main) {
		return p // its working directory needs this one
	}
	var named []string
	for _, call := range trace.Calls {
		named = append(named, call.Dirs...)
	}
	for _, path := range assess.PathsOf(p.Request(line)) {
		if path.Access == forecast.AccessRead {
			continue
		}
		name, _, _ := strings.Cut(path.Glob, "*")
		if named = append(named, name); path.Tree && addsWorktree(trace.Calls, path) && p.noteNewWorktree(name) {
			return p
		}
	}
	slices.Sort(named)
	for _, name := range slices.Compact(named) {
		real, err := realpath.Resolve(name)
		if err != nil || !filepath.IsAbs(name) || real == p.Dir {
			continue
		}
		if r := gitdir.Of(real); r != nil && r.Root != p.Paths.Root && p.noteWorktree(r) {
			if !slices.ContainsFunc(trace.Calls, p.worksElsewhere) {
				p.Paths.Root = r.Root
			}
			break
		}
	}
	return p
}

// ForReads returns the place with a linked worktree that a line reads in, unless it has one already.
// The rules for the main working tree then apply to those reads.
func (p Place) ForReads(line string) Place {
	own := gitdir.Of(p.Dir)
	if p.Paths.Worktree != "" || own == nil || !own.HasWorktrees() {
		return p
	}
	for _, path := range assess.PathsOf(p.Request(line)) {
		name, _, _ := strings.Cut(path.Glob, "*")
		real, err := realpath.Resolve(name)
		if err != nil || !filepath.IsAbs(name) {
			continue
		}
		if r := gitdir.Of(real); r != nil && r.CommonDir == own.CommonDir && p.noteWorktree(r) {
			break
		}
	}
	return p
}

func addsWorktree(calls []argv.Call, path assess.Path) bool {
	return slices.ContainsFunc(calls, func(c argv.Call) bool {
		at := slices.Index(c.Args, "worktree")
		return c.Start == path.Start && c.Program == "git" && at >= 0 && at+1 < len(c.Args) && c.Args[at+1] == "add"
	})
}

// worksElsewhere reports whether a call neither runs in the worktree nor names something in it.
func (p Place) worksElsewhere(c argv.Call) bool {
	inside := func(name string) bool {
		real, err := realpath.Resolve(joinName(p.Dir, name))
		return err == nil && realpath.Within(real, p.Paths.Worktree)
	}
	switch {
	case c.Program == "git" && slices.Contains(c.Args, "worktree"):
		return true // removing a worktree is measured from outside it
	case oneOf(c.Program, "cd echo head tail grep sort wc true"):
		return false
	}
	return !slices.ContainsFunc(c.Dirs, inside) && !slices.ContainsFunc(c.Args, inside)
}

// noteWorktree names r's root as the worktree, if it is a linked one. It accepts nil.
func (p *Place) noteWorktree(r *gitdir.Layout) bool {
	return r != nil && r.Linked() && (p.view == nil || p.view.ownsRepository(r)) && p.setWorktree(r.Root, r.Main())
}

// noteNewWorktree names a folder that "git worktree add" will create near the repository or among other worktrees.
func (p *Place) noteNewWorktree(name string) bool {
	dir, err := realpath.Resolve(name)
	r := gitdir.Of(p.Dir)
	if _, absent := os.Lstat(dir); err != nil || r == nil || !os.IsNotExist(absent) {
		return false
	}
	parent := filepath.Dir(dir)
	if around := gitdir.Of(parent); around != nil && around.CommonDir != r.CommonDir {
		return false
	}
	near := parent == filepath.Dir(r.Main()) || slices.ContainsFunc(strings.Split(parent, "/"), holdsWorktrees)
	return near && p.setWorktree(dir, r.Main())
}

func holdsWorktrees(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, "s"), "worktree")
}

// setWorktree refuses the folders that mean something else, whatever git's files say: those that hold the
// home or the repository, the home's own folders, and its hidden ones.
func (p *Place) setWorktree(dir, main string) bool {
	home, err := realpath.Resolve(p.Paths.Home + "/")
	if err != nil || pathValue(dir) == "" || pathValue(main) == "" ||
		realpath.Within(main, dir) || realpath.Within(home, dir) || realpath.Within(p.Paths.Home, dir) {
		return false
	}
	if rest, inHome := strings.CutPrefix(dir, home+"/"); inHome && !realpath.Within(dir, main) {
		segments := strings.Split(rest, "/")
		switch parents := segments[:len(segments)-1]; {
		case len(parents) == 0 && (rest[0] == '.' || !strings.HasPrefix(rest, filepath.Base(main))):
			return false
		case rest[0] == '.' && !slices.ContainsFunc(parents[:min(len(parents), 2)], holdsWorktrees):
			return false
		}
	}
	p.Paths.Worktree, p.Paths.Main = dir, main
	return true
}

// assumeTmpDir takes an unset TMPDIR for /tmp, since a host may set it for its shell alone. If it
// is unset there too, "$TMPDIR/x" is "/x", so this holds only while no such file exists.
func (p *Place) assumeTmpDir(line string) {
	if p.view != nil || os.Getenv("TMPDIR") != "" || !strings.Contains(line, "TMPDIR") || strings.Contains(line, "..") {
		return
	}
	p.Paths.TmpDir = "/tmp"
	for _, path := range assess.PathsOf(p.Request(line)) {
		rest, inTemp := strings.CutPrefix(path.Glob, "/tmp")
		top, _, _ := strings.Cut(strings.TrimLeft(rest, "/"), "/")
		if _, err := os.Lstat("/" + top); inTemp && (!os.IsNotExist(err) || strings.Contains(top, "*") || rest[0] != '/') {
			p.Paths.TmpDir = ""
		}
	}
}
