package authority

import (
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Permissions are the classes and the scope that a mission, grant or delegation
// allows. A nil list sets no bound, which only a grant may do.
type Permissions struct {
	Classes []string `json:"classes,omitzero"`
	Scope   []string `json:"scope,omitzero"`
	parsed  contract.Scope
}

// NewPermissions parses a scope that was validated before. If it were malformed after all, it
// would allow nothing.
func NewPermissions(classes, scope []string) *Permissions {
	parsed, _ := contract.ParseScope(scope)
	return &Permissions{classes, scope, parsed}
}

// UnmarshalJSON restores Permissions from a snapshot.
func (r *Permissions) UnmarshalJSON(text []byte) error {
	type fields Permissions
	var stored fields
	err := cj1.Unmarshal(text, &stored)
	*r = *NewPermissions(stored.Classes, stored.Scope)
	return err
}

// AllowsClass reports whether actions of class are allowed.
func (r *Permissions) AllowsClass(class string) bool {
	return r.Classes == nil || slices.Contains(r.Classes, class)
}

// Allows reports whether resource may be read, or changed if write is set.
func (r *Permissions) Allows(resource contract.Resource, write bool) bool {
	return r.Scope == nil || r.parsed.Allows(resource, write)
}

// Covers reports whether all of pattern is allowed.
func (r *Permissions) Covers(pattern contract.Pattern) bool {
	return r.Scope == nil || r.parsed.Covers(pattern)
}

// FirstOutside names the first of r's classes or patterns that outer doesn't allow.
func (r *Permissions) FirstOutside(outer *Permissions) (field, value string) {
	for _, class := range r.Classes {
		if !outer.AllowsClass(class) {
			return "classes", class
		}
	}
	for i, pattern := range r.parsed {
		if !outer.Covers(pattern) {
			return "scope", r.Scope[i]
		}
	}
	return "", ""
}

// Narrowed returns a copy of r in which each list that is set in asked replaces r's own.
func (r *Permissions) Narrowed(asked *Permissions) *Permissions {
	narrowed := *r
	if asked.Classes != nil {
		narrowed.Classes = asked.Classes
	}
	if asked.Scope != nil {
		narrowed.Scope, narrowed.parsed = asked.Scope, asked.parsed
	}
	return &narrowed
}
