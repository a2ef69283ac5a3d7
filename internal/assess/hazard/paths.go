package hazard

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/cain42/cain/internal/assess/argv"
)

// A pathList is a list of paths.txt. Patterns are found by their first segment, unless that has a "*".
type pathList struct {
	byFirst map[string][]pathPattern
	names   []string
}

type pathPattern struct {
	segments       []string
	anchored, tree bool
}

var pathLists = sync.OnceValue(func() map[string]func() pathList {
	lists := map[string]func() pathList{}
	for name, patterns := range entries(pathsText) {
		lists[name] = sync.OnceValue(func() pathList { return parsePathList(patterns) })
	}
	return lists
})

func parsePathList(patterns string) pathList {
	list := pathList{byFirst: map[string][]pathPattern{}}
	for text := range strings.FieldsSeq(strings.ToLower(patterns)) {
		p := pathPattern{strings.Split(strings.Trim(text, "/"), "/"), text[0] == '/', strings.HasSuffix(text, "/")}
		if strings.Contains(p.segments[0], "*") {
			list.names = append(list.names, text)
		} else {
			list.byFirst[p.segments[0]] = append(list.byFirst[p.segments[0]], p)
		}
	}
	return list
}

// pathIn reports whether a list of paths.txt has the path. Case is ignored, as some file systems do.
func pathIn(name, full string) bool {
	list := mustHave(pathLists(), name)()
	segments := strings.Split(strings.ToLower(strings.TrimPrefix(full, "/")), "/")
	for i, segment := range segments {
		for _, p := range list.byFirst[segment] {
			rest := segments[i:]
			if (i == 0 || !p.anchored) && (len(rest) == len(p.segments) || p.tree && len(rest) > len(p.segments)) &&
				slices.EqualFunc(p.segments, rest[:len(p.segments)], glob) {
				return true
			}
		}
	}
	return slices.ContainsFunc(list.names, func(pattern string) bool { return glob(pattern, segments[len(segments)-1]) })
}

func isSecret(full string) bool {
	bare := strings.ReplaceAll(full, argv.Wildcard, "") // .env* includes .env
	return (pathIn("secret", full) || bare != full && pathIn("secret", bare)) && !pathIn("not-secret", full)
}

// within reports whether full is dir or below it.
func within(full, dir string) bool {
	return dir != "" && (full == dir || strings.HasPrefix(full, strings.TrimSuffix(dir, "/")+"/"))
}

// covers reports whether a path, which may have wildcards, is dir or a folder above it.
func covers(full, dir string) bool {
	if dir == "" || full == "/" {
		return dir != ""
	}
	pattern, segments := strings.Split(strings.ReplaceAll(full, argv.Wildcard, "*"), "/"), strings.Split(dir, "/")
	return len(pattern) <= len(segments) && slices.EqualFunc(pattern, segments[:len(pattern)], glob)
}

// eachPath resolves a name in each folder. A path whose start is not known begins with argv.Unknown.
func (r *Reader) eachPath(dirs []string, name string, visit func(full string)) {
	if !r.afford((pathCost + len(name)) * max(1, len(dirs))) {
		return
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = r.home() + name[1:]
	}
	if strings.HasPrefix(name, "/") || strings.HasPrefix(name, argv.Unknown) {
		visit(clean(name))
		return
	}
	if len(dirs) == 0 || r.elsewhere {
		dirs = []string{argv.Unknown}
	}
	for _, dir := range dirs {
		visit(clean(dir + "/" + name))
	}
}

// clean is path.Clean, but ".." does not cancel a part that is not known.
func clean(full string) string {
	if i := strings.LastIndex(full, argv.Unknown); i >= 0 {
		if before, after, ok := strings.Cut(full[i:], "/"); ok {
			return full[:i] + before + strings.TrimSuffix(path.Clean("/"+after), "/")
		}
		return full
	}
	return path.Clean(full)
}

func (r *Reader) home() string {
	if r.Paths.Home == "" {
		return "/home/~"
	}
	return r.Paths.Home
}

// A region is where a path lies.
type region int

const (
	unresolved region = iota
	workspace
	temporary
	outside
)

func (r *Reader) region(full string) region {
	p := r.Paths
	switch {
	case r.elsewhere && (pathIn("temporary", full) || pathIn("caches", full)):
		return temporary
	case r.elsewhere:
		return outside
	case strings.HasPrefix(full, argv.Unknown):
		return unresolved
	case within(full, p.Root):
		return workspace
	case covers(full, p.Root) || covers(full, p.Home):
		return outside
	// A home may itself lie in a temporary folder.
	case within(full, p.Home) && p.Home != "/" && (!within(p.TmpDir, p.Home) || !within(full, p.TmpDir)):
		if pathIn("caches", full[len(p.Home):]) {
			return temporary
		}
	case within(full, p.TmpDir) || pathIn("temporary", full) || pathIn("caches", full):
		return temporary
	}
	return outside
}
