package assess

import (
	"strconv"
	"strings"
)

// A tracker answers questions about the variables in a state, and merges the
// states of different branches. It also keeps what is true of the whole line.
type tracker struct {
	limits *limits
	// distrustVars says that a variable may not have the value assigned to it.
	distrustVars bool
	// distrustCd says that cd may look a relative name up somewhere else.
	distrustCd bool
	// assignments counts how often each variable changes anywhere on the line.
	assignments map[string]int
}

func (tr *tracker) lookup(s state, name string) *binding {
	b := s.vars
	links := 0
	for ; b != nil && b.name != name; b = b.next {
		links++
	}
	tr.limits.step(links / 16)
	return b
}

func (tr *tracker) variable(name string, s state) string {
	switch name {
	case "@", "*":
		return anyWords
	case "_", "REPLY", "OPTARG", "MAPFILE", "BASH_REMATCH", "BASH_COMMAND":
		return computed // the shell sets these by itself
	case "?", "$", "!", "#", "RANDOM", "SECONDS", "LINENO":
		return harmless
	}
	b := tr.lookup(s, name)
	switch {
	case b != nil && tr.distrustVars:
		return computed
	case b != nil:
		return b.value
	case name == "PWD" && len(s.dirs) == 1 && s.dirs[0] != computed && !tr.distrustVars:
		return s.dirs[0]
	case name == "PWD", name == "HOME", name == "USER", name == "TMPDIR", name == "UID", name == "GOPATH":
		return harmless
	}
	return computed
}

// changed notes that a variable gets another value, or loses its own.
func (tr *tracker) changed(name string) {
	if tr.assignments == nil {
		tr.assignments = map[string]int{}
	}
	tr.assignments[name]++
}

// withParameters sets $1 to $9. Those that args does not determine are unknown.
func (tr *tracker) withParameters(s state, args []string) state {
	for i := range 9 {
		name := strconv.Itoa(i + 1)
		if i < len(args) && strings.Contains(args[i], anyWords) {
			args = nil
		}
		if i < len(args) {
			s = s.set(name, args[i])
			if strings.ContainsAny(args[i], wildcard+below) {
				args = nil // it may be many words
			}
		} else if tr.lookup(s, name) != nil {
			s = s.set(name, computed)
		}
	}
	return s
}

// merge returns what is true whether control came through a or through b.
func (tr *tracker) merge(a, b state) state {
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
	shared := tr.sharedTail(a.vars, b.vars)
	for _, list := range []*binding{a.vars, b.vars} {
		for v := list; v != shared; v = v.next {
			ours, theirs := tr.lookup(out, v.name), tr.lookup(b, v.name)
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

func (tr *tracker) sharedTail(a, b *binding) *binding {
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
	tr.limits.step(1 + links/16)
	return x
}
