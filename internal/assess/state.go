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
	// otherEnvironment says that the shell was started with other variables than the runner's, as by sudo.
	otherEnvironment bool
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
