package exec

import (
	"path/filepath"
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/enforce/workspace"
	"github.com/cain42/cain/internal/util/realpath"
)

// ownPart returns the changes that an action answers for. For a whole agent that leaves out what other actions
// have reported, which would be charged and punished twice, and what only somebody outside can have done.
func (o *observer) ownPart(seen *workspace.Report, id string, sb *sandbox) *workspace.Report {
	if seen == nil || !o.workspace.Enclosing || len(seen.Changed) == 0 {
		return seen
	}
	c := o.command
	effects, _ := assess.EffectsOf(assess.Request{Class: contract.ClassExec, Resource: realpath.Resource(c.Dir), Input: &c.line})
	if !slices.ContainsFunc(effects, func(e string) bool { return e != contract.EffectRead && e != contract.EffectNetwork }) {
		return nil // the edits of a person who works beside "tail -f" would count as a divergence
	}
	reported := o.reportedByOthers(id)
	own := seen.Without(func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.Dir, path)
		}
		return reported[path] || sb.cannotChange(path) || o.isClientState(path)
	}).From(c.Dir, o.isClientState)
	// With a part left out, the absence of an effect says nothing about the forecast.
	own.Truncated = own.Truncated || len(own.Changed) < len(seen.Changed)
	return own
}

// reportedByOthers returns the paths that an action's end found just as another action had left them.
func (o *observer) reportedByOthers(id string) map[string]bool {
	reported := map[string]bool{}
	if o.workspace.Store == "" {
		return reported
	}
	var own []restore.FileChange
	others := map[string][]*restore.Version{}
	for action, err := range restore.Recorded(o.workspace.Store, o.began) {
		switch {
		case err != nil || !action.Finished:
		case action.ID == id:
			own = slices.Collect(action.Files())
		default:
			for change := range action.Files() {
				others[change.Path] = append(others[change.Path], change.After)
			}
		}
	}
	for _, change := range own {
		reported[change.Path] = slices.ContainsFunc(others[change.Path], change.After.Same)
	}
	return reported
}

// cannotChange reports whether the kernel kept an isolated command from changing a path.
func (s *sandbox) cannotChange(path string) bool {
	return s.isolated() && (!s.policy.Reaches(path, true) || slices.ContainsFunc(s.covered, func(dir string) bool { return realpath.Within(path, dir) }))
}
