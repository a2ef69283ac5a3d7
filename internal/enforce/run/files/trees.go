package files

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// How far a tree is searched, in names. Opening a folder costs about as much as folderCost of them.
const (
	folderCost      = 20
	workspaceBudget = 20_000_000
	namedBudget     = 200_000
	temporaryBudget = 10_000
	toolBudget      = 500
)

// A tree is a file or folder that the scope opens, or the folder above a pattern's first wildcard.
type tree struct {
	path     string
	writable bool
}

// places are the parts of the file system that a run has to do with.
type places struct {
	dir, home string
	// privateHome says that another folder is shown at home.
	privateHome bool
	// workspaces are the repository that dir is in, or else dir, and those of its other worktrees that the scope reaches.
	workspaces []string
	// main is the repository's main working tree, whose prohibitions hold in the others too, or "".
	main      string
	trees     []tree
	temporary []string
}

// workspaceOf returns the top of the working tree that a real path is in, or else the path.
func workspaceOf(dir string) string {
	if repository := gitdir.Of(dir); repository != nil {
		return repository.Root
	}
	return dir
}

func newPlaces(dir string, policy *confine.Policy) places {
	p := places{dir: dir, workspaces: []string{workspaceOf(dir)}, temporary: confine.Existing("/tmp", "/var/tmp", "/dev/shm", os.TempDir())}
	if home, err := os.UserHomeDir(); err == nil {
		p.home, _ = realpath.Resolve(home)
	}
	// Every command can read these.
	p.trees = []tree{{path: "/etc"}, {path: "/opt"}, {path: "/usr"}}
	for _, folder := range policy.Folders {
		p.trees = append(p.trees, tree{folder, true})
	}
	if len(policy.Scopes) > 0 {
		for _, pattern := range policy.Scopes[0] { // the others only narrow it
			pattern, onlyRead := strings.CutPrefix(pattern, "read:")
			if path, isFile := strings.CutPrefix(pattern, "file:"); isFile {
				if fixed, _, wild := strings.Cut(path, "*"); wild {
					path = filepath.Dir(fixed)
				}
				p.trees = append(p.trees, tree{path, !onlyRead})
			}
		}
	}
	if repository := gitdir.Of(dir); repository != nil {
		p.main = repository.Main()
		for _, other := range append(repository.Worktrees(), p.main) {
			if other != "" && other != repository.Root && p.shows(other) {
				p.workspaces = append(p.workspaces, other)
			}
		}
	}
	return p
}

// shows reports whether the command could read the host's file at path, or one below it.
func (p *places) shows(path string) bool { return p.has(path, false) }

// mayChange reports whether it could change one.
func (p *places) mayChange(path string) bool { return p.has(path, true) }

func (p *places) has(path string, write bool) bool {
	// Such a path names the private home's file, unless the scope has a part of the real home for it.
	private := p.privateHome && strings.HasPrefix(path, p.home+"/.")
	return slices.ContainsFunc(p.trees, func(t tree) bool {
		return (t.writable || !write) && (realpath.Within(path, t.path) || realpath.Within(t.path, path)) && (!private || realpath.Within(t.path, p.home))
	})
}

func (p *places) inWorkspace(path string) bool { return withinAny(path, p.workspaces) }

// budget gives least to the folders of toolchains and caches, which are vast and hold published files.
func (p *places) budget(path string) int {
	inHome, _ := strings.CutPrefix(path, p.home+"/")
	top, _, _ := strings.Cut(inHome, "/")
	switch {
	case slices.Contains(p.temporary, path):
		return temporaryBudget
	case strings.HasPrefix(top, "."), slices.Contains([]string{"go", "sdk", "Android", "miniconda3", "miniforge3", "anaconda3"}, top),
		slices.Contains([]string{"/etc", "/opt", "/usr", "/nix/store", "/home/linuxbrew"}, path):
		return toolBudget
	}
	return namedBudget
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return realpath.Within(path, folder) })
}

func containsAny(folder string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return realpath.Within(path, folder) })
}
