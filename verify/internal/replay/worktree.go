package replay

import (
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/mission"
)

// A worktree is a linked worktree, and the main working tree of its repository.
type worktree struct{ dir, main mission.Pattern }

// worktreeIn returns the worktree that the stakes name, if a scope has the worktrees of its repository, or else nil.
func (a *requestedAction) worktreeIn(scope *mission.Scope) *worktree {
	paths := a.Stakes.Paths
	dir, dirErr := mission.ParseResource("file:" + paths.Worktree)
	main, mainErr := mission.ParseResource("file:" + paths.Main)
	holds := func(other string) bool { return strings.HasPrefix(other+"/", paths.Worktree+"/") }
	if dirErr != nil || mainErr != nil || paths.Worktree == "/" || holds(paths.Main) || holds(paths.Home) || !allowsReading(scope, "worktrees:"+paths.Main[1:]) {
		return nil
	}
	return &worktree{dir, main}
}

func allowsReading(scope *mission.Scope, text string) bool {
	resource, err := mission.ParseResource(text)
	resource.ReadOnly = true
	return err == nil && scope.Covers(resource)
}

// spellings returns the forms in which selectors see p. A place in the worktree, which may be nil,
// also counts as the same place in the main working tree.
func (w *worktree) spellings(p mission.Pattern) []mission.Pattern {
	all := p.Spellings()
	if w != nil {
		if moved, ok := p.Folded().Moved(w.dir.Folded(), w.main.Folded()); ok {
			all = append(all, moved)
		}
	}
	return all
}

// acceptWorktree lets selectors see the action's worktree, if the contract's scope allows it.
func (a *requestedAction) acceptWorktree(scope *mission.Scope) error {
	if a.worktree = a.worktreeIn(scope); a.worktree == nil {
		return nil
	}
	return a.describe(a.subject.ExpectedBP)
}

// beyondScope returns what an action needs and a contract's or delegation's scope lacks. If it has the worktrees of
// the repository that the stakes name, a place in the worktree also counts as the same place in the main working tree.
func (a *requestedAction) beyondScope(t *Tenant, scope *mission.Scope) []mission.Pattern {
	needs := a.needsScope
	if a.action.Class == "exec" && slices.Equal(a.subject.Effects, []string{"read"}) && !t.older().checksEveryDirectory && allowsReading(scope, "cwd:any") {
		needs = needs[1:] // the first is the working directory
	}
	beyond := slices.DeleteFunc(slices.Clone(needs), func(p mission.Pattern) bool { return scope.Covers(p) })
	w := a.worktreeIn(scope)
	if w == nil {
		return beyond
	}
	return slices.DeleteFunc(beyond, func(p mission.Pattern) bool {
		moved, ok := p.Moved(w.dir, w.main)
		return ok && scope.Covers(moved)
	})
}
