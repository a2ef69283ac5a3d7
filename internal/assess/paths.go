package assess

import (
	"strings"

	"github.com/cain42/cain/forecast"
)

// A Path is a file as a command line writes it, for callers that can read the disk and
// resolve symbolic links.
type Path struct {
	// Glob is absolute and keeps its "..". A "*" is any text within a segment.
	Glob   string
	Access forecast.Access
	// Tree says that everything below it is included; Ending is as in forecast.Target.
	Tree   bool
	Ending string
	// Start and End are those of the argv.Call that names it, or of the command that it is a redirection of.
	Start, End int
}

// PathsOf lists the files that a command line names, as far as they are known before it runs.
func PathsOf(r Request) (paths []Path) {
	// The leader hits the same panic, and then assesses the line as opaque.
	defer func() { _ = recover() }()
	seen := map[Path]bool{}
	w := newWalker(*r.Input, r.Paths)
	w.recorder.onPath = func(p Path) {
		p.Start, p.End = w.part.Start, w.part.End
		if !seen[p] {
			seen[p] = true
			paths = append(paths, p)
		}
	}
	w.walk(r.Resource)
	return paths
}

// reportPath passes a name to onPath, if join can resolve it in dir.
func (r *recorder) reportPath(dir, name string, t forecast.Target, recursive bool) {
	if r.onPath == nil || join(dir, name) == computed {
		return
	}
	if !strings.HasPrefix(name, "/") {
		name = dir + "/" + name
	}
	name, _, deep := strings.Cut(strings.Replace(name, wildcard+wildcard, below, 1), below)
	r.onPath(Path{Glob: strings.ReplaceAll(name, wildcard, "*"), Access: t.Access, Tree: recursive || deep, Ending: t.Ending})
}
