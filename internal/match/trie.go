package match

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// A trie has a node for each distinct beginning of its patterns. Node 0 is the root, and
// its children are the schemes. A trie never changes once it is built.
type trie struct {
	nodes []node
	// order has the patterns' numbers, sorted so that those below a node are adjacent.
	order []int32
	// wildcards counts the nodes whose segment has a "*".
	wildcards int
}

type node struct {
	Glob
	// The children are adjacent, from first on: "**" if there is one, then the other wildcards, then the literals in order.
	first, globs, literals int32
	hasAnyDepth            bool
	// order[from:to] are the patterns through this node, and order[from:ended] end here.
	from, ended, to int32
}

func newTrie(paths []Path) trie {
	t, keys := trie{order: make([]int32, len(paths))}, make([]string, len(paths))
	for i, p := range paths {
		t.order[i], keys[i] = int32(i), p.Scheme+"/"
		if len(p.Segments) > 0 {
			keys[i] += strings.Join(p.Segments, "/") + "/"
		}
	}
	slices.SortFunc(t.order, func(a, b int32) int { return cmp.Or(strings.Compare(keys[a], keys[b]), cmp.Compare(a, b)) })
	t.nodes = append(make([]node, 0, 1+countNodes(keys, t.order)), node{Glob: Literal(""), to: int32(len(paths))})
	t.addChildren(0, keys, 0)
	return t
}

func countNodes(keys []string, order []int32) (count int) {
	previous := ""
	for _, i := range order {
		key, shared := keys[i], 0
		for shared < min(len(key), len(previous)) && key[shared] == previous[shared] {
			shared++
		}
		count, previous = count+strings.Count(key[shared:], "/"), key
	}
	return count
}

// addChildren builds everything below a node, whose patterns' keys share their first offset bytes.
func (t *trie) addChildren(at int32, keys []string, offset int) {
	n := &t.nodes[at] // the list has room for every node, so it never moves
	rest := func(i int32) string { return keys[t.order[i]][offset:] }
	for n.ended = n.from; n.ended < n.to && rest(n.ended) == ""; {
		n.ended++
	}
	n.first = int32(len(t.nodes))
	for i := n.ended; i < n.to; {
		end := strings.IndexByte(rest(i), '/')
		start, child := rest(i)[:end+1], node{Glob: NewGlob(rest(i)[:end]), from: i}
		for i++; i < n.to && strings.HasPrefix(rest(i), start); {
			i++
		}
		child.to = i
		switch t.nodes = append(t.nodes, child); {
		case child.text == anyDepth:
			n.hasAnyDepth = true
			t.wildcards++
		case child.wild():
			n.globs++
			t.wildcards++
		default:
			n.literals++
		}
	}
	end := int32(len(t.nodes))
	if end-n.first > 1 {
		slices.SortFunc(t.nodes[n.first:], func(a, b node) int { return cmp.Or(a.rank()-b.rank(), strings.Compare(a.text, b.text)) })
	}
	for child := n.first; child < end; child++ {
		t.addChildren(child, keys, offset+len(t.nodes[child].text)+1)
	}
}

func (g Glob) rank() int {
	switch {
	case g.text == anyDepth:
		return 0
	case g.wild():
		return 1
	}
	return 2
}

// children returns where a node's wildcards other than "**" start, where its literals start, and where they end.
func (n *node) children() (globs, literals, end int32) {
	if globs = n.first; n.hasAnyDepth {
		globs++
	}
	return globs, globs + n.globs, globs + n.globs + n.literals
}

// literal finds the child that is exactly text, or returns 0.
func (t *trie) literal(n *node, text string) int32 {
	for _, low, high := n.children(); low < high; {
		middle := (low + high) / 2
		switch order := strings.Compare(t.nodes[middle].text, text); {
		case order == 0:
			return middle
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return 0
}

// cost is the work of comparing a segment with that many of a node's children, and of looking it up among the literals.
func (n *node) cost(segment Glob, compared int32) int {
	return (2 + int(compared) + bits.Len32(uint32(n.literals))) * (1 + len(segment.text)/128)
}

// Wildcards counts the distinct beginnings of patterns that end in a wildcard. The work for
// one segment of a path grows with it, and hardly with the number of other patterns.
func (t *trie) Wildcards() int { return t.wildcards }
