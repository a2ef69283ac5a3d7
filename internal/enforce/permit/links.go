package permit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/util/realpath"
)

// A linkedPath is a path in a command line that goes through a symbolic link, and so
// names a different file from the one that the cluster assesses.
type linkedPath struct {
	written, real string
	assess.Path
}

// checkLinks refuses a line if a link changes the answer: the cluster would
// allow a path as it is written, but not the file that it leads to.
func checkLinks(ctx context.Context, agent *client.Client, mission string, line assess.Request, view *stakes.View) error {
	linked, err := findLinkedPaths(assess.PathsOf(line), view)
	if err != nil || len(linked) == 0 {
		return err
	}
	bounds, err := ReadBounds(ctx, agent, mission)
	if err != nil {
		return err
	}
	bounds = bounds.InWorktree(line.Paths)
	for _, d := range linked {
		code, why := d.bypassedRule(bounds)
		if code == "" {
			code, why = d.hiddenHazard(&bounds.Mission.Mission, line)
		}
		if code != "" {
			how := "leads through a symbolic link to"
			if realpath.Fold(d.written) == realpath.Fold(d.real) {
				how = "is another spelling of"
			}
			return &client.Error{Code: code, Message: fmt.Sprintf("%q %s %q, which %s; name the real path, or do without it", d.written, how, d.real, why)}
		}
	}
	return nil
}

func findLinkedPaths(paths []assess.Path, view *stakes.View) (linked []linkedPath, err error) {
	e := expander{view: view}
	seen := map[assess.Path]bool{}
	for _, p := range paths {
		if p.Start, p.End = 0, 0; seen[p] {
			continue
		}
		seen[p] = true
		names := e.expand("", p.Glob)
		if e.exhausted() {
			return nil, &client.Error{Code: api.CodeTooLarge, Message: fmt.Sprintf(
				"%.200q stands for too many files to check for links; name their folder, or fewer of them", p.Glob)}
		}
		for _, name := range names {
			resolve := view.Resolve
			if p.Access == forecast.AccessDelete && !p.Tree {
				resolve = view.ResolveParent // the link is deleted, not its target
			}
			real, err := resolve(name)
			switch written := path.Clean(name); {
			case err != nil && (p.Access == forecast.AccessRead || errors.Is(err, fs.ErrPermission)):
				// An argument that is only mentioned need not be a path.
			case err != nil:
				return nil, err
			case real != written:
				linked = append(linked, linkedPath{written, real, p})
			}
		}
	}
	return linked, nil
}

var globQuoter = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`)

// One line's wildcards may match at most maxMatched names and list at most maxListed,
// because patterns such as "*/../*" grow exponentially.
const maxMatched, maxListed = 50_000, 1_000_000

type expander struct {
	view            *stakes.View
	matched, listed int
}

func (e *expander) exhausted() bool { return e.matched > maxMatched || e.listed > maxListed }

// expand returns the names that a glob stands for now, after the plain text
// prefix. It cleans none of them, as filepath.Glob would: "link/.." is not ".".
func (e *expander) expand(prefix, glob string) (names []string) {
	star := strings.IndexByte(glob, '*')
	if star < 0 {
		return []string{prefix + glob}
	}
	start := strings.LastIndexByte(glob[:star], '/') + 1
	dir := prefix + glob[:start]
	segment, rest, more := strings.Cut(glob[start:], "/")
	real, err := e.view.Resolve(dir)
	if err != nil {
		return []string{dir}
	}
	entries, _ := e.view.ReadDir(real) // the shell finds nothing there either
	e.listed += len(entries)
	pattern := globQuoter.Replace(segment)
	for _, entry := range entries {
		base := entry.Name()
		// The shell's "*" skips hidden files.
		if ok, _ := path.Match(pattern, base); !ok || base[0] == '.' && segment[0] == '*' {
			continue
		}
		e.matched++
		switch {
		case e.exhausted():
			return nil
		case more:
			names = append(names, e.expand(dir+base+"/", rest)...)
		default:
			names = append(names, dir+base)
		}
	}
	return names
}

// bypassedRule names the rule that applies to the real path but not to the written one.
func (d linkedPath) bypassedRule(b Bounds) (code api.Code, why string) {
	written, writtenErr := d.pattern(d.written)
	real, realErr := d.pattern(d.real)
	if writtenErr != nil || realErr != nil {
		return api.CodeOutOfScope, "cannot be checked against the mission"
	}
	changes := d.Access != forecast.AccessRead
	scopes := slices.Clone(b.Scopes)
	for _, step := range b.Mission.Plan.Steps {
		if step.Class == contract.ClassExec && strings.HasSuffix(step.Resource, "/**") {
			scopes = append(scopes, []string{step.Resource})
		}
	}
	for _, patterns := range scopes {
		if scope, err := contract.ParseScope(patterns); changes && (err != nil || scope.Covers(written) && !scope.Covers(real)) {
			return api.CodeOutOfScope, "is outside the scope"
		}
	}
	// The principal would be asked about the path as it is written, if at all.
	if m := b.Mission.Mission; changes && len(m.ApprovalScope) > 0 {
		if scope, err := contract.ParseScope(m.ResourceScope); err != nil || !scope.Covers(real) {
			return api.CodeOutOfScope, "is outside the scope"
		}
	}
	exempt := d.onlyWrittenIsExempt(b.Mission.Mission.Exemptions, written, real)
	return d.missedRule(&b.Mission.Mission, exempt, func(rule string) string { return rule })
}

// missedRule names the selector that matches the real path, once spell has rewritten it, but not the written one.
func (d linkedPath) missedRule(m *contract.Mission, writtenIsExempt bool, spell func(string) string) (code api.Code, why string) {
	written, writtenErr := d.pattern(d.written)
	real, realErr := d.pattern(d.real)
	if writtenErr != nil || realErr != nil {
		return api.CodeOutOfScope, "cannot be checked against the mission"
	}
	changes := d.Access != forecast.AccessRead
	misses := func(rule string, exempt bool) bool {
		s, err := contract.ParseSelector(rule)
		respelt, _ := contract.ParseSelector(spell(rule)) // only a pattern that parses is used
		applies := err == nil && (s.Kind == contract.SelectResource || (s.Kind == contract.SelectWrite || s.Kind == contract.SelectChange) && changes)
		return applies && respelt.TouchesEnding(real, d.Ending) && (exempt || !s.TouchesEnding(written, d.Ending))
	}
	for _, p := range m.ProhibitedOutcomes {
		if misses(p.ID, false) {
			return api.CodeProhibitedOutcome, fmt.Sprintf("matches the prohibited outcome %q", p.ID)
		}
	}
	for _, a := range m.RequiredApprovals {
		if misses(a.When, writtenIsExempt) {
			return api.CodeOutOfScope, fmt.Sprintf("needs the approval of %s", a.Who())
		}
	}
	return "", ""
}

// onlyWrittenIsExempt reports whether the link leads out of the resources that are exempt.
func (d linkedPath) onlyWrittenIsExempt(exemptions []string, written, real contract.Pattern) bool {
	var scope contract.Scope
	for _, text := range exemptions {
		if text, isResource := strings.CutPrefix(text, string(contract.ExemptResource)+":"); isResource {
			if d.Access == forecast.AccessRead {
				text = strings.TrimPrefix(text, "read:")
			}
			pattern, _ := contract.ParsePattern(text) // the contract is valid
			scope = append(scope, pattern)
		}
	}
	return scope.Covers(written) && !scope.Covers(real)
}

// hiddenHazard names a rule on hazards or risk that the real path could meet, by a hazard that the written one lacks.
func (d linkedPath) hiddenHazard(m *contract.Mission, request assess.Request) (code api.Code, why string) {
	hazards := func(name string) forecast.Assessment {
		verb := map[forecast.Access]string{forecast.AccessRead: "cat", forecast.AccessWrite: "tee", forecast.AccessDelete: "rm -r"}[d.Access]
		request.Input = new(verb + " '" + strings.ReplaceAll(name, "'", `'\''`) + "'")
		return assess.Assess(request)
	}
	written := hazards(d.written)
	for _, h := range hazards(d.real).Hazards {
		if written.Hazard(h.Name) != nil {
			continue
		}
		rule := string(contract.SelectHazard) + ":" + h.Name
		if slices.ContainsFunc(m.ProhibitedOutcomes, func(p contract.Prohibition) bool { return p.ID == rule }) {
			return api.CodeProhibitedOutcome, fmt.Sprintf("matches the prohibited outcome %q", rule)
		}
		for _, a := range m.RequiredApprovals {
			if a.When == rule || strings.HasPrefix(a.When, string(contract.SelectRisk)+":") {
				return api.CodeOutOfScope, fmt.Sprintf("has the hazard %s, and may need the approval of %s", h.Name, a.Who())
			}
		}
	}
	return "", ""
}

func (d linkedPath) pattern(name string) (contract.Pattern, error) {
	if d.Tree {
		name = path.Join(name, "**")
	}
	return contract.ParsePattern(realpath.Resource(name))
}
