package confine

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/realpath"
)

// An allowedPath is a file or folder that a scope allows.
type allowedPath struct {
	path string
	// tree says that everything below it is allowed too.
	tree, write bool
}

// filePatterns returns a scope's file patterns, with their "*" still in them.
func filePatterns(scope []string) (patterns []allowedPath) {
	for _, text := range scope {
		text, readOnly := strings.CutPrefix(text, "read:")
		if name, isFile := strings.CutPrefix(text, "file:"); isFile {
			name, tree := strings.CutSuffix(name, "/**")
			patterns = append(patterns, allowedPath{path.Clean("/" + name), tree, !readOnly})
		}
	}
	return patterns
}

// allowedPaths returns what a scope's patterns match now. Landlock has no wildcards,
// and allowing the enclosing folder would allow more than the scope does.
func allowedPaths(scope []string) (found []allowedPath) {
	for _, p := range filePatterns(scope) {
		for _, name := range matches(p.path) {
			found = append(found, allowedPath{name, p.tree, p.write})
		}
	}
	return found
}

func matches(glob string) []string {
	if !strings.Contains(glob, "*") {
		return []string{glob}
	}
	pattern, err := contract.ParsePattern(realpath.Resource(glob))
	if err != nil {
		return nil
	}
	var names []string
	for _, dir := range matches(path.Dir(glob)) {
		for _, name := range children(dir) {
			if r, err := contract.ParseResource(realpath.Resource(name)); err == nil && pattern.Allows(r, false) {
				names = append(names, name)
			}
		}
	}
	return names
}

// children lists a folder. What cannot be listed is simply not allowed.
func children(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, path.Join(dir, entry.Name()))
	}
	return names
}

// MissingFolders lists the folders that every scope lets a command write in but that do
// not exist, so that no Landlock rule can refer to them.
func (p *Policy) MissingFolders() (missing []string) {
	allows := p.judge()
	for _, pattern := range filePatterns(slices.Concat(p.Scopes...)) {
		if _, err := os.Lstat(pattern.path); !os.IsNotExist(err) || !pattern.tree || strings.Contains(pattern.path, "*") {
			continue
		}
		real, err := realpath.Resolve(pattern.path)
		if err == nil && real == pattern.path && allows(real, true) {
			missing = append(missing, real)
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

func (p *Policy) allows(name string, write bool) bool { return p.judge()(name, write) }

// judge returns allows for many names: parsing the scopes costs more than asking them.
func (p *Policy) judge() func(name string, write bool) bool {
	scopes := make([]contract.Scope, len(p.Scopes))
	for i, patterns := range p.Scopes {
		if scope, err := contract.ParseScope(patterns); err == nil { // an empty scope allows nothing
			scopes[i] = scope
		}
	}
	return func(name string, write bool) bool {
		r, err := contract.ParseResource(realpath.Resource(name))
		return err == nil && !p.hides(name) && !slices.ContainsFunc(scopes, func(scope contract.Scope) bool { return !scope.Allows(r, write) })
	}
}

func (p *Policy) hides(name string) bool {
	return slices.ContainsFunc(p.Hidden, func(hidden string) bool { return realpath.Within(name, hidden) })
}

// containsAny reports whether one of names is dir or lies below it.
func containsAny(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return realpath.Within(name, dir) })
}

// Frozen reports whether the scope allows changing dir, but no entry can be made
// or removed there because a hidden path lies below it.
func (p *Policy) Frozen(dir string) bool {
	return p.Isolation == nil && containsAny(dir, p.Hidden) && p.allows(dir, true)
}

// Existing returns the resolved paths of those of names that exist.
func Existing(names ...string) (resolved []string) {
	for _, name := range names {
		if _, err := os.Stat(name); err != nil {
			continue
		}
		if real, err := realpath.Resolve(name); err == nil {
			resolved = append(resolved, real)
		}
	}
	slices.Sort(resolved)
	return slices.Compact(resolved)
}
