package mission

import (
	"net/url"
	"slices"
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

const unfoldedNet = "unfolded net"

// KeepFoldedOnly drops the other spellings, which rules version 1 does not match.
func (s *Subject) KeepFoldedOnly() {
	unfolded := func(p Pattern) bool { return p.scheme == unfoldedNet }
	s.Named, s.Written = slices.DeleteFunc(s.Named, unfolded), slices.DeleteFunc(s.Written, unfolded)
}

// Spellings returns the forms in which selectors see p: Folded and, for a URL, only in lower case.
func (p Pattern) Spellings() []Pattern {
	if p.scheme != "net" {
		return []Pattern{p.Folded()}
	}
	return []Pattern{p.Folded(), p.lowerUnder(unfoldedNet)}
}

// AsModel returns the further form in which selectors see the resource of a model call.
func (p Pattern) AsModel() Pattern { return p.lowerUnder("called model") }

func (p Pattern) lowerUnder(scheme string) Pattern {
	lower := Pattern{ReadOnly: p.ReadOnly, scheme: scheme}
	for _, s := range p.segments {
		s.head, s.tail = strings.ToLower(s.head), strings.ToLower(s.tail)
		lower.segments = append(lower.segments, s)
	}
	return lower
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
