package assess

import (
	"strings"

	"github.com/cain42/cain/forecast"
)

// A Path is a file as a command line spells it, for whoever can see the disk
// and so tell where links lead.
type Path struct {
	// Glob is absolute and keeps its "..". A "*" is any text within a segment.
	Glob   string
	Access forecast.Access
	// Tree says that all below it is meant too; Ending is as in forecast.Target.
	Tree   bool
	Ending string
}

// Paths lists the files that a command line names, as far as they are known
// before it runs. resource is its working directory, as for Action.
func Paths(resource, line string) (paths []Path) {
	// The leader meets the same fault, and then judges the line opaque.
	defer func() { _ = recover() }()
	seen := map[Path]bool{}
	w := newWalker(line)
	w.recorder.onPath = func(p Path) {
		if !seen[p] {
			seen[p] = true
			paths = append(paths, p)
		}
	}
	w.walk(resource)
	return paths
}

// spell passes on a name that join could resolve in dir.
func (r *recorder) spell(dir, name string, t forecast.Target, recursive bool) {
	if r.onPath == nil || join(dir, name) == computed {
		return
	}
	if !strings.HasPrefix(name, "/") {
		name = dir + "/" + name
	}
	name, _, deep := strings.Cut(strings.Replace(name, wildcard+wildcard, below, 1), below)
	r.onPath(Path{strings.ReplaceAll(name, wildcard, "*"), t.Access, recursive || deep, t.Ending})
}
