package authority

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/match"
)

// Permissions are the classes and the scope that a mission, grant or delegation
// allows. A nil list sets no bound, which only a grant may do. They never change, so they can be shared.
type Permissions struct {
	Classes []string `json:"classes,omitzero"`
	Scope   []string `json:"scope,omitzero"`
	// In a snapshot, these may stand for the lists. See Lists.
	ClassesAt int `json:"classes_at,omitzero"`
	ScopeAt   int `json:"scope_at,omitzero"`

	classes, scope *list
}

// A list is a list of classes or of patterns, prepared for searches. Its key identifies its contents.
type list struct {
	key     listKey
	members []string
	sorted  []string     // of classes
	index   *match.Scope // of patterns
	bytes   int
}

type listKey [sha256.Size]byte

func newList(members []string, isScope bool) *list {
	if members == nil {
		return nil
	}
	l := &list{key: keyOf(members), members: members}
	for _, member := range members {
		l.bytes += len(member)
	}
	if isScope || len(members) == 0 {
		l.index = match.NewScope(members)
	} else {
		l.sorted = slices.Sorted(slices.Values(members))
	}
	return l
}

// keyOf needs no mark for the kind of list: a pattern has a colon, and a class has none.
func keyOf(members []string) listKey { return sha256.Sum256([]byte(strings.Join(members, "\n"))) }

func permissionsOf(classes, scope *list) *Permissions {
	r := &Permissions{classes: classes, scope: scope}
	if classes != nil {
		r.Classes = classes.members
	}
	if scope != nil {
		r.Scope = scope.members
	}
	return r
}

// NewPermissions takes lists that were validated.
func NewPermissions(classes, scope []string) *Permissions {
	return permissionsOf(newList(classes, false), newList(scope, true))
}

// None allows nothing.
var None = NewPermissions([]string{}, []string{})

// AllowsClass reports whether actions of class are allowed.
func (r *Permissions) AllowsClass(class string) bool {
	if r.Classes == nil {
		return true
	}
	_, found := slices.BinarySearch(r.classes.sorted, class)
	return found
}

// Allows reports whether resource may be read, or changed if write is set.
func (r *Permissions) Allows(resource match.Path, write bool, meter *match.Meter) bool {
	return r.Scope == nil || r.scope.index.Allows(resource, write, meter)
}

// Covers reports whether all of pattern is allowed.
func (r *Permissions) Covers(pattern match.Pattern, meter *match.Meter) bool {
	return r.Scope == nil || r.scope.index.Covers(pattern, meter)
}

// Wildcards is that of the scope's index.
func (r *Permissions) Wildcards() int {
	if r.Scope == nil {
		return 0
	}
	return r.scope.index.Wildcards()
}

// FirstOutside names the first of r's classes or patterns that outer doesn't allow.
func (r *Permissions) FirstOutside(outer *Permissions, meter *match.Meter) (field, value string) {
	if class := outer.firstClassOutside(r.Classes); class != "" {
		return "classes", class
	}
	if pattern := outer.firstPatternOutside(r.Scope, meter); pattern != "" {
		return "scope", pattern
	}
	return "", ""
}

func (r *Permissions) firstClassOutside(classes []string) string {
	for _, class := range classes {
		if !r.AllowsClass(class) {
			return class
		}
	}
	return ""
}

func (r *Permissions) firstPatternOutside(patterns []string, meter *match.Meter) string {
	for _, pattern := range patterns {
		if !r.Covers(match.SplitPattern(pattern), meter) {
			return pattern
		}
	}
	return ""
}

// Contains returns a function that reports whether r allows all that a delegation's permissions do.
// It checks each distinct list once, however many delegations have it.
func (r *Permissions) Contains(meter *match.Meter) func(*Permissions) bool {
	inside := map[listKey]bool{r.classes.key: true, r.scope.key: true}
	return func(inner *Permissions) bool {
		if _, known := inside[inner.classes.key]; !known {
			inside[inner.classes.key] = r.firstClassOutside(inner.Classes) == ""
		}
		if _, known := inside[inner.scope.key]; !known {
			inside[inner.scope.key] = r.firstPatternOutside(inner.Scope, meter) == ""
		}
		return inside[inner.classes.key] && inside[inner.scope.key]
	}
}

// Narrowed returns r, with each list that is set in asked in place of r's own.
func (r *Permissions) Narrowed(asked *Permissions) *Permissions {
	classes, scope := r.classes, r.scope
	if asked.Classes != nil {
		classes = asked.classes
	}
	if asked.Scope != nil {
		scope = asked.scope
	}
	return permissionsOf(classes, scope)
}
