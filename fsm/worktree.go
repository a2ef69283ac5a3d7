package fsm

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/internal/match"
)

// findWorktree accepts the runner's word on a linked worktree, if the mission's scope has that repository's worktrees.
func (d *decision) findWorktree() {
	p := pathsOf(d.args.Stakes)
	if p.Worktree != "" && d.hasWorktrees(d.mission.terms.permissions, p.Main) {
		d.worktree = p
	}
}

func (d *decision) hasWorktrees(scope *authority.Permissions, main string) bool {
	return scope.Allows(match.Split(contract.WorktreesOf(main)), false, d.meter)
}

// inMain returns what a resource or pattern in the accepted worktree stands for in the main working tree.
func (s *subject) inMain(text string) (counterpart string, ok bool) {
	return moveFile(text, s.worktree.Worktree, s.worktree.Main)
}

// inMainFolded is inMain for selectors, which take a path in any case.
func (s *subject) inMainFolded(text string) (counterpart string, ok bool) {
	if s.worktree.Worktree == "" {
		return "", false
	}
	return moveFile(strings.ToLower(text), strings.ToLower(s.worktree.Worktree), s.worktree.Main)
}

// moveFile replaces the folder from, if it is set and a file's resource or pattern is in it.
func moveFile(text, from, to string) (moved string, ok bool) {
	rest, ok := strings.CutPrefix(text, "file:"+from)
	if from == "" || !ok || rest != "" && rest[0] != '/' {
		return "", false
	}
	return "file:" + to + rest, true
}

// withCounterparts adds, for each changed path in the action's worktree in any case, the same path in the main working tree.
func (a *action) withCounterparts(changed []string) []string {
	if a.Worktree == "" {
		return changed
	}
	all, worktree := slices.Clone(changed), strings.ToLower(a.Worktree)+"/"
	for _, entry := range changed {
		file := strings.TrimPrefix(entry, "file:")
		if !path.IsAbs(file) {
			file = strings.TrimPrefix(a.Resource, "file:") + "/" + entry
		}
		if rest, ok := strings.CutPrefix(strings.ToLower(path.Clean(file)), worktree); ok {
			all = append(all, a.Main+"/"+rest)
		}
	}
	return all
}

// inScopeIndirectly reports whether the mission's or a delegation's scope has a place without a pattern for it: as its counterpart
// in the main working tree, or as the working directory of a line that only reads.
func (d *decision) inScopeIndirectly(scope *authority.Permissions, p place) bool {
	counterpart, inWorktree := d.inMain(p.text)
	inWorktree = inWorktree && (scope == d.mission.terms.permissions || d.hasWorktrees(scope, d.worktree.Main))
	switch {
	case inWorktree && p.isResource && scope.Allows(match.Split(counterpart), d.writes, d.meter):
		return true
	case inWorktree && !p.isResource:
		return scope.Covers(match.SplitPattern(counterpart), d.meter)
	}
	onlyReads := d.Class == contract.ClassExec && d.assessment.Has(contract.EffectRead)
	return p.isResource && onlyReads && !d.old.checksEveryDirectory && scope.Allows(match.Split(contract.AnyDirectory), false, d.meter)
}
