package yamlfile

import (
	"fmt"
	"slices"
	"strings"
)

type kind int

const (
	kindNull kind = iota
	kindScalar
	kindList
	kindMapping
	kindRejected // already reported, so nothing more is said about it
)

// A Node is one value. A nil Node is an omitted one: it is safe to read, and
// gives no fields, no items and no text.
type Node struct {
	Line int

	doc      *Document
	name     string // of the field that holds it
	keyLine  int
	kind     kind
	text     string
	verbatim string // text before it was normalized
	quoted   bool
	children []*Node
}

// Errorf records an error at the node, after the name of its field.
func (n *Node) Errorf(format string, args ...any) {
	if n.kind != kindRejected {
		n.doc.Errorf(n.Line, "%s%s", n.prefix(), fmt.Sprintf(format, args...))
	}
}

// Warnf records a warning at the node, after the name of its field.
func (n *Node) Warnf(format string, args ...any) {
	n.doc.Warnf(n.Line, "%s%s", n.prefix(), fmt.Sprintf(format, args...))
}

func (n *Node) reject(format string, args ...any) {
	n.Errorf(format, args...)
	n.kind = kindRejected
}

func (n *Node) prefix() string {
	if n.name == "" {
		return ""
	}
	return n.name + ": "
}

// IsMapping reports whether the node has fields.
func (n *Node) IsMapping() bool { return n != nil && n.kind == kindMapping }

// IsNull reports whether the node is omitted, or has no value.
func (n *Node) IsNull() bool { return n == nil || n.kind == kindNull }

// IsQuoted reports whether the node is a scalar in quotes.
func (n *Node) IsQuoted() bool { return n != nil && n.quoted }

// Entries returns the values, by key, of a mapping whose keys are the writer's choice.
func (n *Node) Entries() map[string]*Node {
	if n.IsNull() {
		return nil
	}
	if n.kind != kindMapping {
		n.Errorf(`expected "name: value" fields`)
		return nil
	}
	entries := map[string]*Node{}
	for _, entry := range n.children {
		entries[entry.name] = entry
	}
	return entries
}

// Fields returns a mapping's values by key, and reports each key that is not
// known. Keys that start with "x-" are skipped: they are a place to define anchors.
func (n *Node) Fields(known ...string) map[string]*Node {
	if n == nil || n.kind == kindNull {
		return nil
	}
	if n.kind != kindMapping {
		n.Errorf(`expected "name: value" fields, such as %s`, known[0])
		return nil
	}
	fields := map[string]*Node{}
	for _, field := range n.children {
		if slices.Contains(known, field.name) {
			fields[field.name] = field
		} else if !strings.HasPrefix(field.name, "x-") {
			n.doc.Errorf(field.keyLine, "%sunknown field %.64q%s", n.prefix(), field.name, Suggest(field.name, known))
		}
	}
	return fields
}

// Items returns a list's members. A single value is a list of one.
func (n *Node) Items() []*Node {
	switch {
	case n == nil || n.kind == kindNull:
		return nil
	case n.kind == kindList:
		return n.children
	case strings.Contains(n.text, ", "):
		n.Errorf("%.64q is one value; write a list as [a, b]", n.text)
		return nil
	}
	return []*Node{n}
}

// Text returns a scalar in Unicode's composed form, without surrounding space.
// It reports a node that is there but is not a scalar.
func (n *Node) Text() (text string, ok bool) {
	switch {
	case n == nil:
	case n.kind == kindScalar:
		return strings.TrimSpace(n.text), true
	case n.kind == kindNull:
		n.Errorf("has no value; give one, or remove the line")
	case n.kind == kindMapping:
		n.Errorf("expected one value, not fields; put a value that has a colon in quotes, with no space after the colon")
	default:
		n.Errorf("expected one value, not a list")
	}
	return "", false
}

// Verbatim is Text for a file name or a URL, where every byte counts: it keeps
// the Unicode form, and space within quotes.
func (n *Node) Verbatim() (text string, ok bool) {
	if _, ok := n.Text(); !ok {
		return "", false
	}
	return n.verbatim, true
}

// Value parses a scalar. It returns fallback if the node is omitted, or is
// invalid, which it reports. parse's error is printed right after the quoted text.
func Value[T any](n *Node, parse func(string) (T, error), fallback T) T {
	text, ok := n.Text()
	if !ok {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		n.Errorf("%.100q %v", text, err)
		return fallback
	}
	return value
}

// OneOf returns a parser for a choice among names, in any letter case.
func OneOf[T ~string](names ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		var known []string
		for _, name := range names {
			if strings.EqualFold(text, string(name)) {
				return name, nil
			}
			known = append(known, string(name))
		}
		return "", fmt.Errorf("is not a valid choice%s", Suggest(text, known))
	}
}

// Is reports whether the node is a scalar with the given text.
func (n *Node) Is(text string) bool {
	return n != nil && n.kind == kindScalar && strings.TrimSpace(n.text) == text
}
