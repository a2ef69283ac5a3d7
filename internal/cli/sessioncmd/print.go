package sessioncmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/sessions"
	"github.com/cain42/cain/internal/config/missionfile"
)

// shownFiles is how many of a call's files are listed, except with --diff.
const shownFiles = 10

func local(ms int64, layout string) string { return time.UnixMilli(ms).Format(layout) }

func length(s *sessions.Session) string {
	d := (time.Duration(s.Ended-s.Began) * time.Millisecond).Round(time.Second)
	if d < time.Minute {
		return d.String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

// cost is empty where nothing reported one, since $0.00 would claim a measurement.
func cost(micros int64) string {
	if micros == 0 {
		return ""
	}
	return missionfile.FormatAmount(contract.MaxCostMicros, micros)
}

func atLeast(n int, more bool) string {
	if more {
		return fmt.Sprint(n, "+")
	}
	return fmt.Sprint(n)
}

func count(n int, style app.Style) app.Styled {
	if n == 0 {
		style = app.Plain
	}
	return style.Of(fmt.Sprint(n))
}

func folder(s *sessions.Session) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(s.Folder+"/", home+"/") {
		return "~" + s.Folder[len(home):]
	}
	return s.Folder
}

// shortID keeps the start of a long id, as far as it takes to tell it from the others.
func shortID(s *sessions.Session, all []*sessions.Session) string {
	id := []rune(s.ID)
	for n := 8; n < len(id) && len(id) > 20; n++ {
		if !slices.ContainsFunc(all, func(o *sessions.Session) bool { return o != s && strings.HasPrefix(o.ID, string(id[:n])) }) {
			return string(id[:n])
		}
	}
	return s.ID
}

func printList(a *app.App, list *sessions.List, q sessions.Query) {
	header := []string{"SESSION", "BEGAN", "LENGTH", "HOST", "MISSION", "FOLDER", "CALLS", "ASKED", "DENIED", "FILES", "COST"}
	var rows [][]any
	for _, s := range list.Sessions {
		place := []rune(cmp.Or(folder(s), "-"))
		if len(place) > 32 {
			place = append([]rune("…"), place[len(place)-31:]...)
		}
		rows = append(rows, []any{app.Brief(shortID(s, list.Sessions), 40), local(s.Began, "2006-01-02 15:04"), length(s), app.Brief(cmp.Or(s.Host, "-"), 16),
			app.Brief(strings.Join(s.Missions, ","), 32), string(place), atLeast(s.Calls, s.Partial), count(s.Asked, app.Yellow), count(s.Denied, app.Red),
			atLeast(s.FilesChanged, s.FilesCut), cmp.Or(cost(s.CostMicros), "-")})
	}
	switch {
	case len(rows) > 0:
		a.Table(header, rows)
	case q == sessions.Query{Limit: q.Limit} && !list.Cut:
		a.Notef("No sessions yet. One appears with an agent's first call.\n")
	default:
		a.Notef("No matching session was found.\n")
	}
	if list.More {
		a.Notef("There are more sessions; --limit lists them.\n")
	}
	warnIfCut(a, list.Coverage)
}

func warnIfCut(a *app.App, c sessions.Coverage) {
	if c.Cut && c.ReadFrom == 0 {
		a.Warnf("reading the journal was cut short; --until reaches further back")
	} else if c.Cut {
		a.Warnf("reading the journal was cut short at %s, so earlier calls are missing; --until and --mission reach further back", local(c.ReadFrom, time.DateTime))
	}
}

func printDetail(a *app.App, d *sessions.Detail, diffs bool) {
	s := d.Session
	a.Field("Session", s.ID)
	a.Field("Host", s.Host)
	a.Field("Folder", folder(s))
	a.Field("Mission", strings.Join(s.Missions, ", ")+", as "+s.Actor)
	a.Field("Began", local(s.Began, "2006-01-02 15:04:05 MST")+", and lasted "+length(s))
	a.Field("Calls", fmt.Sprintf("%s: %d asked, %d denied", atLeast(s.Calls, s.Partial), s.Asked, s.Denied))
	a.Field("Files changed", atLeast(s.FilesChanged, s.FilesCut))
	a.Field("Cost", cmp.Or(cost(s.CostMicros), "not measured"))
	if d.Undo != "" { // on one line, to be copied
		a.Printf("%s%s\n", app.Dim.Of(fmt.Sprintf("%-*s", app.LabelWidth, "Undo it all")), d.Undo)
	}
	day := ""
	for _, c := range d.Calls {
		if today := local(c.At, "Monday 2006-01-02"); today != day {
			day = today
			a.Printf("\n%s\n", app.Bold.Of(day))
		}
		printCall(a, c, diffs)
	}
	if len(d.Calls) == 0 {
		a.Notef("No call matches.\n")
	}
	if d.DiffsCut {
		a.Warnf("the diffs were cut short; --search chooses fewer calls")
	}
	warnIfCut(a, d.Coverage)
}

var (
	verdictStyles = map[sessions.Verdict]app.Style{sessions.Allowed: app.Green, sessions.Asked: app.Yellow, sessions.Denied: app.Red}
	outcomeStyles = map[sessions.Outcome]app.Style{sessions.Failed: app.Red, sessions.Unknown: app.Yellow, sessions.NotRun: app.Dim}
	lineStyles    = map[byte]app.Style{'+': app.Green, '-': app.Red, '@': app.Dim}
)

// proxyRefusals explains the classes under which the proxy of a run journals what it refuses itself.
var proxyRefusals = map[string]string{
	"http.private":  "the address is private or prohibited",
	"http.cluster":  "a run cannot reach the cluster",
	"http.provider": "a run reaches a model provider only through the gateway",
	"http.tunnel":   "only some of the host's paths are allowed, and a tunnel hides them",
	"http.mismatch": "the request named another host",
}

func printCall(a *app.App, c *sessions.Call, diffs bool) {
	const indent = "          "
	a.Printf("%s  %-7s  %-11s  %s  %s\n", local(c.At, time.TimeOnly), verdictStyles[c.Verdict].Of(string(c.Verdict)),
		outcomeStyles[c.Outcome].Of(string(c.Outcome)), app.Dim.Of(app.Brief(c.Tool, 40)), app.Brief(strings.Join(c.What, ", "), 200))
	if c.Verdict != sessions.Allowed {
		why := strings.ToLower(strings.ReplaceAll(string(c.Code), "_", " "))
		if c.Code == api.CodeClassNotAllowed {
			why = cmp.Or(proxyRefusals[c.Tool], why)
		}
		if c.Rule != "" {
			why += ": " + c.Rule
		}
		if c.Answer != "" {
			why += "; " + c.Answer
		}
		if c.AnsweredBy != "" {
			why += " by " + c.AnsweredBy
		}
		a.Printf(indent+"%s %s\n", why, app.Dim.Of(fmt.Sprintf("(cainctl explain %d)", c.Index)))
	}
	if c.CostMicros > 0 {
		a.Printf(indent+"cost %s\n", cost(c.CostMicros))
	}
	if c.BytesSent > 0 {
		a.Printf(indent+"sent %d bytes\n", c.BytesSent)
	}
	for i, f := range c.Files {
		if i == shownFiles && !diffs {
			a.Printf(indent+"and %d more, which --diff lists\n", len(c.Files)-i)
			break
		}
		a.Printf(indent+"%-8s  %s", f.Change, app.Bold.Of(f.Path))
		if f.Note != "" {
			a.Printf(" (%s)", f.Note)
		}
		a.Printf("\n")
		for _, line := range f.Diff {
			a.Printf(indent+"  %s\n", lineStyles[line[0]].Of(strings.ReplaceAll(line, "\t", "    ")))
		}
	}
	if c.FilesCut {
		a.Printf(indent + "the list of files was cut short\n")
	}
	if c.Unfinished {
		a.Printf(indent + "its end has not been reported, so this may not be exactly what it changed\n")
	}
	switch {
	case c.Undone:
		a.Printf(indent+"%s\n", app.Dim.Of("undone since"))
	case c.Undo != "":
		a.Printf(indent+"%s\n", app.Dim.Of("to revert: "+c.Undo))
	case c.NoRestorePoint != "":
		a.Printf(indent+"%s\n", app.Dim.Of("no diff or undo: "+c.NoRestorePoint))
	}
}
