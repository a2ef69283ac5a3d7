// Package gitdir finds a repository's folders from git's own files, without running git.
package gitdir

import (
	"os"
	"path/filepath"
	"strings"
)

const maxPointerBytes = 8 << 10

// A Layout says where git keeps a working tree's files.
type Layout struct {
	Root string
	// GitDir has HEAD and the index, and CommonDir the refs and objects. They differ in a linked worktree.
	GitDir, CommonDir string
}

// Of returns the working tree that a real path is in, or nil.
func Of(path string) *Layout {
	for ; ; path = filepath.Dir(path) {
		if l := At(path); l != nil || path == filepath.Dir(path) {
			return l
		}
	}
}

// At returns nil unless root is the top of a working tree.
func At(root string) *Layout {
	if !exists(filepath.Join(root, ".git")) {
		return nil
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(root, ".git"))
	if err != nil {
		return nil
	}
	if target := follow(root, dir, "gitdir: "); target != "" {
		dir = target
	}
	l := &Layout{Root: root, GitDir: dir, CommonDir: dir}
	if common := follow(dir, filepath.Join(dir, "commondir"), ""); common != "" {
		l.CommonDir = common
	}
	if !exists(filepath.Join(dir, "HEAD")) || !exists(filepath.Join(l.CommonDir, "objects")) ||
		dir != l.CommonDir && filepath.Dir(dir) != filepath.Join(l.CommonDir, "worktrees") {
		return nil
	}
	return l
}

// Main returns the main working tree, or "" if the repository is bare or keeps its files elsewhere.
func (l *Layout) Main() string {
	if filepath.Base(l.CommonDir) != ".git" {
		return ""
	}
	return filepath.Dir(l.CommonDir)
}

// Linked reports whether Root is a linked worktree that the repository has registered. A .git file alone proves nothing.
func (l *Layout) Linked() bool { return l.GitDir != l.CommonDir && registeredRoot(l.GitDir) == l.Root }

// HasWorktrees reports, without listing a folder, whether the repository may have linked worktrees.
func (l *Layout) HasWorktrees() bool { return exists(filepath.Join(l.CommonDir, "worktrees")) }

// Worktrees returns the repository's linked worktrees.
func (l *Layout) Worktrees() (roots []string) {
	entries, _ := os.ReadDir(filepath.Join(l.CommonDir, "worktrees")) // most have none
	for _, entry := range entries {
		dir := filepath.Join(l.CommonDir, "worktrees", entry.Name())
		if root := registeredRoot(dir); root != "" {
			if found := At(root); found != nil && found.GitDir == dir {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// registeredRoot returns the worktree that a folder in .git/worktrees names, or "".
func registeredRoot(gitDir string) string {
	if file := follow(gitDir, filepath.Join(gitDir, "gitdir"), ""); file != "" {
		return filepath.Dir(file)
	}
	return ""
}

// follow returns the real path that a file gives after prefix, relative to the folder from, or "".
func follow(from, file, prefix string) string {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxPointerBytes {
		return ""
	}
	text, err := os.ReadFile(file)
	target, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if err != nil || !ok {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = from + "/" + target
	}
	target, _ = filepath.EvalSymlinks(target)
	return target
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
