// Package files decides which files an isolated command cannot read or change, keeps its
// private home, and makes its environment. Package confine does the mounting.
//
// rules.go matches the mission's prohibitions, and search.go applies them to the trees in trees.go.
// git.go finds what git would run, and gitinside.go keeps git usable.
// placeholders.go stands in for missing files, and warnings.go reports what got past.
package files

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/util/realpath"
)

// maxProtected keeps the mounts well below the kernel's default limit of 100,000.
const maxProtected = 10_000

// Config describes one run.
type Config struct {
	Mission *contract.Mission
	// Policy has the scopes and the hidden paths. Plan does not change it.
	Policy *confine.Policy
	// Dir is the real path of the working directory.
	Dir string
	// PrivateHome is the folder to show at $HOME; see DefaultHome. Plan creates it. "" is none.
	PrivateHome string
}

// A Layout is what a run's mounts must be.
type Layout struct {
	Isolation confine.Isolation

	mission      *contract.Mission
	places       places
	hidden       []string
	placeholders placeholders
	before       stamps
	gitSettings  []setting
	notes        []string
}

// Plan searches for the files that the mission protects, and prepares the private home. Close the result.
func Plan(ctx context.Context, c Config) (*Layout, error) {
	l := &Layout{mission: c.Mission, places: newPlaces(c.Dir, c.Policy)}
	l.placeholders.writable = func(path string) bool { return c.Policy.Reaches(path, true) }
	if c.PrivateHome != "" {
		var err error
		if l.Isolation.Home, err = resolveHome(c.PrivateHome, &l.places, c.Policy); err != nil {
			return nil, fmt.Errorf("use %s as the private home: %w", c.PrivateHome, err)
		}
		named := slices.Contains(slices.Concat(c.Policy.Scopes...), realpath.Resource(l.places.home)+"/**")
		l.places.privateHome = !named || !c.Policy.Reaches(l.places.home, true) // confine shows a writable real home as it is
	}
	// By its own path, the private home's settings would be writable.
	own, _ := folders.Home() // without a home folder there is none
	l.hidden = confine.Existing(append([]string{own, filepath.Join(own, "homes"), l.Isolation.Home}, c.Policy.Hidden...)...)

	s := l.newSearch(ctx, c.Mission.ProhibitedOutcomes)
	git, err := s.everywhere()
	if err != nil {
		return nil, err
	}
	l.before, l.notes = stampsOf(s, git), s.notes
	l.Isolation.Unreadable, l.Isolation.ReadOnly = s.mounts()
	if i := slices.IndexFunc(l.Isolation.Unreadable, func(path string) bool { return realpath.Within(c.Dir, path) }); i >= 0 {
		return nil, fmt.Errorf("the working directory is in %s, which the command may not read", l.Isolation.Unreadable[i])
	}
	if n := len(l.Isolation.Unreadable) + len(l.Isolation.ReadOnly); n > maxProtected {
		return nil, fmt.Errorf("%d files need protecting, and the limit is %d; prohibit their folders instead", n, maxProtected)
	}
	if err := l.prepareHome(git); err != nil {
		return nil, fmt.Errorf("prepare the private home %s: %w", l.Isolation.Home, err)
	}
	l.adaptGit(ctx, git, c.Policy.Temp)
	git.placeholders(&l.placeholders, &l.places)
	for _, project := range sorted([]string{c.Dir, l.places.workspaces[0]}) {
		for dir, names := range projectSettings() {
			l.placeholders.settings(filepath.Join(project, dir), names)
		}
	}
	l.Isolation.ReadOnly = sorted(append(l.Isolation.ReadOnly, l.placeholders.paths...))
	if self, err := os.Executable(); err == nil { // the hooks run it
		l.Isolation.Programs = confine.Existing(self)
	}
	return l, nil
}

func (l *Layout) newSearch(ctx context.Context, prohibitions []contract.Prohibition) *search {
	s := &search{places: &l.places, ctx: ctx, rules: fileRules(prohibitions), skipped: l.hidden, found: map[string]protection{}}
	for _, path := range l.hidden {
		s.protect(path, unreadable)
	}
	return s
}

func (l *Layout) prepareHome(git *gitFiles) error {
	if !l.places.privateHome {
		return nil
	}
	notes, err := furnish(l.Isolation.Home, git.global)
	l.notes = append(l.notes, notes...)
	for _, u := range allUserSettings() {
		l.Isolation.ReadOnly = append(l.Isolation.ReadOnly, filepath.Join(l.places.home, u.inHome()))
	}
	return err
}

// projectSettings are the files of a project that can install or switch off a hook, and that may be empty.
func projectSettings() map[string][]string {
	return map[string][]string{
		".claude": {"settings.json", "settings.local.json"}, ".codex": {"config.toml", "hooks.json"},
		".gemini": {"settings.json"}, ".github/copilot": {"settings.json", "settings.local.json"},
	}
}

// ownFiles are read-only under every mission. They need not exist.
func (p *places) ownFiles() (paths []string) {
	projects := slices.Clone(p.workspaces)
	for dir := p.dir; dir != p.workspaces[0]; dir = filepath.Dir(dir) {
		projects = append(projects, dir)
	}
	for _, project := range projects {
		paths = append(paths, filepath.Join(project, folders.MissionFile))
		for _, host := range hook.Hosts {
			paths = append(paths, host.ProjectSettings(project))
		}
		for dir, names := range projectSettings() {
			for _, name := range names {
				paths = append(paths, filepath.Join(project, dir, name))
			}
		}
	}
	for _, u := range allUserSettings() {
		paths = append(paths, u.onHost())
	}
	self, _ := os.Executable() // PATH is searched too
	for _, name := range []string{"cainctl", "cainnode"} {
		onPath, _ := exec.LookPath(name)
		paths = append(paths, self, onPath, filepath.Join(filepath.Dir(self), name))
	}
	return slices.DeleteFunc(sorted(paths), func(path string) bool { return !filepath.IsAbs(path) })
}

// everywhere makes the whole search.
func (s *search) everywhere() (*gitFiles, error) {
	if err := s.elsewhere(); err != nil {
		return nil, err
	}
	git, err := s.here()
	if err != nil {
		return nil, err
	}
	return git, s.hardLinks()
}

// here searches the workspaces, and adds what is protected under every mission.
func (s *search) here() (*gitFiles, error) {
	if err := s.inWorkspaces(nil); err != nil {
		return nil, err
	}
	git := findGitFiles(s.places, s.repositories)
	git.protect(s)
	own := s.ownFiles()
	for _, path := range own {
		s.keep(path, false)
	}
	s.hideLinked(confine.Existing(slices.Concat(own, git.hooks)...))
	return git, nil
}

// keep makes the file at a path read-only, or the folder if that is wanted, and every link on the way to it.
func (s *search) keep(path string, folder bool) {
	const maxLinks = 40
	real, info := "/", os.FileInfo(nil)
	for rest, followed := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(real, name)
		var err error
		if info, err = os.Lstat(next); err != nil || followed > maxLinks {
			return
		}
		if info.Mode().Type() != os.ModeSymlink {
			real = next
			continue
		}
		s.protect(next, readOnly)
		target, _ := os.Readlink(next)
		real, rest, followed = "/", strings.TrimSuffix(relativeTo(real, target)+"/"+rest, "/"), followed+1
	}
	if info != nil && (info.Mode().IsRegular() || folder && info.IsDir() && !realpath.Within(s.dir, real)) {
		s.protect(real, readOnly)
	}
}

// mounts leaves out what a folder above already covers, and what the command could not change anyway.
func (s *search) mounts() (hidden, kept []string) {
	for _, path := range slices.Sorted(maps.Keys(s.found)) {
		p, covered := s.found[path], false
		for dir := path; dir != "/" && !covered; {
			dir = filepath.Dir(dir)
			covered = s.found[dir] >= p
		}
		switch {
		case covered:
		case p == unreadable:
			hidden = append(hidden, path)
		case s.mayChange(path):
			kept = append(kept, path)
		}
	}
	return hidden, kept
}

// Close removes the placeholders. Call it once the command's processes are gone.
func (l *Layout) Close() { l.placeholders.release() }

// IsSecret reports whether a path is hidden, and the run should end if the command may have read it.
func (l *Layout) IsSecret(path string) bool {
	// Other programs' files come and go in the temporary folders, and are no reason to end a run.
	shared := withinAny(path, l.places.temporary) && !l.places.inWorkspace(path) && !slices.Contains(l.hidden, path)
	return slices.Contains(l.Isolation.Unreadable, path) && l.places.shows(path) && !shared
}

// Notes are sentences for the user, before the run, on what could not be protected. They may hold any file name.
func (l *Layout) Notes() []string { return l.notes }

// Outdated reports whether the mounts allow something that a new version of the mission does not.
// It searches again if there is a new prohibition on files.
func (l *Layout) Outdated(next *contract.Mission) bool {
	scope, err := contract.ParseScope(next.ResourceScope)
	if err != nil {
		return true
	}
	for _, text := range l.mission.ResourceScope {
		scheme, _, _ := strings.Cut(strings.TrimPrefix(text, "read:"), ":")
		inWorktree := l.places.main != "" && l.places.main != l.places.workspaces[0]
		// The caller may have extended the old scope to the worktree, which no signed version names.
		counterpart := strings.Replace(text, "file:"+l.places.workspaces[0], "file:"+l.places.main, 1)
		if (scheme == "file" || scheme == "worktrees" && inWorktree) && !covers(scope, text) && (!inWorktree || !covers(scope, counterpart)) {
			return true
		}
	}
	added := slices.DeleteFunc(slices.Clone(next.ProhibitedOutcomes), func(p contract.Prohibition) bool {
		return slices.ContainsFunc(l.mission.ProhibitedOutcomes, func(old contract.Prohibition) bool { return old.ID == p.ID })
	})
	s := l.newSearch(context.Background(), added)
	if len(s.rules) == 0 {
		return false
	}
	if s.elsewhere() != nil || s.inWorkspaces(nil) != nil {
		return true
	}
	s.hideLinked(nil)
	hidden, kept := s.mounts()
	return slices.ContainsFunc(hidden, func(path string) bool { return s.shows(path) && !withinAny(path, l.Isolation.Unreadable) }) ||
		slices.ContainsFunc(kept, func(path string) bool {
			return !withinAny(path, l.Isolation.Unreadable) && !withinAny(path, l.Isolation.ReadOnly)
		})
}

func covers(scope contract.Scope, text string) bool {
	pattern, err := contract.ParsePattern(text)
	return err == nil && scope.Covers(pattern)
}
