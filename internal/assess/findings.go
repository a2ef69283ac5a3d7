package assess

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

const (
	maxProgramBytes = 64
	// These bound the encoded assessment.
	maxNamesBytes  = 24 << 10 // patterns and programs
	maxQuotedBytes = 30 << 10 // those, the summary and the parts
	targetOverhead = 48       // the JSON around one pattern
)

// findings is what the walker has learned so far. Each finding keeps the part
// of the line that first showed it.
type findings struct {
	part span // the simple command being assessed

	effects      table.Effect
	effectParts  []found[table.Effect]
	programs     []found[string]
	targets      []found[forecast.Target]
	namesBytes   int
	isOpaque     bool
	irreversible bool
	reason       string

	// changes counts effects as they are found, repeats included.
	changes                     int
	parts, unresolvedParts      int
	lastUnresolved, partCounter int
}

type found[T any] struct {
	value T
	part  span
}

func (f *findings) effect(e table.Effect) {
	if e == 0 {
		return
	}
	f.changes++
	if fresh := e &^ f.effects; fresh != 0 {
		f.effects |= fresh
		f.effectParts = append(f.effectParts, found[table.Effect]{fresh, f.part})
	}
}

func (f *findings) unknown(reason string) {
	f.effect(table.Unknown)
	if f.reason == "" {
		f.reason = reason
	}
	if f.lastUnresolved != f.partCounter {
		f.lastUnresolved = f.partCounter
		f.unresolvedParts++
	}
}

// opaque records that it is unknown which programs run. Its reason replaces one that
// unknown recorded.
func (f *findings) opaque(reason string) {
	f.unknown(reason)
	if !f.isOpaque {
		f.isOpaque, f.reason = true, reason
	}
}

func (f *findings) program(name string) {
	if slices.ContainsFunc(f.programs, func(p found[string]) bool { return p.value == name }) {
		return
	}
	if len(f.programs) == maxPrograms || len(name) > maxProgramBytes || !printable(name) || !f.reserve(name, 3) {
		f.opaque(reasonTooComplex)
		return
	}
	f.programs = append(f.programs, found[string]{name, f.part})
}

func (f *findings) target(t forecast.Target) {
	if slices.ContainsFunc(f.targets, func(old found[forecast.Target]) bool { return old.value == t }) {
		return
	}
	if len(f.targets) == maxTargets || !f.reserve(t.Pattern, overhead(t)) {
		f.opaque(reasonTooManyTargets)
		return
	}
	f.targets = append(f.targets, found[forecast.Target]{t, f.part})
}

func overhead(t forecast.Target) int {
	size := targetOverhead
	if t.Floating || t.Ending != "" {
		size += len(`,"floating":true`) + encodedSize(t.Ending)
	}
	if t.Tail != "" {
		size += len(`,"tail":""`) + encodedSize(t.Tail)
	}
	return size
}

func (f *findings) reserve(name string, overhead int) bool {
	size := f.namesBytes + encodedSize(name) + overhead
	if size > maxNamesBytes {
		return false
	}
	f.namesBytes = size
	return true
}

// encodedSize is an upper bound on the length of s in JSON.
func encodedSize(s string) int {
	size := len(s)
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			size++
		case r < ' ' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029':
			size += 5
		}
	}
	return size
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r >= 0x7f && r < 0xa0 })
}
