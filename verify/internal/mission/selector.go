package mission

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
)

// A Subject is what selectors match against.
type Subject struct {
	Class             string
	Effects, Programs []string
	Hazards           []string
	Opaque            bool
	// Commands are the command selectors that the leader found to match, and PossibleCommands those that might.
	Commands, PossibleCommands []string
	// ExpectedBP is the forecast's highest expected value, after mitigation.
	ExpectedBP int64
	// Named lists all that it names, and Written what it writes or deletes. Both have their Spellings.
	Named, Written []Pattern
	// PossiblyWritten has the tails of what it writes or deletes.
	PossiblyWritten []Pattern
	Cost            Amounts

	// inside has what the last search of some places found.
	inside struct {
		of                              *places
		named, written, possiblyWritten map[int]bool
	}
}

// Certain returns s without what only might be so.
func (s Subject) Certain() *Subject {
	s.Opaque, s.PossibleCommands, s.PossiblyWritten, s.inside.possiblyWritten = false, nil, nil, nil
	return &s
}

// riskFromBP has the least expected value of each level.
var riskFromBP = map[string]int64{"medium": 2500, "high": 5000, "critical": 7000}

// places are the patterns of a contract's resource and write selectors. A subject is matched against all at once.
type places struct {
	index index
	count int
}

func (all *places) search(s *Subject) {
	holding := func(patterns []Pattern) map[int]bool {
		numbers := map[int]bool{}
		for _, p := range patterns {
			all.index.holding(p, func(number int) bool {
				numbers[number] = true
				return false
			})
		}
		return numbers
	}
	if s.inside.of != all {
		s.inside.of, s.inside.named, s.inside.written = all, holding(s.Named), holding(s.Written)
		s.inside.possiblyWritten = holding(s.PossiblyWritten)
	}
}

// A Selector picks out subjects. On resources it matches only what lies wholly
// inside its pattern; the cluster also matches what may overlap it.
type Selector func(*Subject) bool

// SelectsPlaces reports whether a selector has a pattern of resources.
func SelectsPlaces(text string) bool {
	return strings.HasPrefix(text, "resource:") || strings.HasPrefix(text, "write:") || strings.HasPrefix(text, "change:")
}

// ParseSelector reads a selector.
func ParseSelector(text string) (Selector, error) { return new(places).parse(text) }

func (all *places) parse(text string) (Selector, error) {
	kind, value, _ := strings.Cut(text, ":")
	switch {
	case text == "*" || text == "never":
		return func(*Subject) bool { return text == "*" }, nil
	case kind == "class":
		return func(s *Subject) bool { return s.Class == value }, nil
	case kind == "effect":
		return func(s *Subject) bool { return s.Opaque || slices.Contains(s.Effects, value) }, nil
	case kind == "program":
		return func(s *Subject) bool { return s.Opaque || slices.Contains(s.Programs, value) }, nil
	case kind == "command":
		return func(s *Subject) bool {
			return s.Class == "exec" && (s.Opaque || slices.Contains(s.Commands, text) || slices.Contains(s.PossibleCommands, text))
		}, nil
	case kind == "hazard":
		return func(s *Subject) bool { return s.Opaque || slices.Contains(s.Hazards, value) }, nil
	case kind == "risk" && riskFromBP[value] > 0:
		return func(s *Subject) bool { return s.ExpectedBP >= riskFromBP[value] }, nil
	case kind == "resource" || kind == "write" || kind == "change":
		glob, err := parseGlob(value)
		number := all.count
		all.count++
		for _, spelling := range glob.Spellings() {
			all.index.add(spelling, number)
		}
		if glob.scheme == "model" {
			all.index.add(glob.AsModel(), number)
		}
		return func(s *Subject) bool {
			all.search(s)
			return s.Opaque || s.inside.written[number] || s.inside.possiblyWritten[number] || kind == "resource" && s.inside.named[number]
		}, err
	case kind == "cost":
		if d, least, ok := parseCost(value); ok {
			return func(s *Subject) bool { return s.Cost[d] >= least }, nil
		}
	}
	return nil, failure.Malformed.Errorf("%q is not a selector", text)
}

func parseCost(value string) (dimension int, least int64, ok bool) {
	name, number, _ := strings.Cut(value, ">=")
	least, err := strconv.ParseInt(number, 10, 64)
	dimension, ok = CostDimension(strings.TrimPrefix(name, "max_"))
	return dimension, least, ok && err == nil
}

// LeastCost returns the least amount that a selector matches, if it is one on the cost in that dimension.
func LeastCost(selector string, dimension int) (least int64, ok bool) {
	value, isCost := strings.CutPrefix(selector, "cost:")
	if !isCost {
		return 0, false
	}
	d, least, ok := parseCost(value)
	return least, ok && d == dimension
}
