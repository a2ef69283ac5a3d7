package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/cain42/cain/internal/util/realpath"
)

// A search finds the files to protect.
type search struct {
	*places
	ctx   context.Context //nolint:containedctx // a search is one call
	rules rules
	// skipped are hidden whole, and so need no search.
	skipped []string

	found map[string]protection
	// linked are the targets of links with an unreadable name, which an earlier command may have chosen.
	linked []string
	// repositories are git's folders, and the files and links named .git.
	repositories []string
	notes        []string
}

// A visit is a folder to list, with the rules at it.
type visit struct {
	path  string
	rules rules
}

// A walk is one breadth-first pass, so that a budget is spent on the shallowest names.
type walk struct {
	queue  []visit
	budget int
	// whole says that nothing may be missed, and git that repositories are wanted.
	whole, git bool
	// literal says that it follows only the rules' own names, and leaves each "**" to a later walk.
	literal bool
	// each, if set, is called for every regular file.
	each func(path string)
}

// inWorkspaces searches all of each workspace.
func (s *search) inWorkspaces(each func(string)) error {
	for _, root := range s.workspaces {
		at := s.rules.at(root)
		if s.main != "" {
			at = at.with(s.rules.at(s.main)...)
		}
		w := &walk{budget: workspaceBudget, whole: true, git: each == nil, each: each}
		s.enter(w, root, at)
		if err := s.run(w); err != nil {
			return fmt.Errorf("search %s for the files that the mission protects: %w", root, err)
		}
	}
	return nil
}

// elsewhere follows the rules' literal paths, and searches the scope's other trees within their budgets.
func (s *search) elsewhere() error {
	literal := &walk{budget: workspaceBudget, literal: true}
	s.enter(literal, "/", s.rules)
	if err := s.run(literal); err != nil {
		return err
	}
	done := map[string]bool{}
	rulesAt := s.rules.atMany()
	for _, t := range s.trees {
		if done[t.path] || s.inWorkspace(t.path) {
			continue
		}
		done[t.path] = true
		// The repositories in a cache or in /tmp are left out, since they could then not be deleted.
		w := &walk{budget: s.budget(t.path)}
		w.git = t.writable && w.budget == namedBudget
		if err := s.within(w, t.path, rulesAt(t.path)); err != nil {
			return err
		}
	}
	return nil
}

var errTooLarge = errors.New("it has too many files; start in a smaller folder")

func (s *search) within(w *walk, path string, at rules) error {
	named := w.budget == namedBudget
	s.enter(w, path, at)
	err := s.run(w)
	if !errors.Is(err, errTooLarge) {
		return err
	}
	if named {
		s.notes = append(s.notes, path+" is too large to search whole, so prohibited files deep in it are not protected")
	}
	return nil
}

// enter protects a real path if the rules at it say so, and queues it if it is a folder in which there is more to find.
func (s *search) enter(w *walk, path string, at rules) {
	info, err := os.Lstat(path)
	if err != nil {
		s.denied(w, path, err)
		return
	}
	p := at.matched()
	if info.IsDir() && p != 0 && !s.coversFolder(path, at) {
		p = 0
	}
	if p != 0 && (info.IsDir() || info.Mode().IsRegular()) {
		s.protect(path, p)
	}
	if info.IsDir() && p != unreadable {
		w.queue = append(w.queue, visit{path, at.above(p)})
	}
}

// coversFolder takes a rule that names a folder to mean what is in it too, except
// for a folder that the command works in, and for a Python environment named .env.
func (s *search) coversFolder(path string, at rules) bool {
	if at.inherited().matched() == at.matched() {
		return true
	}
	_, err := os.Lstat(filepath.Join(path, "pyvenv.cfg"))
	return err != nil && !realpath.Within(s.dir, path)
}

func (s *search) protect(path string, p protection) { s.found[path] = max(s.found[path], p) }

// denied hides a folder that cannot be searched, since its owner could change its mode from inside.
func (s *search) denied(w *walk, path string, err error) {
	for ; errors.Is(err, fs.ErrPermission) && path != "/"; path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil {
			if w.whole || ownedByUser(info) && !realpath.Within(s.dir, path) {
				s.protect(path, unreadable)
			}
			return
		}
	}
}

func (s *search) run(w *walk) error {
	for len(w.queue) > 0 {
		v := w.queue[0]
		w.queue = w.queue[1:]
		if err := s.ctx.Err(); err != nil {
			return err
		}
		if len(v.rules) == 0 && !w.git && w.each == nil || slices.Contains(s.skipped, v.path) ||
			!w.whole && !w.literal && slices.Contains(s.workspaces, v.path) {
			continue
		}
		if err := s.list(w, v); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) list(w *walk, v visit) error {
	if w.budget -= folderCost; w.budget <= 0 {
		return errTooLarge
	}
	entries, err := readFolder(v.path, w.budget)
	w.budget -= len(entries)
	switch {
	case errors.Is(err, fs.ErrPermission):
		s.denied(w, v.path, err)
		for _, r := range v.rules { // it may still be entered
			if name := r.rest[0]; w.literal && !r.recursive() {
				s.enter(w, filepath.Join(v.path, name), v.rules.advanced(name))
			}
		}
	case err != nil && w.whole && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if w.git && isGitFolder(entries) {
		s.repositories = append(s.repositories, v.path)
	}
	var inherited rules
	if !w.literal {
		inherited = v.rules.inherited()
	}
	for _, entry := range entries {
		if err := s.meet(w, v, entry, inherited); err != nil {
			return err
		}
	}
	if w.budget <= 0 {
		return errTooLarge
	}
	return nil
}

func (s *search) meet(w *walk, v visit, entry fs.DirEntry, inherited rules) error {
	advanced, isGit := v.rules.advanced(entry.Name()), w.git && entry.Name() == ".git"
	if len(advanced) == 0 && !isGit && w.each == nil && (w.literal || !entry.IsDir()) {
		return nil // as for nearly every file
	}
	path := filepath.Join(v.path, entry.Name())
	if isGit {
		s.repositories = append(s.repositories, path)
	}
	if w.each != nil && entry.Type().IsRegular() {
		w.each(path)
	}
	if len(advanced) == 0 {
		if entry.IsDir() {
			w.queue = append(w.queue, visit{path, inherited})
		}
		return nil
	}
	if entry.Type() == fs.ModeSymlink {
		// Only the rules that name the link follow it, so a loop of links ends with the pattern.
		if path, inherited = s.follow(path, advanced), nil; path == "" {
			return nil
		}
	}
	s.enter(w, path, inherited.with(advanced...))
	if below := advanced.inherited(); w.literal && len(below) > 0 && below.matched() == 0 && s.shows(path) {
		return s.within(&walk{budget: namedBudget}, path, below)
	}
	return nil
}

// follow returns the real path behind a link that rules name, or "" if there is nothing more to do.
func (s *search) follow(link string, at rules) string {
	target, err := filepath.EvalSymlinks(link)
	if at.matched() != unreadable {
		s.protect(link, readOnly) // or it could be replaced
	}
	switch {
	case err != nil, at.matched() != 0 && realpath.Within(s.dir, target):
		return ""
	case at.matched() == unreadable:
		s.linked = append(s.linked, target)
		return ""
	}
	return target
}

// hideLinked hides the targets of links, but none of kept: a link named .env must not switch off a hook.
func (s *search) hideLinked(kept []string) {
	for _, target := range s.linked {
		if !containsAny(target, kept) {
			s.enter(&walk{}, target, rules{{protection: unreadable}})
		}
	}
}

// hardLinks gives a protected file's other names in the workspaces the same protection. Of a
// hidden folder it takes the first files directly in it, which is where keys are.
func (s *search) hardLinks() error {
	const perFolder = 64
	shared := map[fileID]protection{}
	note := func(path string, p protection) {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && links(info) > 1 {
			shared[idOf(info)] = max(shared[idOf(info)], p)
		}
	}
	for path, p := range s.found {
		if note(path, p); p == unreadable {
			entries, _ := readFolder(path, perFolder) // most are files
			for _, entry := range entries {
				note(filepath.Join(path, entry.Name()), p)
			}
		}
	}
	if len(shared) == 0 {
		return nil
	}
	return s.inWorkspaces(func(path string) {
		if info, err := os.Lstat(path); err == nil && shared[idOf(info)] != 0 {
			s.protect(path, shared[idOf(info)])
		}
	})
}

// readFolder returns at most limit entries, in no order.
func readFolder(path string, limit int) ([]fs.DirEntry, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}
