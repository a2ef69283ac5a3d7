package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
)

// noteName keeps an operand whose contents the command does not read. If it lists a folder's entries,
// that is a read of the folder, so only what is named like a file qualifies.
func (c *command) noteName(name string, lists bool) {
	base := path.Base(name)
	likeFile := strings.Contains(base[1:], ".") || strings.HasPrefix(base, ".env") || strings.Contains(base, wildcard)
	if lists && (!likeFile || base == ".." || strings.HasSuffix(name, "/")) || c.recorder.remote > 0 || strings.Contains(name, below) {
		c.recorder.touch(c.state.dirs, name, forecast.AccessRead, false)
		return
	}
	c.named = append(c.named, soughtName{dirs: c.state.dirs, name: name, part: c.part})
}

// readNamedFrom records the operands that were kept from an index on as reads.
func (w *walker) readNamedFrom(index int) {
	for _, n := range w.named[index:] {
		w.recorder.touch(n.dirs, n.name, forecast.AccessRead, false)
	}
}

// recordNamed records those operands as reads if their names may reach another program.
// Otherwise only the folder that a wildcard lists is read.
func (w *walker) recordNamed() {
	for _, n := range w.named {
		w.part = n.part
		if w.usesOutput || w.passesNames {
			w.recorder.touch(n.dirs, n.name, forecast.AccessRead, false)
		} else if strings.Contains(n.name, wildcard) {
			dir, _ := path.Split(n.name)
			w.recorder.touch(n.dirs, dir, forecast.AccessRead, false)
		}
	}
}

// showsInput reports whether a call at most prints the names that it is given on standard input.
func showsInput(c argv.Call) bool {
	return slices.Contains([]string{"find", "cd", "echo", "true", "head", "tail", "wc", "sort", "uniq", "grep"}, c.Program) &&
		!slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "--fil") || arg == "-files0-from" })
}
