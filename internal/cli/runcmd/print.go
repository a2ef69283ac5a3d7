package runcmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/enforce/egress"
)

// shown is how many items a section lists.
const shown = 8

// A section is a label and its items, one to a line.
type section struct {
	label app.Styled
	items []string
}

// print takes one line if nothing happened.
func (s *summary) print(a *app.App) {
	length := time.Duration(s.RuntimeMS) * time.Millisecond
	if length > time.Minute {
		length = length.Round(time.Second)
	}
	sections := slices.DeleteFunc([]section{
		{app.Dim.Of("Changed"), s.changeLines()},
		{app.Dim.Of("Reached"), s.hostLines()},
		{app.Dim.Of("Models"), s.modelLines()},
		{app.Dim.Of("Tools"), s.toolLines()},
		{app.Red.Of("Refused"), s.refusalLines()},
		{app.Yellow.Of("Warning"), s.Warnings},
	}, func(part section) bool { return len(part.items) == 0 })
	if len(sections) == 0 && s.Undo == "" {
		a.Printf("cainctl: ran for %s under %s; it changed nothing in the workspace, and reached no host\n", length, s.Mission)
		return
	}
	a.Printf("cainctl: ran for %s under %s\n", length, s.Mission)
	if s.Undo != "" {
		sections = append(sections, section{app.Dim.Of("Undo"), []string{s.Undo}})
	} else if len(s.Changes) > 0 {
		sections = append(sections, section{app.Dim.Of("Undo"), []string{"not possible: no restore point was saved"}})
	}
	for _, part := range append(sections, section{app.Dim.Of("Details"), []string{s.Details}}) {
		for _, item := range part.items {
			a.Printf("  %s%s\n", part.label.Style.Of(fmt.Sprintf("%-9s", part.label.Text)), item)
			part.label.Text = ""
		}
	}
}

func firstOf(lines []string) []string {
	if len(lines) > shown+1 {
		return append(lines[:shown], fmt.Sprintf("and %d more", len(lines)-shown))
	}
	return lines
}

func (s *summary) changeLines() (lines []string) {
	counts := map[string]int{}
	for _, c := range s.Changes {
		counts[c.Change]++
		lines = append(lines, fmt.Sprintf("%-9s %s", c.Change, app.Brief(c.Path, 200)))
	}
	if len(lines) > shown+1 {
		var totals []string
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			totals = append(totals, fmt.Sprint(counts[kind], " ", kind))
		}
		lines = firstOf(lines)
		lines[shown] += "; in all " + strings.Join(totals, ", ")
	}
	switch {
	case s.ChangesCut:
		lines = append(lines, "this list is incomplete")
	case len(lines) == 0 && s.Undo != "":
		lines = []string{"only git's own files"}
	}
	return lines
}

func (s *summary) hostLines() (lines []string) {
	// The hosts that were sent most come first, since the list may be cut.
	for _, h := range slices.SortedStableFunc(slices.Values(s.Hosts), func(a, b egress.Host) int { return cmp.Compare(b.Sent, a.Sent) }) {
		lines = append(lines, fmt.Sprintf("%s: %s sent, %s received", h.Name, size(h.Sent), size(h.Received)))
	}
	return firstOf(lines)
}

func (s *summary) modelLines() (lines []string) {
	m := s.Models
	if m.Calls > 0 {
		lines = append(lines, fmt.Sprintf("%s for %s and %s", missionfile.FormatAmount(contract.MaxCostMicros, m.CostMicros), counted(m.Calls, "call"), counted(m.Tokens, "token")))
	}
	if m.Unsettled > 0 {
		lines = append(lines, counted(m.Unsettled, "call")+" could not be settled, so the worst case stays charged")
	}
	return lines
}

func (s *summary) toolLines() []string {
	if s.Hooks.Calls == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s through the hooks, %d stopped", counted(s.Hooks.Calls, "call"), s.Hooks.Stops)}
}

func (s *summary) refusalLines() (lines []string) {
	for _, code := range slices.Sorted(maps.Keys(s.Models.Refusals)) {
		lines = append(lines, fmt.Sprintf("%s (%s)", counted(s.Models.Refusals[code], "model call"), code))
	}
	for _, r := range s.RefusedHosts {
		line := app.Brief(r.Reason, 400)
		if !strings.HasPrefix(line, r.Host+" ") {
			line = app.Brief(r.Host, 100) + ": " + line
		}
		lines = append(lines, line+times(r.Count))
	}
	for _, reason := range s.Hooks.Reasons {
		lines = append(lines, app.Brief(reason, 200))
	}
	return firstOf(lines)
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func times(n int) string {
	if n < 2 {
		return ""
	}
	return fmt.Sprintf(" (%d times)", n)
}

func size(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n, " B")
	}
	value, unit := float64(n)/1000, 0
	for ; value >= 999.95; unit++ {
		value /= 1000
	}
	return fmt.Sprintf("%.1f %cB", value, "kMGTPE"[unit])
}
