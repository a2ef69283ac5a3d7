package missioncmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/util/realpath"
)

// The columns of a summary.
const (
	screenWidth  = 79
	headingWidth = 9
	textWidth    = screenWidth - headingWidth
)

// A summary says in plain words what a contract means for a coding agent under a hook.
// It has a fixed greatest number of lines, so long lists end in "and 12 more".
type summary struct {
	m         *contract.Mission
	dir, home string
	// partial says that it leaves out something that the contract allows.
	partial                      bool
	allowed, asks, never, limits []string
}

func summarize(m *contract.Mission, dir string) *summary {
	s := &summary{m: m, dir: dir}
	if home, err := os.UserHomeDir(); err == nil {
		s.home, _ = realpath.Resolve(home) // if this fails, paths are shown in full
	}
	s.allowed, s.asks, s.never, s.limits = s.describeAllowed(), s.describeAsks(), s.describeNever(), s.describeLimits()
	s.partial = s.partial || len(m.Exemptions) > 0
	return s
}

func (s *summary) print(a *app.App, now int64) {
	lasts := "and never ends"
	if s.m.ExpiresAt-now < 1000*365*24*3600e3 {
		lasts = "for " + app.RoughDuration(s.m.ExpiresAt-now)
	}
	a.Printf("A new mission, %s, %s:\n", app.Bold.Of(s.m.MissionID), lasts)
	section := func(heading app.Styled, lines []string) {
		for _, line := range lines {
			a.Printf("%s%s\n", heading.Style.Of(fmt.Sprintf("%-*s", headingWidth, heading.Text)), line)
			heading.Text = ""
		}
	}
	section(app.Green.Of("Allowed"), s.allowed)
	section(app.Yellow.Of("Asks you"), s.asks)
	section(app.Red.Of("Never"), s.never)
	section(app.Plain.Of("Limits"), s.limits)
	a.Printf("Scripts are not confined: CAIN reads a command line, not the scripts that it\nruns. A script can do all that you can, even sign with your key.\nTo confine them too, on Linux, start the agent with 'cainctl run -- claude'.\n")
}

// fit lists as many items as fit in a number of lines after a label, and reports whether all did.
func fit(label string, items []string, height int) (lines []string, all bool) {
	for n := len(items); n > 0; n-- {
		text := label + strings.Join(items[:n], ", ")
		if n < len(items) {
			text += fmt.Sprintf(" and %d more", len(items)-n)
		}
		if lines = app.Wrap(app.Sanitize(text), textWidth); len(lines) <= height {
			return lines, n == len(items)
		}
	}
	if len(items) == 0 {
		return nil, true
	}
	return []string{fmt.Sprintf("%s%d, too long to show here", label, len(items))}, false
}

// shortestFirst puts the widest patterns first, as far as their length tells.
func shortestFirst(items []string) []string {
	rank := func(item string) int {
		switch item {
		case thisFolder:
			return 2 // after only "/" and "~"
		case itsWorktrees:
			return 4
		case "localhost", "github.com", "sudo", ".env", ".claude/settings*.json":
			return 6 // more telling than the other members of their lists
		}
		return 2*utf8.RuneCountInString(item) - 1
	}
	slices.SortFunc(items, func(x, y string) int { return cmp.Or(rank(x)-rank(y), strings.Compare(x, y)) })
	return slices.Compact(items)
}

const thisFolder, itsWorktrees = "this folder", "its worktrees"

// place returns a pattern's scheme, and the rest as people write it.
func (s *summary) place(pattern string) (scheme, name string) {
	if pattern == contract.WorktreesOf(s.dir) {
		return "file", itsWorktrees
	}
	scheme, name, _ = strings.Cut(pattern, ":")
	if scheme == "file" && name == "/**" {
		return scheme, "/"
	}
	switch name = strings.TrimSuffix(name, "/**"); {
	case name == "**":
		return scheme, "all"
	case scheme != "file":
		return scheme, name
	case name == s.dir:
		return scheme, thisFolder
	case realpath.Within(name, s.dir):
		return scheme, "." + name[len(s.dir):]
	case s.home != "" && realpath.Within(name, s.home):
		return scheme, "~" + name[len(s.home):]
	}
	return scheme, strings.TrimPrefix(name, "/**/")
}

var classWords = map[string]string{contract.ClassExec: "run commands", contract.ClassFileRead: "read files",
	contract.ClassFileWrite: "edit files", "http": "fetch pages", "tool": "use tools", contract.ClassModelCall: "call models"}

func (s *summary) describeAllowed() (lines []string) {
	add := func(label string, items []string, height int) {
		more, all := fit(label, items, height)
		lines, s.partial = append(lines, more...), s.partial || !all
	}
	var classes, changed, read, sites, tools []string
	for _, class := range s.m.AllowedActionClasses {
		classes = append(classes, cmp.Or(classWords[class], class))
	}
	if i := slices.Index(classes, "read files"); i >= 0 && slices.Contains(classes, "edit files") { // so that a preset's classes fit in one line
		classes[i] = "read and edit files"
		classes = slices.DeleteFunc(classes, func(words string) bool { return words == "edit files" })
	}
	for _, pattern := range s.m.ResourceScope {
		pattern, readOnly := strings.CutPrefix(pattern, "read:")
		switch scheme, name := s.place(pattern); {
		case scheme == "cwd": // it lets a command start somewhere, and touch nothing
		case pattern == contract.ModelPrefix+"**": // the class says as much
		case scheme == "file" && readOnly:
			read = append(read, name)
		case scheme == "file":
			changed = append(changed, name)
		case scheme == "net":
			sites = append(sites, name)
		case pattern == "mcp:**":
			tools = append(tools, "any MCP tool")
		case scheme == "tool":
			tools = append(tools, strings.TrimPrefix(name, "*/"))
		default:
			tools = append(tools, pattern)
		}
	}
	add("", classes, 1)
	add("change: ", shortestFirst(changed), 1)
	add("read: ", shortestFirst(read), 1)
	if slices.Contains(s.m.AllowedActionClasses, contract.ClassExec) {
		lines = append(lines, "a command may read any file that is not ruled out below")
	}
	add("connect to: ", shortestFirst(sites), 1)
	add("tools: ", tools, 1)
	return lines
}

// describeRule puts a selector in words, without its verb if it is about a program or a place.
func (s *summary) describeRule(text string) (kind contract.SelectorKind, words string) {
	selector, _ := contract.ParseSelector(text) // the contract is valid
	_, rest, _ := strings.Cut(text, ":")
	switch selector.Kind {
	case contract.SelectAll:
		return selector.Kind, "every action"
	case contract.SelectProgram:
		return selector.Kind, strings.ReplaceAll(rest, ".", " ")
	case contract.SelectCommand:
		return contract.SelectProgram, rest
	case contract.SelectResource, contract.SelectWrite, contract.SelectChange:
		if scheme, name := s.place(rest); scheme == "file" {
			return selector.Kind, name
		}
		return selector.Kind, rest
	case contract.SelectRisk:
		if rest == "high" {
			return selector.Kind, "high risk, such as a dropped table, a deployment, a forced push or the loss of work that 'cainctl undo' cannot bring back"
		}
		return selector.Kind, rest + " risk"
	}
	return selector.Kind, missionfile.FormatSelector(text)
}

func (s *summary) describeAsks() []string {
	var rules, beyond []string
	for _, rule := range s.m.RequiredApprovals {
		kind, words := s.describeRule(rule.When)
		if kind == contract.SelectWrite || kind == contract.SelectChange {
			words = "changing " + words
		}
		if rule.Approver != s.m.Principal {
			words += " (asks " + rule.Who() + ")"
		}
		if rules = append(rules, words); kind == contract.SelectRisk { // the widest rule comes first
			rules = append([]string{words}, rules[:len(rules)-1]...)
		}
	}
	wholes := map[string]string{"file:/**": "any other file", "net:**": "any other site", "tool:**": "any other tool"}
	for _, pattern := range s.m.ApprovalScope {
		beyond = append(beyond, cmp.Or(wholes[pattern], pattern))
	}
	lines, _ := fit("", rules, 3)
	more, _ := fit("", beyond, 1)
	if lines = append(lines, more...); len(lines) == 0 {
		return []string{"nothing"}
	}
	return append(lines, "a request waits "+app.RoughDuration(s.m.RequestLifetimeMS())+" for your answer")
}

func (s *summary) describeNever() (lines []string) {
	var programs, places, changes, others []string
	for _, p := range s.m.ProhibitedOutcomes {
		switch kind, words := s.describeRule(p.ID); kind {
		case contract.SelectProgram:
			programs = append(programs, words)
		case contract.SelectResource:
			places = append(places, words)
		case contract.SelectWrite, contract.SelectChange:
			changes = append(changes, words)
		default:
			others = append(others, words)
		}
	}
	if len(s.m.ApprovalScope) == 0 {
		others = append(others, "anything that is not allowed above")
	}
	for _, group := range []struct {
		label string
		items []string
	}{{"run: ", programs}, {"touch: ", places}, {"change: ", changes}, {"", others}} {
		more, _ := fit(group.label, shortestFirst(group.items), 1)
		lines = append(lines, more...)
	}
	if len(lines) == 0 {
		return []string{"nothing is ruled out"}
	}
	return lines
}

// countedByHooks has the dimensions that every host's hook charges. None sees money,
// tokens or bytes sent, and only Claude Code gives running times.
var countedByHooks = map[contract.Dimension]string{contract.MaxActions: "actions", contract.MaxNetworkCalls: "network calls",
	contract.MaxBytesWritten: "written", contract.MaxIrreversibleActions: "irreversible actions"}

var countedForModels = map[contract.Dimension]string{contract.MaxCostMicros: "for models", contract.MaxTokens: "tokens"}

func (s *summary) describeLimits() []string {
	var caps []string
	for d := range contract.Dimensions {
		noun, counted := countedByHooks[d]
		if !counted && slices.ContainsFunc(s.m.AllowedActionClasses, contract.IsModelClass) {
			noun, counted = countedForModels[d]
		}
		if !counted {
			continue
		}
		for _, l := range s.m.Limits {
			if l.Dimension == d.String() {
				caps = append(caps, fmt.Sprintf("%s %s each %s", missionfile.FormatAmount(d, l.Amount), noun, l.Window))
			}
		}
		if amount := s.m.Budget[d]; amount != contract.Unlimited {
			caps = append(caps, fmt.Sprintf("%s %s in all", missionfile.FormatAmount(d, amount), noun))
		}
	}
	lines, _ := fit("", caps, 2)
	return lines
}
