package replay

import (
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/mission"
)

// beyondScope returns what an action needs and a contract's or delegation's scope lacks. If it has the worktrees of
// the repository that the stakes name, a place in the worktree also counts as the same place in the main
// working tree, for the scope and for selectors.
func (a *requestedAction) beyondScope(t *Tenant, scope *mission.Scope) []mission.Pattern {
	has := func(text string) bool {
		resource, err := mission.ParseResource(text)
		resource.ReadOnly = true
		return err == nil && scope.Covers(resource)
	}
	needs, paths := a.needsScope, a.Stakes.Paths
	if a.action.Class == "exec" && slices.Equal(a.subject.Effects, []string{"read"}) && !t.older().checksEveryDirectory && has("cwd:any") {
		needs = needs[1:] // the first is the working directory
	}
	beyond := slices.DeleteFunc(slices.Clone(needs), func(p mission.Pattern) bool { return scope.Covers(p) })
	from, fromErr := mission.ParseResource("file:" + paths.Worktree)
	to, toErr := mission.ParseResource("file:" + paths.Main)
	holds := func(dir string) bool { return strings.HasPrefix(dir+"/", paths.Worktree+"/") }
	if fromErr != nil || toErr != nil || paths.Worktree == "/" || holds(paths.Main) || holds(paths.Home) || !has("worktrees:"+paths.Main[1:]) {
		return beyond
	}
	for _, list := range []*[]mission.Pattern{&a.subject.Named, &a.subject.Written} {
		for _, p := range *list {
			if moved, ok := p.Moved(from.Folded(), to.Folded()); ok {
				*list = append(*list, moved)
			}
		}
	}
	return slices.DeleteFunc(beyond, func(p mission.Pattern) bool {
		moved, ok := p.Moved(from, to)
		return ok && scope.Covers(moved)
	})
}
