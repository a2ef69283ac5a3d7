package assess

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

const maxDirs = 16

// A state is what is known about the shell at one point of a line. It is a
// value: a subshell is a copy that is thrown away.
type state struct {
	// dirs holds every directory that the shell may be in.
	dirs []string
	vars *binding
	// ended says that control never gets here, as after "exit".
	ended bool
}

// A binding is a link in a persistent list of variables and functions, newest first.
type binding struct {
	name, value string
	// body is set for a function, whose name ends in "()". A function without
	// a body may or may not be defined.
	body *syntax.Stmt
	next *binding
}

var unknownDirs = []string{computed}

func (s state) set(name, value string) state {
	s.vars = &binding{name: name, value: value, next: s.vars}
	return s
}

func (w *walker) lookup(s state, name string) *binding {
	b := s.vars
	links := 0
	for ; b != nil && b.name != name; b = b.next {
		links++
	}
	w.step(links / 16)
	return b
}

// merge returns what holds whether control came through a or through b.
func (w *walker) merge(a, b state) state {
	if a.ended != b.ended {
		if a.ended {
			return b
		}
		return a
	}
	out := a
	out.dirs = union(a.dirs, b.dirs)
	if a.vars == b.vars {
		return out
	}
	shared := w.sharedTail(a.vars, b.vars)
	for _, list := range []*binding{a.vars, b.vars} {
		for v := list; v != shared; v = v.next {
			ours, theirs := w.lookup(out, v.name), w.lookup(b, v.name)
			if ours != nil && theirs != nil && ours.value == theirs.value && ours.body == theirs.body {
				continue
			}
			value := computed
			if ours != nil && theirs != nil && numeric(ours.value) && numeric(theirs.value) {
				value = harmless
			}
			if ours == nil || ours.value != value {
				out = out.set(v.name, value)
			}
		}
	}
	return out
}

func (w *walker) sharedTail(a, b *binding) *binding {
	// Each walk switches to the other list at its end, so they meet where the lists do.
	x, y := a, b
	links := 0
	for ; x != y; links++ {
		if x == nil {
			x = b
		} else {
			x = x.next
		}
		if y == nil {
			y = a
		} else {
			y = y.next
		}
	}
	w.step(1 + links/16)
	return x
}

func union(a, b []string) []string {
	for _, dir := range b {
		if !slices.Contains(a, dir) {
			a = append(slices.Clip(a), dir)
		}
	}
	if len(a) > maxDirs {
		return unknownDirs
	}
	return a
}

// chdir returns the directories after a successful change to dir.
func chdir(dirs []string, dir string) []string {
	var out []string
	for _, from := range dirs {
		out = union(out, []string{join(from, dir)})
	}
	return out
}
