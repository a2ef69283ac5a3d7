package authority

import (
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A Reach is the classes and the scope that a mission, grant or delegation
// allows. A nil list sets no bound, which only a grant may do.
type Reach struct {
	Classes []string `json:"classes,omitzero"`
	Scope   []string `json:"scope,omitzero"`
	parsed  contract.Scope
}

// NewReach parses a scope that was validated before. Were it malformed after
// all, it would allow nothing.
func NewReach(classes, scope []string) *Reach {
	parsed, _ := contract.ParseScope(scope)
	return &Reach{classes, scope, parsed}
}

// UnmarshalJSON restores a Reach from a snapshot.
func (r *Reach) UnmarshalJSON(text []byte) error {
	type fields Reach
	var stored fields
	err := cj1.Unmarshal(text, &stored)
	*r = *NewReach(stored.Classes, stored.Scope)
	return err
}

// AllowsClass reports whether actions of class are within reach.
func (r *Reach) AllowsClass(class string) bool {
	return r.Classes == nil || slices.Contains(r.Classes, class)
}

// Allows reports whether resource may be read, or changed if write is set.
func (r *Reach) Allows(resource contract.Resource, write bool) bool {
	return r.Scope == nil || r.parsed.Allows(resource, write)
}

// Covers reports whether all of pattern is within reach.
func (r *Reach) Covers(pattern contract.Pattern) bool {
	return r.Scope == nil || r.parsed.Covers(pattern)
}

// Beyond names the first of r's classes or patterns that outer doesn't allow.
func (r *Reach) Beyond(outer *Reach) (field, value string) {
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

// Narrowed returns r with whichever of its lists asked sets replaced.
func (r *Reach) Narrowed(asked *Reach) *Reach {
	narrowed := *r
	if asked.Classes != nil {
		narrowed.Classes = asked.Classes
	}
	if asked.Scope != nil {
		narrowed.Scope, narrowed.parsed = asked.Scope, asked.parsed
	}
	return &narrowed
}
