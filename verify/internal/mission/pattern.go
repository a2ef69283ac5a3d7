package mission

import (
	"slices"
	"strings"

	"github.com/cain42/cain/verify/internal/failure"
)

// A segment is a literal head, or head*tail, or "**".
type segment struct {
	head, tail string
	star, tree bool
}

func (q segment) covers(p segment) bool {
	switch {
	case p.tree:
		return false
	case !q.star:
		return p == q
	case p.star:
		return strings.HasPrefix(p.head, q.head) && strings.HasSuffix(p.tail, q.tail)
	}
	rest, ok := strings.CutPrefix(p.head, q.head)
	return ok && strings.HasSuffix(rest, q.tail)
}

// A Pattern is a set of resources, perhaps for reading only.
type Pattern struct {
	ReadOnly bool
	scheme   string
	segments []segment
}

// ParseResource returns the pattern of one resource, in which a "*" is plain text.
func ParseResource(text string) (Pattern, error) {
	scheme, path, _ := strings.Cut(text, ":")
	p, rooted := Pattern{scheme: scheme}, true
	if scheme == "file" {
		if path, rooted = strings.CutPrefix(path, "/"); rooted && path == "" {
			return p, nil
		}
	}
	for part := range strings.SplitSeq(path, "/") {
		if scheme == "" || !rooted || part == "" || part == "." || part == ".." {
			return p, failure.Malformed.Errorf("%q is not a resource or pattern", text)
		}
		p.segments = append(p.segments, segment{head: part})
	}
	return p, nil
}

// Moved returns p with its leading folder from replaced by to, if it has that folder.
func (p Pattern) Moved(from, to Pattern) (Pattern, bool) {
	n := len(from.segments)
	if p.scheme != from.scheme || len(p.segments) < n || !slices.Equal(p.segments[:n], from.segments) {
		return p, false
	}
	p.segments = slices.Concat(to.segments, p.segments[n:])
	return p, true
}

// parseGlob reads a pattern in which "**" may stand anywhere.
func parseGlob(text string) (Pattern, error) {
	p, err := ParseResource(text)
	if err != nil {
		return p, err
	}
	for i, s := range p.segments {
		head, tail, star := strings.Cut(s.head, "*")
		switch {
		case s.head == "**":
			p.segments[i] = segment{tree: true}
		case strings.Contains(tail, "*"):
			return p, failure.Malformed.Errorf("a segment of %q has more than one *", text)
		default:
			p.segments[i] = segment{head: head, tail: tail, star: star}
		}
	}
	if p.scheme != "file" && len(p.segments) == 1 && p.segments[0].tree {
		p.segments = []segment{{star: true}, {tree: true}}
	}
	return p, nil
}

// ParsePattern reads a pattern of a scope.
func ParsePattern(text string) (Pattern, error) {
	rest, readOnly := strings.CutPrefix(text, "read:")
	p, err := parseGlob(rest)
	p.ReadOnly = readOnly
	if at := slices.Index(p.segments, segment{tree: true}); err == nil && at >= 0 && at < len(p.segments)-1 {
		err = failure.Malformed.Errorf("%q has a ** before its end", text)
	}
	return p, err
}
