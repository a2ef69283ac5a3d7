// Package match compares paths with many patterns at once, and counts the work that this takes.
// Package contract defines and validates the texts; everything here takes valid ones.
//
// The counts decide which commands are refused, so they are part of the rules: a change to
// one needs a new rules version.
package match

import (
	"net/url"
	"slices"
	"strings"
)

// The limits on a resource or pattern.
const (
	MaxBytes   = 4096
	MaxSlashes = 128
)

const (
	anyDepth   = "**"
	schemeFile = "file"
	schemeNet  = "net"
)

// A Path is a scheme and the segments after it. "file:/" has no segments.
type Path struct {
	Scheme   string
	Segments []string
}

// Split reads a resource.
func Split(text string) Path {
	scheme, rest, _ := strings.Cut(text, ":")
	if rest = strings.TrimPrefix(rest, "/"); rest == "" {
		return Path{Scheme: scheme}
	}
	return Path{scheme, strings.Split(rest, "/")}
}

// A Pattern is a path with wildcards.
type Pattern struct {
	Path
	ReadOnly bool
}

// SplitPattern reads a pattern of a scope or of a selector.
func SplitPattern(text string) Pattern {
	text, readOnly := strings.CutPrefix(text, "read:")
	p := Split(text)
	if p.Scheme != schemeFile && len(p.Segments) == 1 && p.Segments[0] == anyDepth {
		p.Segments = []string{"*", anyDepth}
	}
	return Pattern{p, readOnly}
}

// fixed returns the segments before a final "**", and whether there is one.
func (p Path) fixed() (segments []string, open bool) {
	if n := len(p.Segments); n > 0 && p.Segments[n-1] == anyDepth {
		return p.Segments[:n-1], true
	}
	return p.Segments, false
}

// Folded maps the spellings that may reach one thing to one spelling: a host on
// any port, a URL with escapes or ";" parameters, a name in another case.
// Selectors only ever forbid, so matching too much is the safe error.
func (p Path) Folded() Path {
	changes := func(segment string) bool { return strings.ToLower(segment) != segment }
	if p.Scheme != schemeNet && (p.Scheme != schemeFile || !slices.ContainsFunc(p.Segments, changes)) {
		return p
	}
	segments := make([]string, 0, len(p.Segments))
	for i := range p.Segments {
		segments = p.appendFolded(segments, i)
	}
	return Path{p.Scheme, segments}
}

// AsWritten returns a URL in lower case but otherwise not folded, under a scheme of its own.
// Folding can take a URL out of a pattern that it is in: "a;b.js" out of "*.js".
func (p Path) AsWritten() (_ Path, isURL bool) {
	if p.Scheme != schemeNet {
		return p, false
	}
	return p.lowerUnder("net, as written"), true
}

// AsModel returns a model's name in lower case, under a scheme of its own: a provider may take it in any case.
// It is no part of Folded, since "model:" is also a scheme that users have had as their own.
func (p Path) AsModel() (_ Path, isModel bool) {
	if p.Scheme != "model" {
		return p, false
	}
	return p.lowerUnder("model, in lower case"), true
}

func (p Path) lowerUnder(scheme string) Path {
	segments := make([]string, len(p.Segments))
	for i, segment := range p.Segments {
		segments[i] = strings.ToLower(segment)
	}
	return Path{scheme, segments}
}

// appendFolded appends what segment i folds to.
func (p Path) appendFolded(segments []string, i int) []string {
	switch segment := p.Segments[i]; {
	case p.Scheme == schemeFile:
		return append(segments, strings.ToLower(segment))
	case p.Scheme != schemeNet:
		return append(segments, segment)
	case i == 0:
		host, _, _ := SplitPort(segment)
		return append(segments, host)
	case !strings.ContainsAny(segment, `%\;`):
		return append(segments, strings.ToLower(segment))
	}
	// Parsing has checked the escapes. An escaped "*" must not turn into a wildcard.
	decoded, _ := url.PathUnescape(literalStar.Replace(p.Segments[i]))
	for piece := range strings.SplitSeq(strings.ReplaceAll(decoded, `\`, "/"), "/") {
		name, _, _ := strings.Cut(piece, ";")
		segments = append(segments, strings.ToLower(name))
	}
	return segments
}

var literalStar = strings.NewReplacer("%2a", "%252a", "%2A", "%252a")

// SplitPort separates "host:port". The colons of an IPv6 address are the host's.
func SplitPort(authority string) (host, port string, hasPort bool) {
	if i := strings.LastIndexByte(authority, ':'); i > strings.LastIndexByte(authority, ']') {
		return authority[:i], authority[i+1:], true
	}
	return authority, "", false
}

// A Glob is one segment, which may have a "*".
type Glob struct {
	text string
	star int // its position, or -1
}

// NewGlob reads a segment of a pattern.
func NewGlob(segment string) Glob { return Glob{segment, strings.IndexByte(segment, '*')} }

// Literal reads a segment of a resource, in which "*" is an ordinary character.
func Literal(segment string) Glob { return Glob{segment, -1} }

func (g Glob) wild() bool     { return g.star >= 0 }
func (g Glob) prefix() string { return g.text[:g.star] }
func (g Glob) suffix() string { return g.text[g.star+1:] }

// Covers reports whether g matches every name that inner does.
func (g Glob) Covers(inner Glob) bool {
	switch {
	case !g.wild():
		return g == inner
	case inner.wild():
		return strings.HasPrefix(inner.prefix(), g.prefix()) && strings.HasSuffix(inner.suffix(), g.suffix())
	}
	return len(inner.text) >= len(g.text)-1 && strings.HasPrefix(inner.text, g.prefix()) && strings.HasSuffix(inner.text, g.suffix())
}

// Overlaps reports whether some name matches both.
func (g Glob) Overlaps(other Glob) bool {
	switch {
	case !other.wild():
		return g.Covers(other)
	case !g.wild():
		return other.Covers(g)
	}
	return (strings.HasPrefix(g.prefix(), other.prefix()) || strings.HasPrefix(other.prefix(), g.prefix())) &&
		(strings.HasSuffix(g.suffix(), other.suffix()) || strings.HasSuffix(other.suffix(), g.suffix()))
}

// OverlapsShell is Overlaps, except that the shell's leading "*" skips hidden files.
func (g Glob) OverlapsShell(shell Glob) bool {
	return (shell.star != 0 || !strings.HasPrefix(g.text, ".")) && g.Overlaps(shell)
}
