package contract

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cain42/cain/internal/match"
)

// SelectorKind is the part of a selector before its first colon.
type SelectorKind string

// The kinds of selector.
const (
	SelectAll      SelectorKind = "*"
	SelectNever    SelectorKind = "never"
	SelectClass    SelectorKind = "class"
	SelectEffect   SelectorKind = "effect"
	SelectProgram  SelectorKind = "program"
	SelectResource SelectorKind = "resource"
	SelectWrite    SelectorKind = "write"
	SelectChange   SelectorKind = "change" // as SelectResource, but not a read
	SelectCost     SelectorKind = "cost"
	SelectHazard   SelectorKind = "hazard"
	SelectCommand  SelectorKind = "command"
	SelectRisk     SelectorKind = "risk" // in approval rules only
)

// A Selector picks the actions that are prohibited or need approval.
type Selector struct {
	Kind      SelectorKind
	Name      string    // of the class, effect, program, hazard or level of risk; or a command's words
	Dimension Dimension // of a cost selector
	AtLeast   int64     // of a cost selector
	pattern   path
}

// ParseSelector parses a selector. The error is a Fault.
func ParseSelector(text string) (Selector, error) {
	s, fault := parseSelector(text)
	return s, fault.asError()
}

func parseSelector(text string) (Selector, Fault) {
	kind, rest, hasRest := strings.Cut(text, ":")
	s := Selector{Kind: SelectorKind(kind)}
	switch s.Kind {
	case SelectAll, SelectNever:
		return s, unless(!hasRest, faultSelector)
	case SelectClass:
		s.Name = rest
		return s, unless(ValidName(rest), faultName)
	case SelectEffect:
		s.Name = rest
		return s, unless(slices.Contains(Effects(), rest), faultEffect)
	case SelectHazard:
		s.Name = rest
		return s, unless(slices.Contains(Hazards(), rest), faultHazard)
	case SelectRisk:
		s.Name = rest
		return s, unless(Risk(rest).FromBP() > 0, faultRisk)
	case SelectProgram:
		s.Name = rest
		return s, unless(validProgram(rest), faultSelector)
	case SelectCommand:
		s.Name = rest
		words := strings.Split(rest, " ")
		plain := utf8.ValidString(rest) && !strings.ContainsFunc(rest, unicode.IsControl) && !slices.Contains(words, "")
		return s, unless(plain && len(rest) <= maxCommandBytes && validProgram(words[0]), faultCommand)
	case SelectResource, SelectWrite, SelectChange:
		p, fault := parseWildcardPath(rest)
		s.pattern = p.folded()
		return s, fault
	case SelectCost:
		name, amount, _ := strings.Cut(rest, ">=")
		n, err := strconv.ParseInt(amount, 10, 64)
		if err != nil || !validAmount(n) || amount != strconv.FormatInt(n, 10) {
			return s, faultSelector
		}
		d, ok := ParseDimension(name)
		s.Dimension, s.AtLeast = d, n
		return s, unless(ok && d.IsCost(), faultDimension)
	}
	return s, faultSelector
}

const maxCommandBytes = 256

func validProgram(name string) bool {
	return name != "" && len(name) <= 128 && !strings.ContainsFunc(name, notInProgram)
}

// notInProgram refuses what would make a selector that silently never matches:
// a path, a wildcard, or "git push" for "git.push".
func notInProgram(r rune) bool { return r <= ' ' || r == '/' || r == '*' || unicode.IsControl(r) }

func (p path) folded() path {
	return path{p.scheme, match.Path{Scheme: p.scheme, Segments: p.segments}.Folded().Segments}
}

// Names reports whether a resource, write or change selector's pattern matches r.
func (s Selector) Names(r Resource) bool {
	pattern := s.pattern.segments
	if n := len(pattern); n > 0 && len(r.fold) > 0 && pattern[n-1] != anyDepth && !matchesLiteral(pattern[n-1], r.fold[len(r.fold)-1]) {
		return false // the usual case, decided without calling walk
	}
	return s.pattern.scheme == r.scheme && s.walk(r.fold, matchesLiteral)[len(pattern)]
}

// Touches reports whether a resource or write selector's pattern may match
// something in target, the files or URLs that a command line stands for.
//
// Changing a tree may change any file in it, so a write selector matches a
// tree that could contain its file. A resource selector is about naming, so it
// matches a tree only if its own path runs through that tree's root: "grep -r
// x src" names "file:/app/src/key" but not "file:/**/.env".
func (s Selector) Touches(target Pattern) bool { return s.TouchesEnding(target, "") }

// TouchesEnding is Touches for a target that stands, below the root of its
// tree, only for the files whose name ends in ending.
func (s Selector) TouchesEnding(target Pattern, ending string) bool {
	if s.pattern.scheme != target.scheme {
		return false
	}
	meets := overlaps
	if target.scheme == schemeFile {
		meets = overlapsShellGlob
	}
	fixed, tree := target.folded().fixed()
	pattern := s.pattern.segments
	if n := len(pattern); ending != "" && n > 0 && pattern[n-1] != anyDepth {
		tree = tree && overlaps(pattern[n-1], "*"+strings.ToLower(ending))
	}
	for i, reached := range s.walk(fixed, meets) {
		if !reached {
			continue
		}
		if i == len(pattern) || tree && (s.Kind == SelectWrite || i == 0 || pattern[i-1] != anyDepth) {
			return true
		}
	}
	return false
}

// TouchesTail is Touches for a path that starts in an unknown directory, such as the home
// directory. It matches if it literally contains the end of the selector's own path: ".ssh/id"
// names "file:/home/ada/.ssh/**", and "notes" does not.
func (s Selector) TouchesTail(tail Pattern) bool {
	pattern := s.pattern.segments
	named := slices.Index(pattern, anyDepth)
	if named < 0 {
		named = len(pattern)
	}
	if fixed, _ := tail.fixed(); len(fixed) > 0 && strings.HasPrefix(fixed[0], "*") {
		named-- // a glob alone names no segment
	}
	for i := range max(named, 1) {
		if s.pattern.segments = pattern[i:]; s.Touches(tail) {
			return true
		}
	}
	return false
}

// walk runs the pattern over segments. Element i of the result says whether
// the pattern's first i segments can match them all. Tracking every position at
// once keeps the work to pattern length times path length.
func (s Selector) walk(segments []string, meets func(pattern, segment string) bool) []bool {
	pattern := s.pattern.segments
	reached := make([]bool, len(pattern)+1)
	reached[0] = true
	skipEmpty := func() {
		for i, p := range pattern {
			reached[i+1] = reached[i+1] || reached[i] && p == anyDepth
		}
	}
	skipEmpty()
	for _, segment := range segments {
		for i := len(pattern); i > 0; i-- {
			if p := pattern[i-1]; p != anyDepth {
				reached[i] = reached[i-1] && meets(p, segment)
			}
		}
		reached[0] = false
		if skipEmpty(); !slices.Contains(reached, true) {
			break
		}
	}
	return reached
}

func overlaps(a, b string) bool { return match.NewGlob(a).Overlaps(match.NewGlob(b)) }

func overlapsShellGlob(pattern, glob string) bool {
	return match.NewGlob(pattern).OverlapsShell(match.NewGlob(glob))
}
