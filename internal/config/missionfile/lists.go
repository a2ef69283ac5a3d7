package missionfile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/examples"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// readScope reads a scope, in which "list:NAME" and "worktrees:." stand for several patterns.
func (r *reader) readScope(list *yamlfile.Node) (scope []string) {
	for _, item := range list.Items() {
		scope = append(scope, yamlfile.Value(item, r.expandPattern, nil)...)
	}
	return scope
}

func (r *reader) expandPattern(text string) ([]string, error) {
	rest, readOnly := strings.CutPrefix(text, "read:")
	var entries []string
	var err error
	if rest == "list:temporary" {
		return r.temporaryPatterns(text[:len(text)-len(rest)])
	} else if name, isList := strings.CutPrefix(rest, "list:"); isList {
		if entries, err = namedList(name); name == "caches" {
			entries = append(entries, r.foldersIn(cacheVariables...)...)
		}
	} else if rest == "worktrees:." {
		entries, err = r.repositoryPatterns()
	} else {
		pattern, err := r.parsePattern(text)
		return []string{pattern}, err
	}
	for i, entry := range entries {
		if readOnly {
			entry = "read:" + strings.TrimPrefix(entry, "read:")
		}
		if entries[i], err = r.parsePattern(entry); err != nil {
			return nil, fmt.Errorf("has %q, which %w", entry, err)
		}
	}
	return entries, err
}

// temporaryPatterns returns the list "temporary", and TMPDIR if it is elsewhere. A folder behind a link, as all are on macOS,
// is there under both names, since the cluster judges a command line's paths as they are written.
func (r *reader) temporaryPatterns(access string) (patterns []string, err error) {
	entries, err := namedList("temporary")
	if err != nil {
		return nil, err
	}
	for _, entry := range append(entries, r.foldersIn("TMPDIR")...) {
		real, err := r.parsePattern(entry)
		if err != nil {
			return nil, fmt.Errorf("has %q, which %w", entry, err)
		}
		for _, pattern := range []string{access + real, access + realpath.Resource(entry)} {
			if !slices.ContainsFunc(patterns, func(known string) bool { return realpath.Within(pattern, strings.TrimSuffix(known, "/**")) }) {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns, nil
}

// cacheVariables move a cache away from the place that the list "caches" has for it.
var cacheVariables = []string{"XDG_CACHE_HOME", "GOCACHE", "GOMODCACHE", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR"}

// foldersIn returns a pattern for each variable that names a folder, unless that holds the home or the mission's folder.
func (r *reader) foldersIn(variables ...string) (patterns []string) {
	home, _ := r.resolvePath("~")
	here, _ := r.resolvePath(".")
	for _, variable := range variables {
		dir := os.Getenv(variable)
		if !filepath.IsAbs(dir) || strings.Contains(dir, "*") {
			continue
		}
		real, _ := realpath.Resolve(dir) // it is then taken to hold everything
		if !realpath.Within(home, real) && !realpath.Within(here, real) {
			patterns = append(patterns, filepath.Join(dir, "**"))
		}
	}
	return patterns
}

// namedList returns one section of examples/lists.txt.
func namedList(name string) ([]string, error) {
	lists, current := map[string][]string{}, ""
	for line := range strings.Lines(examples.Lists) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			current = strings.Trim(line, "[]")
		default:
			lists[current] = append(lists[current], strings.Split(line, ", ")...)
		}
	}
	if lists[name] == nil {
		return nil, errors.New("is not a list; the lists are " + strings.Join(slices.Sorted(maps.Keys(lists)), ", "))
	}
	return lists[name], nil
}

// repositoryPatterns returns what git needs beyond the file's folder, and the repository's other worktrees.
func (r *reader) repositoryPatterns() ([]string, error) {
	dir, err := r.resolvePath(".")
	if err != nil {
		return nil, err
	}
	home, _ := realpath.Resolve(os.Getenv("HOME") + "/") // without a home there is only "/" to leave out
	repository := gitdir.Of(dir)
	if repository == nil || realpath.Within(home, repository.Root) || repository.GitDir != repository.CommonDir && !repository.Linked() {
		return []string{contract.WorktreesOf(dir)}, nil // it may yet become one
	}
	var patterns []string
	if main := repository.Main(); main != "" && !repository.Linked() {
		patterns = append(patterns, contract.WorktreesOf(main))
	}
	if dir != repository.Root {
		patterns = append(patterns, "read:file:"+repository.Root+"/**")
	}
	if !realpath.Within(repository.CommonDir, dir) {
		patterns = append(patterns, "file:"+repository.CommonDir+"/**")
	}
	return patterns, nil
}

// hasOnlyAgentTools reports whether the only tools in a mission's scopes are from the list of those that plan, search or ask.
func hasOnlyAgentTools(m *contract.Mission) bool {
	harmless, _ := namedList("agent-tools") // it is built in
	tools := slices.DeleteFunc(slices.Concat(m.ResourceScope, m.ApprovalScope), func(pattern string) bool {
		return slices.Contains([]string{"file", "worktrees", "cwd"}, schemeOf(pattern))
	})
	return len(tools) > 0 && !slices.ContainsFunc(tools, func(pattern string) bool { return !slices.Contains(harmless, pattern) })
}
