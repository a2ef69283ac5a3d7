package mission

import (
	"net/url"
	"strings"
)

// An escaped "*" stays escaped, so that it cannot become a wildcard.
var keepEscapedStar = strings.NewReplacer("%2a", "%252a", "%2A", "%252a")

// Folded returns p as selectors see it: a file's path in lower case, and a URL without its
// port, escapes and ";" parameters.
func (p Pattern) Folded() Pattern {
	if p.scheme != "file" && p.scheme != "net" {
		return p
	}
	folded := Pattern{ReadOnly: p.ReadOnly, scheme: p.scheme}
	for i, s := range p.segments {
		if s.tree {
			folded.segments = append(folded.segments, s)
			continue
		}
		text := s.head
		if s.star {
			text += "*" + s.tail
		}
		for _, name := range foldSegment(p.scheme, i, text) {
			next := segment{head: strings.ToLower(name)}
			if s.star {
				next.head, next.tail, next.star = strings.Cut(next.head, "*")
			}
			folded.segments = append(folded.segments, next)
		}
	}
	return folded
}

func foldSegment(scheme string, position int, text string) []string {
	if scheme == "file" {
		return []string{text}
	}
	if position == 0 {
		if colon := strings.LastIndex(text, ":"); colon > strings.LastIndex(text, "]") {
			text = text[:colon]
		}
		return []string{text}
	}
	if decoded, err := url.PathUnescape(keepEscapedStar.Replace(text)); err == nil {
		text = decoded
	}
	names := strings.Split(strings.ReplaceAll(text, `\`, "/"), "/")
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, ";")
	}
	return names
}
