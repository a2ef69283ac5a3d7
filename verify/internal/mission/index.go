package mission

import "slices"

// An index is a tree of patterns that share their beginnings, so that a path is compared
// with each beginning once, and only with those that it has matched so far.
type index struct {
	label segment
	// plain has the children without a wildcard, once there are several. others has the rest.
	plain  map[string]*index
	others []*index
	ends   []int // the numbers of the patterns that end here
}

func (x *index) add(p Pattern, number int) {
	x = x.child(segment{head: p.scheme})
	for _, s := range p.segments {
		x = x.child(s)
	}
	x.ends = append(x.ends, number)
}

func (x *index) child(s segment) *index {
	plain := !s.star && !s.tree
	if next := x.plain[s.head]; plain && next != nil {
		return next
	}
	if at := slices.IndexFunc(x.others, func(o *index) bool { return o.label == s }); at >= 0 {
		return x.others[at]
	}
	next := &index{label: s}
	switch {
	case !plain || len(x.others) == 0:
		x.others = append(x.others, next)
	case x.plain == nil:
		x.plain = map[string]*index{s.head: next}
	default:
		x.plain[s.head] = next
	}
	return next
}

// holding calls found with the number of each pattern that p is inside, leaving "read:" aside, until it returns true.
func (x *index) holding(p Pattern, found func(number int) bool) bool {
	type visit struct {
		tree *index
		left int
	}
	var tried map[visit]bool
	var from func(x *index, rest []segment) bool
	from = func(x *index, rest []segment) bool {
		if x.label.tree {
			if slices.ContainsFunc(x.ends, found) {
				return true
			}
			if len(x.others) == 0 || tried[visit{x, len(rest)}] {
				return false
			}
			if tried == nil {
				tried = map[visit]bool{}
			}
			tried[visit{x, len(rest)}] = true
			if len(rest) > 0 && from(x, rest[1:]) {
				return true
			}
		} else if len(rest) == 0 && slices.ContainsFunc(x.ends, found) {
			return true
		}
		if len(rest) > 0 && !rest[0].star && !rest[0].tree && x.plain[rest[0].head] != nil && from(x.plain[rest[0].head], rest[1:]) {
			return true
		}
		for _, next := range x.others {
			if next.label.tree && from(next, rest) || !next.label.tree && len(rest) > 0 && next.label.covers(rest[0]) && from(next, rest[1:]) {
				return true
			}
		}
		return false
	}
	return from(x, append([]segment{{head: p.scheme}}, p.segments...))
}

// A Scope allows what any one of its patterns allows.
type Scope struct {
	Patterns []Pattern
	index    index
}

// ParseScope reads patterns.
func ParseScope(texts []string) (*Scope, error) {
	s := &Scope{Patterns: make([]Pattern, len(texts))}
	for i, text := range texts {
		var err error
		if s.Patterns[i], err = ParsePattern(text); err != nil {
			return nil, err
		}
		s.index.add(s.Patterns[i], i)
	}
	return s, nil
}

// Covers reports whether each pattern is inside one of the scope's.
func (s *Scope) Covers(patterns ...Pattern) bool {
	return !slices.ContainsFunc(patterns, func(p Pattern) bool {
		return !s.index.holding(p, func(i int) bool { return p.ReadOnly || !s.Patterns[i].ReadOnly })
	})
}
