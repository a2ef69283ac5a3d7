package match

import "slices"

// A Scope answers as contract.Scope does, without visiting each pattern.
type Scope struct {
	trie
	readOnly []bool
}

// NewScope indexes patterns.
func NewScope(patterns []string) *Scope {
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	s, paths := &Scope{readOnly: make([]bool, len(patterns))}, make([]Path, len(patterns))
	for i, text := range patterns {
		p := SplitPattern(text)
		paths[i], s.readOnly[i] = p.Path, p.ReadOnly
	}
	s.trie = newTrie(paths)
	return s
}

// Allows reports whether a resource may be read, or changed if write is set.
func (s *Scope) Allows(r Path, write bool, meter *Meter) bool {
	q := scopeQuery{Scope: s, meter: meter, write: write}
	return q.start(r.Scheme, r.Segments)
}

// Covers reports whether p is inside one of the patterns.
func (s *Scope) Covers(p Pattern, meter *Meter) bool {
	fixed, open := p.fixed()
	q := scopeQuery{Scope: s, meter: meter, write: !p.ReadOnly, pattern: true, open: open}
	return q.start(p.Scheme, fixed)
}

type scopeQuery struct {
	*Scope
	meter                *Meter
	write, pattern, open bool
}

func (q *scopeQuery) start(scheme string, segments []string) bool {
	at := q.literal(&q.nodes[0], scheme)
	return q.meter.Spend(2+len(segments)) && at != 0 && q.below(&q.nodes[at], segments)
}

// below reports whether a pattern through n covers the remaining segments.
func (q *scopeQuery) below(n *node, segments []string) bool {
	if n.hasAnyDepth && q.endsAt(&q.nodes[n.first]) {
		return true
	}
	if len(segments) == 0 {
		return !q.open && q.endsAt(n)
	}
	segment := Literal(segments[0])
	if q.pattern {
		segment = NewGlob(segments[0])
	}
	if !q.meter.Spend(n.cost(segment, n.globs)) {
		return false
	}
	if at := q.literal(n, segment.text); at != 0 && q.below(&q.nodes[at], segments[1:]) {
		return true
	}
	for at, end, _ := n.children(); at < end; at++ {
		if child := &q.nodes[at]; child.Covers(segment) && q.below(child, segments[1:]) {
			return true
		}
	}
	return false
}

func (q *scopeQuery) endsAt(n *node) bool {
	return slices.ContainsFunc(q.order[n.from:n.ended], func(i int32) bool { return !q.write || !q.readOnly[i] })
}
