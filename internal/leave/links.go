package leave

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/realpath"
)

// A detour is a path of a command line that a symbolic link leads somewhere
// other than the cluster will think.
type detour struct {
	spelled, real string
	assess.Path
}

// checkLinks refuses a line if a link changes the answer: the cluster would
// allow a path as it is spelled, but not the file that it leads to.
func checkLinks(ctx context.Context, agent *client.Client, mission, dir, line string) error {
	detours, err := findDetours(assess.Paths(dir, line))
	if err != nil || len(detours) == 0 {
		return err
	}
	bounds, err := ReadBounds(ctx, agent, mission)
	if err != nil {
		return err
	}
	for _, d := range detours {
		if code, why := d.evades(bounds); code != "" {
			return &client.Error{Code: code, Message: fmt.Sprintf(
				"%q leads through a symbolic link to %q, which %s; name the real path, or do without it", d.spelled, d.real, why)}
		}
	}
	return nil
}

func findDetours(paths []assess.Path) (detours []detour, err error) {
	for _, p := range paths {
		for _, name := range expand(p.Glob) {
			resolve := realpath.Resolve
			if p.Access == forecast.AccessDelete && !p.Tree {
				resolve = resolveParent // it is the link that goes
			}
			real, err := resolve(name)
			switch spelled := path.Clean(name); {
			case err != nil && (p.Access == forecast.AccessRead || errors.Is(err, fs.ErrPermission)):
				// A word that is merely named need not be a path.
			case err != nil:
				return nil, err
			case real != spelled:
				detours = append(detours, detour{spelled, real, p})
			}
		}
	}
	return detours, nil
}

func resolveParent(name string) (string, error) {
	dir, base := path.Split(name)
	dir, err := realpath.Resolve(dir)
	return path.Join(dir, base), err
}

var globQuoter = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`)

// expand returns the names that a glob stands for now. It cleans none of them,
// as filepath.Glob would: "link/.." is not ".".
func expand(glob string) []string {
	star := strings.IndexByte(glob, '*')
	if star < 0 {
		return []string{glob}
	}
	dir := glob[:strings.LastIndexByte(glob[:star], '/')+1]
	segment, rest, more := strings.Cut(glob[len(dir):], "/")
	real, err := realpath.Resolve(dir)
	if err != nil {
		return []string{dir}
	}
	matches, _ := filepath.Glob(strings.ReplaceAll(globQuoter.Replace(real), "*", `\*`) + "/" + globQuoter.Replace(segment)) // all is quoted
	var names []string
	for _, match := range matches {
		switch base := path.Base(match); {
		case base[0] == '.' && segment[0] == '*': // the shell's "*" skips hidden files
		case more && !strings.Contains(base, "*"):
			names = append(names, expand(dir+base+"/"+rest)...)
		default:
			names = append(names, dir+base)
		}
	}
	return names
}

// evades names the rule that holds for the real path and not for the spelled one.
func (d detour) evades(b Bounds) (code api.Code, why string) {
	spelled, spelledErr := d.pattern(d.spelled)
	real, realErr := d.pattern(d.real)
	if spelledErr != nil || realErr != nil {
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
		if scope, err := contract.ParseScope(patterns); changes && (err != nil || scope.Covers(spelled) && !scope.Covers(real)) {
			return api.CodeOutOfScope, "is outside the scope"
		}
	}
	misses := func(rule string) bool {
		s, err := contract.ParseSelector(rule)
		applies := err == nil && (s.Kind == contract.SelectResource || s.Kind == contract.SelectWrite && changes)
		return applies && s.TouchesEnding(real, d.Ending) && !s.TouchesEnding(spelled, d.Ending)
	}
	for _, p := range b.Mission.Mission.ProhibitedOutcomes {
		if misses(p.ID) {
			return api.CodeProhibitedOutcome, fmt.Sprintf("matches the prohibited outcome %q", p.ID)
		}
	}
	for _, a := range b.Mission.Mission.RequiredApprovals {
		if misses(a.When) {
			return api.CodeOutOfScope, fmt.Sprintf("needs the approval of %s", a.Approver)
		}
	}
	return "", ""
}

func (d detour) pattern(name string) (contract.Pattern, error) {
	if d.Tree {
		name = path.Join(name, "**")
	}
	return contract.ParsePattern(realpath.Resource(name))
}
