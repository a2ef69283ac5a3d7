package match

import (
	"slices"
	"strings"
)

// Selectors are the resource and write selectors of a list. They answer as contract.Selector's
// Names, TouchesEnding and TouchesTail do, for all of them in one pass over a path.
type Selectors struct {
	trie
	list []selector
}

type selector struct {
	position int // in the list that was given
	write    bool
	last     Glob
	// named counts the segments before the first "**".
	named int
}

// NewSelectors indexes the resource and write selectors among texts, and ignores the rest.
func NewSelectors(texts []string) *Selectors {
	s := new(Selectors)
	var paths []Path
	add := func(position int, write bool, p Path) {
		one := selector{position: position, write: write, last: NewGlob(anyDepth), named: slices.Index(p.Segments, anyDepth)}
		if n := len(p.Segments); n > 0 {
			one.last = NewGlob(p.Segments[n-1])
		}
		if one.named < 0 {
			one.named = len(p.Segments)
		}
		s.list, paths = append(s.list, one), append(paths, p)
	}
	for i, text := range texts {
		kind, rest, ok := strings.Cut(text, ":")
		if !ok || kind != "resource" && kind != "write" {
			continue
		}
		p := SplitPattern(rest)
		add(i, kind == "write", p.Folded())
		if url, isURL := p.AsWritten(); isURL {
			add(i, kind == "write", url)
		}
		if model, isModel := p.AsModel(); isModel {
			add(i, kind == "write", model)
		}
	}
	s.trie = newTrie(paths)
	return s
}

// Empty reports whether there are none.
func (s *Selectors) Empty() bool { return len(s.list) == 0 }

// A Search matches paths against Selectors. It is for one goroutine.
type Search struct {
	*Selectors
	meter *Meter
	found func(position int)
	// entered has, for each node, the latest step in which it was reached.
	entered []uint32
	steps   uint32
	buffers [2]reached
	last    trail
}

// A trail is how the latest resource began. In a sorted list the next one mostly begins the same way.
type trail struct {
	scheme   string
	keep     int // segments of a base that came first
	segments []string
	after    []reached // each of segments
}

const maxTrail = 16

// reached lists the nodes whose patterns' beginnings match the segments so far.
type reached []int32

// Search returns a search that calls found, perhaps repeatedly, with the position of each selector that matches.
func (s *Selectors) Search(meter *Meter, found func(position int)) *Search {
	return &Search{Selectors: s, meter: meter, found: found, entered: make([]uint32, len(s.nodes))}
}

// enter adds a node, and the "**" that follow it, since those may match no segment.
func (s *Search) enter(set reached, at int32) reached {
	for s.entered[at] != s.steps {
		s.entered[at], set = s.steps, append(set, at)
		if !s.nodes[at].hasAnyDepth {
			break
		}
		at = s.nodes[at].first
	}
	return set
}

func (s *Search) startAt(at int32) reached {
	if s.steps++; at == 0 {
		return nil
	}
	return s.enter(nil, at)
}

func (s *Search) start(scheme string) reached { return s.startAt(s.literal(&s.nodes[0], scheme)) }

// walk follows folded segments. Its result is valid until the next call, and must not be passed to it.
func (s *Search) walk(set reached, segments []string, read func(string) Glob, shell bool) reached {
	s.meter.Spend(len(set))
	for i := 0; i < len(segments) && len(set) > 0; i++ {
		set = s.step(s.buffers[i%2][:0], set, read(segments[i]), shell)
		s.buffers[i%2] = set
	}
	return set
}

func (s *Search) step(next, set reached, segment Glob, shell bool) reached {
	s.steps++
	for _, at := range set {
		n := &s.nodes[at]
		child, end, last := n.children()
		if segment.wild() {
			end = last
		}
		if !s.meter.Spend(n.cost(segment, end-child)) {
			return nil
		}
		if n.text == anyDepth {
			next = s.enter(next, at)
		}
		for ; child < end; child++ {
			if g := s.nodes[child].Glob; shell && g.OverlapsShell(segment) || !shell && g.Overlaps(segment) {
				next = s.enter(next, child)
			}
		}
		if same := s.literal(n, segment.text); same != 0 {
			next = s.enter(next, same)
		}
	}
	return next
}

// Names finds the selectors whose pattern matches a resource.
func (s *Search) Names(r Path) { s.names(r.Scheme, 0, s.start(r.Scheme), r.Folded().Segments) }

func (s *Search) names(scheme string, keep int, set reached, folded []string) {
	t, i := &s.last, 0
	for t.scheme == scheme && t.keep == keep && i < min(len(folded), len(t.segments)) && folded[i] == t.segments[i] {
		set, i = t.after[i], i+1
	}
	*t = trail{scheme, keep, t.segments[:i], t.after[:i]}
	for ; i < min(len(folded)-1, maxTrail); i++ {
		set = s.step(make(reached, 0, len(set)+2), set, Literal(folded[i]), false)
		t.segments, t.after = append(t.segments, folded[i]), append(t.after, set)
	}
	for _, at := range s.walk(set, folded[i:], Literal, false) {
		n := &s.nodes[at]
		if !s.meter.Spend(1 + int(n.ended-n.from)) {
			return
		}
		for _, i := range s.order[n.from:n.ended] {
			s.found(s.list[i].position)
		}
	}
}

// Below returns Names for the resources that are the first keep segments of base, at least one,
// followed by rest. It follows base only once. A search can have one base.
func (s *Search) Below(base Path) func(keep int, rest []string) {
	after := []reached{s.start(base.Scheme)}
	for i := range base.Segments {
		after = append(after, slices.Clone(s.walk(after[i], base.appendFolded(nil, i), Literal, false)))
	}
	return func(keep int, rest []string) {
		// A URL's first segment folds differently from the others.
		s.names(base.Scheme, keep, after[keep], Path{base.Scheme, append([]string{""}, rest...)}.Folded().Segments[1:])
	}
}

// Touches finds the selectors that may match something in target. If ending is set, the target stands,
// below the root of its tree, only for the files whose name ends in it.
func (s *Search) Touches(target Path, ending string) {
	s.touches(s.start(target.Scheme), target.Folded(), ending, 0)
}

// touches leaves out the selectors with fewer than named segments before their first "**".
func (s *Search) touches(set reached, folded Path, ending string, named int) {
	fixed, tree := folded.fixed()
	names := NewGlob("*" + strings.ToLower(ending))
	for _, at := range s.walk(set, fixed, NewGlob, folded.Scheme == schemeFile) {
		n := &s.nodes[at]
		end := n.ended
		if tree {
			end = n.to
		}
		if !s.meter.Spend(1 + int(end-n.from)) {
			return
		}
		for i := n.from; i < end; i++ {
			one := &s.list[s.order[i]]
			if one.named >= named && (i < n.ended ||
				(one.write || n.text != anyDepth) && (ending == "" || one.last.text == anyDepth || one.last.Overlaps(names))) {
				s.found(one.position)
			}
		}
	}
}

// TouchesTail is Touches for a path that starts in an unknown directory: it may start at any segment
// of a selector before the first "**".
func (s *Search) TouchesTail(tail Path) {
	root := s.literal(&s.nodes[0], tail.Scheme)
	folded, needs := tail.Folded(), 1
	if fixed, _ := tail.fixed(); len(fixed) > 0 && strings.HasPrefix(fixed[0], "*") {
		needs++ // a glob alone names no segment
	}
	var below func(at int32, depth int)
	below = func(at int32, depth int) {
		for child, _, end := s.nodes[at].children(); child < end && s.meter.Spend(1); child++ {
			if n := &s.nodes[child]; n.globs+n.literals > 0 && s.meter.Spend(16) {
				s.touches(s.startAt(child), folded, "", depth+1+needs)
				below(child, depth+1)
			}
		}
	}
	if root != 0 {
		s.touches(s.startAt(root), folded, "", 0)
		below(root, 0)
	}
}
