package contract

import (
	"slices"
	"strings"

	"github.com/cain42/cain/internal/match"
)

const anyDepth = "**"

// AnyDirectory, in a scope, lets a command line that only reads start in any folder.
const AnyDirectory = "cwd:any"

// WorktreesOf returns the resource that extends a scope from a repository's main working tree, given
// by its absolute path, to its linked worktrees.
func WorktreesOf(main string) string { return "worktrees:" + strings.TrimPrefix(main, "/") }

// A Pattern is a set of resources. Its scheme is literal, a segment may contain
// one "*", and a last segment "**" stands for zero or more segments. With the
// prefix "read:" it allows reading only.
type Pattern struct {
	path
	readOnly bool
}

// ParsePattern parses a scope pattern. The error is a Fault.
func ParsePattern(text string) (Pattern, error) {
	p, fault := parsePattern(text)
	return p, fault.asError()
}

func parsePattern(text string) (Pattern, Fault) {
	text, readOnly := strings.CutPrefix(text, readPrefix)
	p, fault := parseWildcardPath(text)
	if i := slices.Index(p.segments, anyDepth); i >= 0 && i != len(p.segments)-1 {
		fault = faultWildcard
	}
	return Pattern{p, readOnly}, fault
}

// parseWildcardPath allows "**" anywhere, as selectors do.
func parseWildcardPath(text string) (path, Fault) {
	p, fault := parsePath(text)
	if fault != "" {
		return path{}, fault
	}
	for _, segment := range p.segments {
		if segment != anyDepth && strings.Count(segment, "*") > 1 {
			return path{}, faultWildcard
		}
	}
	// Only files have a root, so elsewhere "**" alone means "*/**".
	if p.scheme != schemeFile && slices.Equal(p.segments, []string{anyDepth}) {
		p.segments = []string{"*", anyDepth}
	}
	if p.scheme == schemeNet && !validHostPattern(p.segments[0]) {
		return path{}, faultHost
	}
	return p, ""
}

// validHostPattern asks whether the "*" could stand for a label or a number.
func validHostPattern(segment string) bool {
	return validHost(strings.ReplaceAll(segment, "*", "x")) || validHost(strings.ReplaceAll(segment, "*", "1"))
}

// ReadOnly reports whether p has the prefix "read:".
func (p Pattern) ReadOnly() bool { return p.readOnly }

// fixed returns the segments before a final "**", and whether there is one.
func (p path) fixed() (segments []string, open bool) {
	if n := len(p.segments); n > 0 && p.segments[n-1] == anyDepth {
		return p.segments[:n-1], true
	}
	return p.segments, false
}

// Allows reports whether p lets an action read r, or change it if write is set.
func (p Pattern) Allows(r Resource, write bool) bool {
	fixed, open := p.fixed()
	if p.scheme != r.scheme || write && p.readOnly ||
		len(r.segments) < len(fixed) || !open && len(r.segments) != len(fixed) {
		return false
	}
	return slices.EqualFunc(fixed, r.segments[:len(fixed)], matchesLiteral)
}

// Inside reports whether q allows everything that p allows.
func (p Pattern) Inside(q Pattern) bool {
	inner, innerOpen := p.fixed()
	outer, outerOpen := q.fixed()
	if p.scheme != q.scheme || q.readOnly && !p.readOnly ||
		len(inner) < len(outer) || !outerOpen && (innerOpen || len(inner) != len(outer)) {
		return false
	}
	return slices.EqualFunc(outer, inner[:len(outer)], covers)
}

func matchesLiteral(glob, literal string) bool {
	return match.NewGlob(glob).Covers(match.Literal(literal))
}

func covers(outer, inner string) bool { return match.NewGlob(outer).Covers(match.NewGlob(inner)) }

// A Scope is a list of patterns. An empty one allows nothing.
type Scope []Pattern

// ParseScope parses each pattern. The error is a Problem.
func ParseScope(patterns []string) (Scope, error) {
	scope := make(Scope, len(patterns))
	for i, text := range patterns {
		var fault Fault
		if scope[i], fault = parsePattern(text); fault != "" {
			return nil, Problem{"scope", text, fault}
		}
	}
	return scope, nil
}

// Allows reports whether any pattern allows r.
func (s Scope) Allows(r Resource, write bool) bool {
	return slices.ContainsFunc(s, func(p Pattern) bool { return p.Allows(r, write) })
}

// Covers reports whether p is inside one of the patterns.
func (s Scope) Covers(p Pattern) bool { return slices.ContainsFunc(s, p.Inside) }
