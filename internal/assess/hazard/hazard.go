// Package hazard recognises the accidents that a command line, a file operation or a tool call
// could be. Well-known programs have rules of their own; any other is judged by the verbs, nouns and
// flags that it is given. The words and rules are in the folder data.
package hazard

import (
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
)

const (
	one, many, all = forecast.ExtentOne, forecast.ExtentMany, forecast.ExtentAll

	access         = contract.HazardChangesAccess
	infrastructure = contract.HazardChangesInfrastructure
	destroys       = contract.HazardDestroysData
	discards       = contract.HazardDiscardsWork
	disrupts       = contract.HazardDisruptsMachine
	publishes      = contract.HazardPublishes
	reveals        = contract.HazardRevealsSecret
	rewrites       = contract.HazardRewritesHistory
	runsLater      = contract.HazardRunsLater

	// maxDepth bounds commands within commands, each of which is read once more.
	maxDepth = 6
	// maxWork bounds the work on one action. A byte of SQL costs one.
	maxWork                       = 8 << 20
	codeByteCost, shellByteCost   = 8, 16
	argumentCost                  = 64
	pathCost, verbCost, shellCost = 512, 1024, 32 << 10
)

// A Finding is a hazard, and the offsets of the first part of the line that has it at that extent.
type Finding struct {
	Name       string
	Extent     forecast.Extent
	Start, End int
}

// A Report has each hazard once, at its worst extent, sorted by name.
type Report struct {
	Findings []Finding
	// Pushes says that there is a plain push.
	Pushes bool
	// Incomplete says that the input was too large or too deeply nested to be read in full.
	Incomplete bool
}

// A Line is a command line, and what the walker found in it.
type Line struct {
	Text  string
	Calls []argv.Call
	Uses  []Use
}

// A Reader finds the hazards of one action.
type Reader struct {
	// Paths has the working directory as Root, if there is no repository.
	Paths forecast.Paths
	// Walk parses a command line that was found in an argument.
	Walk func(line string) Line

	report      Report
	start, end  int
	depth, work int
	// elsewhere says that what is being read does not run in the workspace.
	elsewhere bool
	source    source
	// searchedProcesses says that an earlier command looked for processes or containers.
	searchedProcesses bool
}

// Report returns what has been found.
func (r *Reader) Report() Report {
	slices.SortFunc(r.report.Findings, func(a, b Finding) int { return strings.Compare(a.Name, b.Name) })
	return r.report
}

// Line reads a command line.
func (r *Reader) Line(l Line) {
	outer, outerSource := r.elsewhere, r.source
	enter := func(start, end int, elsewhere bool) {
		if r.elsewhere = outer || elsewhere; r.depth == 0 {
			r.start, r.end = start, end
		}
	}
	inputs := map[int]string{}
	for _, u := range l.Uses {
		if u.Call < 0 && u.Access == forecast.AccessRead {
			inputs[u.Start] = u.Name
		}
	}
	commands := make([]*command, len(l.Calls))
	for i, call := range l.Calls {
		enter(call.Start, call.End, call.Elsewhere)
		start := min(call.Start, len(l.Text))
		end := min(max(start, call.End), len(l.Text))
		var feeder []string
		if i > 0 && r.source.piped && in("file-printers", commands[i-1].name) {
			feeder = commands[i-1].Args
		}
		r.source = source{
			feeder: feeder,
			text:   l.Text[start:min(end, start+maxNameBytes)],
			piped:  strings.HasPrefix(strings.TrimLeft(l.Text[end:min(len(l.Text), end+maxWords)], " "), "|"),
			input:  inputs[call.Start],
		}
		if i+1 < len(l.Calls) && call.Program != "git" {
			call.Args = ownArgs(call, l.Calls[i+1])
		}
		commands[i] = parse(call)
		r.command(commands[i])
	}
	redirect := &command{}
	for _, u := range l.Uses {
		enter(u.Start, u.End, u.Elsewhere)
		switch {
		case u.Call >= 0 && u.Call < len(commands):
			r.use(u, commands[u.Call])
		default:
			r.use(u, redirect)
		}
	}
	r.elsewhere, r.source = outer, outerSource
}

// ownArgs leaves out of a wrapper's arguments the command that it starts, which is read by itself.
func ownArgs(c, next argv.Call) []string {
	// The walker guesses that "b2 rm -r" starts rm, but there it is the program's own subcommand.
	if name := programName(c.Program); next.Program == "rm" && at(c.Args, 0) == "rm" &&
		(kinds(name, tokens(name)) != nil || isAdminProgram(name) || slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, ":/") })) {
		return c.Args
	}
	at := len(c.Args) - len(next.Args) - 1
	if c.Start == next.Start && at >= 0 && programName(c.Args[at]) == programName(next.Program) && slices.Equal(c.Args[at+1:], next.Args) {
		return c.Args[:at]
	}
	return c.Args
}

// nested reads something that the current command runs.
func (r *Reader) nested(elsewhere bool, read func()) {
	if r.depth == maxDepth {
		r.report.Incomplete = true
		return
	}
	outer := r.elsewhere
	r.depth, r.elsewhere = r.depth+1, outer || elsewhere
	read()
	r.depth, r.elsewhere = r.depth-1, outer
}

// afford counts work, and reports whether it may be done.
func (r *Reader) afford(cost int) bool {
	r.work += cost
	r.report.Incomplete = r.report.Incomplete || r.work > maxWork
	return r.work <= maxWork
}

func (r *Reader) shell(line string, elsewhere bool) {
	if !r.afford(shellCost + shellByteCost*len(line)) {
		return
	}
	r.nested(elsewhere, func() {
		r.Line(r.Walk(strings.ReplaceAll(strings.ReplaceAll(line, argv.Unknown, "$x"), argv.Wildcard, "*")))
	})
}

func (r *Reader) add(name string, extent forecast.Extent) {
	if name == "" {
		return
	}
	if name == discards && r.elsewhere {
		name = destroys // no restore point covers it
	}
	found := Finding{name, extent, r.start, r.end}
	switch i := slices.IndexFunc(r.report.Findings, func(f Finding) bool { return f.Name == name }); {
	case i < 0:
		r.report.Findings = append(r.report.Findings, found)
	case rank(extent) > rank(r.report.Findings[i].Extent):
		r.report.Findings[i] = found
	}
}

func rank(e forecast.Extent) int { return slices.Index([]forecast.Extent{one, many, all}, e) }

func pick(condition bool, yes, no forecast.Extent) forecast.Extent {
	if condition {
		return yes
	}
	return no
}
