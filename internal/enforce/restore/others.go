package restore

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// This file keeps an undo from harming the work in other worktrees and in nested repositories.

var bareSetting = regexp.MustCompile(`(?im)^\s*bare\s*=\s*true`)

// checkedOutElsewhere returns the entry paths of the branches that other worktrees are on, and of their
// reflogs. Git does not let this worktree move them, so whoever works there has. It accepts nil.
func (r *Repository) checkedOutElsewhere() map[string]bool {
	if r == nil {
		return nil
	}
	linked, _ := names(filepath.Join(r.CommonDir, "worktrees"))
	var gitDirs []string
	for _, name := range linked {
		gitDirs = append(gitDirs, filepath.Join(r.CommonDir, "worktrees", name))
	}
	if config, _ := readRegular(filepath.Join(r.CommonDir, "config")); !bareSetting.Match(config) {
		gitDirs = append(gitDirs, r.CommonDir)
	}
	paths := map[string]bool{}
	for _, dir := range gitDirs {
		head, _ := readRegular(filepath.Join(dir, "HEAD"))
		if branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: "); ok && dir != r.GitDir {
			paths[gitPrefix+branch], paths[gitPrefix+"logs/"+branch] = true, true
		}
	}
	return paths
}

// nestedGit returns the .git folder that a path is in, if that is saved as ordinary files, or else "".
func (w *Workspace) nestedGit(path string) string {
	at := strings.Index("/"+path, "/"+gitPrefix)
	if at < 0 || at == 0 && w.Repository != nil {
		return ""
	}
	return path[:at+len(gitPrefix)]
}

// spareNested leaves out the changes that could break a nested repository, whose files make sense only together.
// Used has the .git folders that were changed again since.
func (u *Undo) spareNested(t *tree, changes []change, used map[string]bool) []change {
	removed, goes := map[string]bool{}, map[string]bool{}
	for _, c := range slices.Backward(changes) {
		dir, path := t.nestedGit(c.path()), c.path()
		if dir == "" || c.After != nil {
			continue
		}
		removed[path] = !c.Before.Mode.IsDir() || t.emptyWithout(path, removed)
		if path == dir {
			goes[dir], used[dir] = true, used[dir] || !removed[path]
		}
	}
	named := map[string]bool{}
	return slices.DeleteFunc(changes, func(c change) bool {
		dir := t.nestedGit(c.path())
		if used[dir] && !named[dir] {
			named[dir] = true
			u.skip(dir, usedSince)
		}
		// A later commit may need an object that the action added.
		return used[dir] || dir != "" && !goes[dir] && c.After == nil && strings.Contains(c.path()[len(dir)-1:], "/objects/")
	})
}
