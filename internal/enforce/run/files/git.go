package files

import (
	"cmp"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// gitFiles are the paths from which the user's own git would take something to run. They need not exist.
type gitFiles struct {
	home, xdg string
	// folders are git's own. The others are as git would name them, so they may lead through links.
	folders, configs, hooks, pointers []string
	// worktreeConfigs says that some repository reads config.worktree.
	worktreeConfigs bool

	global []setting
	parsed map[string][]setting
}

// isGitFolder applies git's own test, by which a bare repository is found under any name.
func isGitFolder(entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// findGitFiles starts from the user's configuration, and from what a search took for repositories.
func findGitFiles(p *places, repositories []string) *gitFiles {
	g := &gitFiles{home: p.home, xdg: cmp.Or(os.Getenv("XDG_CONFIG_HOME"), p.home+"/.config"), parsed: map[string][]setting{}}
	for _, file := range []string{"/etc/gitconfig", os.Getenv("GIT_CONFIG_SYSTEM"), g.xdg + "/git/config", p.home + "/.gitconfig", os.Getenv("GIT_CONFIG_GLOBAL")} {
		if filepath.IsAbs(file) {
			g.global = append(g.global, g.config(file, 0)...)
		}
	}
	for _, path := range repositories {
		if filepath.Base(path) != ".git" {
			g.addFolder(path, path)
			continue
		}
		g.pointers = append(g.pointers, path)
		g.addFolder(cmp.Or(pointee(path, "gitdir: "), path), filepath.Dir(path))
	}
	// A linked worktree's repository may lie where no search went.
	if repository := gitdir.Of(p.dir); repository != nil {
		g.addFolder(repository.CommonDir, cmp.Or(repository.Main(), repository.CommonDir))
	}
	return g
}

// pointee returns the path that a file such as commondir gives, or "".
func pointee(file, prefix string) string {
	text, err := readSmall(file)
	target, found := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if err != nil || !found || target == "" {
		return ""
	}
	return relativeTo(filepath.Dir(file), target)
}

// relativeTo does not clean the result, since ".." after a link is the target's parent.
func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// addFolder adds a git folder whose hooks run in the folder top.
func (g *gitFiles) addFolder(named, top string) {
	dir, err := realpath.Resolve(named)
	if err != nil {
		return
	}
	common := cmp.Or(pointee(dir+"/commondir", ""), dir)
	g.folders = append(g.folders, dir)
	g.pointers = append(g.pointers, named, common, dir+"/commondir", dir+"/gitdir")
	g.hooks = append(g.hooks, common+"/hooks")
	for _, s := range slices.Concat(g.global, g.config(common+"/config", 0), g.config(dir+"/config.worktree", 0)) {
		switch s.name() {
		case "extensions.worktreeconfig":
			g.worktreeConfigs = true
		case "core.hookspath":
			hooks := relativeTo(top, g.expand(s.value))
			if g.hooks = append(g.hooks, hooks); strings.HasSuffix(hooks, "/.husky/_") { // these run the files beside their folder
				g.hooks = append(g.hooks, strings.TrimSuffix(hooks, "/_"))
			}
		case "core.fsmonitor":
			if program, _, _ := strings.Cut(s.value, " "); strings.Contains(program, "/") {
				g.pointers = append(g.pointers, relativeTo(top, g.expand(program)))
			}
		}
	}
}

// config returns a file's settings with those of all that it may include, under any condition.
func (g *gitFiles) config(file string, depth int) (all []setting) {
	if settings, seen := g.parsed[file]; seen || depth > maxIncludeDepth || depth > 0 && len(g.parsed) > maxProtected {
		return settings
	}
	g.configs, g.parsed[file] = append(g.configs, file), nil
	text, err := readSmall(file)
	if err != nil && !os.IsNotExist(err) {
		all = append(all, setting{key: "unreadable", value: err.Error()}) // so that it does not pass for routine
	}
	for _, s := range parseGitConfig(string(text)) {
		if all = append(all, s); s.name() == "include.path" || s.name() == "includeif.path" {
			dir, _ := filepath.Split(file)
			all = append(all, g.config(relativeTo(dir, g.expand(s.value)), depth+1)...)
		}
	}
	all = all[:min(len(all), 1<<16)] // files that include each other many times would multiply
	g.parsed[file] = all
	return all
}

func (g *gitFiles) expand(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if name, inHome := strings.CutPrefix(first, "~"); inHome && name == "" {
		return g.home + "/" + rest
	} else if inHome {
		if u, err := user.Lookup(name); err == nil {
			return u.HomeDir + "/" + rest
		}
	}
	return path
}

// scripts lists the hooks, each of which may be a link to a file elsewhere.
func (g *gitFiles) scripts() (paths []string) {
	for _, dir := range sorted(g.hooks) {
		entries, _ := readFolder(dir+"/.", maxProtected) // a missing folder has none
		for _, entry := range entries {
			if !strings.Contains(entry.Name(), ".") && !entry.IsDir() { // no hook's name has a dot, and the samples' do
				paths = append(paths, dir+"/"+entry.Name())
			}
		}
	}
	return paths
}

// protect makes the files read-only. A folder that git is merely pointed at stays writable.
func (g *gitFiles) protect(s *search) {
	for _, path := range sorted(slices.Concat(g.configs, g.scripts(), g.pointers)) {
		s.keep(path, false)
	}
	for _, path := range sorted(g.hooks) {
		s.keep(path, true)
	}
}

// placeholders fills the places where git would look and nothing is.
func (g *gitFiles) placeholders(h *placeholders, p *places) {
	var own []string
	for _, dir := range sorted(g.folders) {
		// A bare repository in a working tree may be tracked, so a new file in it would show.
		if strings.Contains(dir+"/", "/.git/") && (p.inWorkspace(dir) || p.main != "" && realpath.Within(dir, p.main)) {
			own = append(own, dir)
			h.file(dir+"/commondir", "./\n") // libgit2 takes only a path with a slash as relative
		}
	}
	for _, file := range sorted(g.configs) {
		if real, err := realpath.Resolve(file); err == nil && withinAny(real, own) && (g.worktreeConfigs || filepath.Base(real) != "config.worktree") {
			h.file(real, "")
		}
	}
	for _, dir := range sorted(g.hooks) {
		if real, err := realpath.Resolve(dir); err == nil && (p.inWorkspace(real) || withinAny(real, own)) {
			h.folder(real)
		}
	}
}

func sorted(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }
