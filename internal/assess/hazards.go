package assess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/hazard"
)

// noteUse keeps a file that the current command or redirection uses, for package hazard.
func (w *walker) noteUse(dirs []string, name string, access forecast.Access, tree bool) {
	if len(name) > maxPathBytes {
		name = computed
	}
	u := hazard.Use{Name: argvWord(name), Dirs: dirs, Access: access, Tree: tree, Elsewhere: w.recorder.remote > 0,
		Call: len(w.calls) - 1, Start: w.part.Start, End: w.part.End}
	if slices.ContainsFunc(dirs, func(dir string) bool { return !literal(dir) }) {
		u.Dirs = nil
		for _, dir := range dirs {
			u.Dirs = append(u.Dirs, argvWord(dir))
		}
	}
	if w.redirection != "" {
		u.Call, u.Appends = -1, strings.HasSuffix(w.redirection, ">>")
	} else if u.Call < 0 || w.calls[u.Call].Start != u.Start {
		return // the value of a variable, which no command has used yet
	}
	w.uses = append(w.uses, u)
}

func (w *walker) hazardLine() hazard.Line {
	return hazard.Line{Text: w.line, Calls: w.calls, Uses: w.uses}
}

// findHazards fills in an action's hazards, and returns the part of the line that has each.
// w has walked its command line, or is nil for another class.
func findHazards(a *forecast.Assessment, r Request, w *walker) (parts []span) {
	reader := hazard.Reader{Paths: r.Paths}
	file, isFile := strings.CutPrefix(r.Resource, "file:")
	if w != nil && isFile {
		reader.Paths.Root = cmp.Or(r.Paths.Root, path.Clean(file))
	}
	for _, dir := range []*string{&reader.Paths.Root, &reader.Paths.TmpDir} {
		if *dir == "/" {
			*dir = "" // the whole machine is neither a workspace nor temporary
		}
	}
	reader.Walk = func(line string) hazard.Line {
		inner := newWalker(line, r.Paths)
		inner.walk(r.Resource)
		return inner.hazardLine()
	}
	switch {
	case w != nil:
		reader.Line(w.hazardLine())
	case r.Class == "file.read" && isFile:
		reader.File(file, forecast.AccessRead)
	case r.Class == "file.write" && isFile:
		reader.File(file, forecast.AccessWrite)
	case r.Class == "tool" && r.Input != nil:
		reader.Tool(r.Resource, *r.Input)
	case r.Class == "tool":
		reader.Tool(r.Resource, "")
	}
	report := reader.Report()
	a.Pushes = report.Pushes
	if report.Incomplete && !a.Opaque {
		a.Effects, a.Opaque, a.Reason, a.UnresolvedBP = withUnknown(a.Effects), true, reasonTooComplex, wholeBP
	}
	for _, f := range report.Findings {
		a.Hazards = append(a.Hazards, forecast.Hazard{Name: f.Name, Extent: f.Extent})
		parts = append(parts, span{Start: f.Start, End: f.End})
	}
	return parts
}

func withUnknown(effects []string) []string {
	effects = slices.DeleteFunc(effects, func(e string) bool { return e == contract.EffectRead || e == contract.EffectUnknown })
	return slices.Sorted(slices.Values(append(effects, contract.EffectUnknown)))
}
