// Package assess works out what an action's input reads, writes, deletes and
// contacts. A command line is parsed, never run: the walker follows its
// directories and variables, and asks package table about each program. What
// cannot be resolved is "unknown", never "read".
package assess

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/hazard"
	"github.com/cain42/cain/internal/assess/scan"
	"github.com/cain42/cain/internal/assess/table"
)

// Reasons why an assessment has the effect "unknown".
const (
	reasonNoInput         = "NO_INPUT"
	reasonParseError      = "PARSE_ERROR"
	reasonTooLarge        = "TOO_LARGE"
	reasonTooDeep         = "TOO_DEEP"
	reasonTooComplex      = "TOO_COMPLEX"
	reasonTooManyTargets  = "TOO_MANY_TARGETS"
	reasonInternalError   = "INTERNAL_ERROR"
	reasonComputedCommand = "COMPUTED_COMMAND"
	reasonPipedProgram    = "PIPED_PROGRAM"
	reasonComputedArg     = "COMPUTED_ARGUMENT"
	reasonUnresolved      = "UNRESOLVED_TARGET"
	reasonUnknownProgram  = "UNKNOWN_PROGRAM"
	reasonUnknownUse      = "UNKNOWN_USE"
	reasonEnvironment     = "CHANGED_ENVIRONMENT"
	reasonUndeclaredClass = "UNDECLARED_CLASS"
)

const (
	maxLineBytes = 256 << 10 // of a command line
	maxTextBytes = 2 << 20   // of all text parsed or expanded for one line
	maxSteps     = 50_000    // statements, words and variable look-ups for one line
	maxDepth     = 64        // of nested statements, expressions and wrappers
	maxChain     = 2048      // commands joined by &&, || or |
	maxTargets   = 256
	maxPrograms  = 128
	wholeBP      = 10_000
)

// A Request is an action to assess. For class "exec", Input is a bash command line
// and Resource its working directory, as "file:/abs/dir". A nil Input is an absent one.
type Request struct {
	Class, Resource string
	Input           *string
	// Summaries lets the result quote the input.
	Summaries bool
	// Paths are what the action's runner says of its machine.
	Paths forecast.Paths
	// Commands, if set, are matched against a command line.
	Commands *forecast.CommandRules
}

// Action is Assess for an action of whose runner nothing is known.
func Action(class, resource string, input *string, summaries bool) forecast.Assessment {
	return Assess(Request{Class: class, Resource: resource, Input: input, Summaries: summaries})
}

// Assess is deterministic, looks at nothing but its argument, and is safe for concurrent use.
func Assess(r Request) (a forecast.Assessment) {
	class, resource, input, summaries := r.Class, r.Resource, r.Input, r.Summaries
	var text string
	var calls []argv.Call
	if input != nil {
		text = *input
	}
	defer func() {
		if recover() != nil {
			a = forecast.Assessment{
				Effects: table.Unknown.Names(), Opaque: true, Reason: reasonInternalError,
				UnresolvedBP: wholeBP, SummaryCut: summaries, Quarantine: class == "memory.write",
			}
		}
		a.InputBytes = int64(len(text))
		if r.Commands != nil && class == "exec" && a.Commands == nil {
			a.Commands = matchCommands(r.Commands, calls, r.Paths.Home)
		}
	}()

	switch class {
	case "exec":
		w := newWalker(text, r.Paths)
		if r.Commands != nil && len(r.Commands.Exemptions) > 0 {
			w.simple = map[*syntax.CallExpr]*simpleCommand{}
		}
		if input == nil {
			w.opaque(reasonNoInput)
		} else {
			w.walk(resource)
		}
		calls = w.calls
		if a = w.result(r); w.simple != nil && !a.Opaque {
			a.Commands = matchCommands(r.Commands, calls, r.Paths.Home)
			w.exempt(r, &a)
		}
		return a
	case "file.read", "memory.read":
		a.Effects = table.Effect(0).Names()
	case "memory.write":
		// Without the note's text there is nothing to scan, so it is quarantined.
		a.Effects, a.Quarantine = table.Write.Names(), true
		if input != nil {
			note := scan.Note(text)
			a.ScoreBP, a.Quarantine = &note.ScoreBP, note.Quarantine()
			if note.Cause == scan.CauseTooLarge {
				a.ScoreBP, a.Reason = nil, reasonTooLarge
			}
		}
	case "file.write", "evidence.append":
		a.Effects = table.Write.Names()
	case "http":
		a.Effects = table.Network.Names()
	default:
		a.Effects, a.Reason, a.UnresolvedBP = table.Unknown.Names(), reasonUndeclaredClass, wholeBP
	}
	findHazards(&a, r, nil)
	if summaries {
		a.Summary, a.SummaryCut, a.SummaryMasked = excerpt(text, span{End: len(text)}, maxSummaryBytes, nil)
	}
	return a
}

// Digest identifies the table of programs, the hazards' rules, and the note scanner's rules and
// weights, as "sha256:" and hex digits.
func Digest() string { return digest() }

var digest = sync.OnceValue(func() string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%s %x %x", table.Digest(), hazard.Digest(), scan.Digest())))
})
