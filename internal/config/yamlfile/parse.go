package yamlfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/unicode/norm"
)

// Parse parses text as ReadText returns it. The error, of type Problems, means
// that nothing could be read; other problems are collected in the Document.
func Parse(name, text string) (*Document, error) {
	d := &Document{name: name}
	if body := d.parse(text); body != nil {
		b := builder{doc: d, anchors: map[string]*Node{}}
		d.Root = b.build(body, "", 0)
		if !b.overflowed {
			return d, nil
		}
	}
	return nil, d.Err()
}

func (d *Document) parse(text string) ast.Node {
	tokens := lexer.Tokenize(text)
	if !d.checkTokens(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line := syntax.GetToken().Position.Line
		d.Errorf(line, "invalid YAML: %.200s%s", syntax.GetMessage(), syntaxHint(text, line))
		return nil
	} else if err != nil {
		d.Errorf(0, "invalid YAML: %.200s", err.Error())
		return nil
	}
	for _, doc := range file.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			return doc.Body
		}
	}
	d.Errorf(0, "the file is empty")
	return nil
}

const quoteStar = `; a value that starts with * needs quotes, as in "*"`

// syntaxHint names the likely cause, where the parser's message doesn't.
func syntaxHint(text string, line int) string {
	lines := strings.Split(text, "\n")
	switch source := strings.TrimLeft(lines[min(max(line, 1), len(lines))-1], " "); {
	case strings.Contains(source, "\u00a0"):
		return "; this line has a no-break space, which pasting leaves behind; retype it"
	case strings.HasPrefix(source, "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(source, "//"), strings.HasPrefix(source, "/*"):
		return "; a comment starts with #"
	case strings.HasPrefix(source, "```"):
		return "; remove the Markdown fence"
	case strings.Contains(source, " *"), strings.Contains(source, "[*"):
		return quoteStar
	case strings.Count(source, ": ") > 1 && !strings.Contains(source, "{"):
		return "; text that contains a colon and a space needs quotes"
	}
	// After a key, it turns the line into a plain value, and the parser stumbles only later.
	for i, earlier := range lines[:min(max(line, 0), len(lines))] {
		if key, rest, _ := strings.Cut(earlier, ":"); strings.HasPrefix(rest, "\u00a0") && !strings.Contains(key, "#") {
			return fmt.Sprintf("; line %d has a no-break space, which pasting leaves behind; retype it", i+1)
		}
	}
	return ""
}

// checkTokens applies the limits before the parser runs, because its time and
// memory grow with the product of depth, key length and number of values. It
// also finds a second document, which the parser drops after an empty one.
func (d *Document) checkTokens(tokens token.Tokens) bool {
	if len(tokens) > 2*MaxValues {
		d.Errorf(0, "the file has more than the limit of %d values", MaxValues)
		return false
	}
	var columns []int // of the open block collections
	flow, directiveLine, started, ended := 0, 0, false, false
	for _, t := range tokens {
		line, opener := t.Position.Line, (*token.Token)(nil)
		switch t.Type {
		case token.CommentType:
			continue
		case token.DocumentHeaderType, token.DocumentEndType:
			ended = started
			continue
		case token.DirectiveType:
			directiveLine = line
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow = max(flow-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			opener = t
		case token.MappingValueType:
			opener = t.Prev
		}
		if opener != nil && flow == 0 {
			column := opener.Position.Column
			columns = append(slices.DeleteFunc(columns, func(c int) bool { return c >= column }), column)
		}
		switch {
		case ended:
			d.Errorf(line, "a second YAML document starts here; keep one document in a file")
		case len(columns)+flow > MaxDepth:
			d.Errorf(line, "nested deeper than the limit of %d levels", MaxDepth)
		case opener != nil && len(opener.Value) > maxKeyBytes:
			d.Errorf(line, "a key is longer than the limit of %d bytes", maxKeyBytes)
		default:
			started = started || line != directiveLine
			continue
		}
		return false
	}
	return true
}

// A builder turns the library's tree into Nodes. It expands each alias, and
// stops as soon as the expansion exceeds a limit.
type builder struct {
	doc           *Document
	anchors       map[string]*Node
	values, bytes int
	overflowed    bool
}

func (b *builder) charge(n *Node, depth int) bool {
	b.values++
	b.bytes += len(n.text)
	if !b.overflowed && (b.values > MaxValues || b.bytes > MaxBytes || depth > 2*MaxDepth) {
		b.overflowed = true
		b.doc.Errorf(n.Line, "with its aliases expanded, the file exceeds the limit of %d values, %d KiB or %d levels",
			MaxValues, MaxBytes>>10, MaxDepth)
	}
	return !b.overflowed
}

func (b *builder) build(source ast.Node, name string, depth int) *Node {
	n := &Node{doc: b.doc, name: name}
	if source == nil || b.overflowed {
		return n
	}
	n.Line = source.GetToken().Position.Line
	switch source := source.(type) {
	case *ast.AnchorNode:
		n = b.build(source.Value, name, depth+1)
		b.anchors[source.Name.GetToken().Value] = n
		return n
	case *ast.AliasNode:
		label := source.Value.GetToken().Value
		if target, ok := b.anchors[label]; ok {
			return b.expand(target, name, depth)
		}
		n.reject("*%.64s refers to no earlier anchor%s", label, quoteStar)
	case *ast.TagNode:
		if tag := source.Start.Value; !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!seq", "!!map"}, tag) {
			n.reject("the tag %.64s is not supported; remove it, or quote the value", tag)
			break
		}
		return b.build(source.Value, name, depth+1)
	case *ast.MappingNode:
		b.mapping(n, source.Values, depth)
	case *ast.MappingValueNode:
		b.mapping(n, []*ast.MappingValueNode{source}, depth)
	case *ast.SequenceNode:
		n.kind = kindList
		for _, item := range source.Values {
			n.children = append(n.children, b.build(item, name, depth+1))
		}
	case *ast.NullNode:
	case *ast.LiteralNode:
		n.kind, n.text = kindScalar, norm.NFC.String(source.Value.Value)
		n.verbatim = strings.TrimSpace(source.Value.Value)
	case ast.ScalarNode:
		t := source.GetToken()
		n.kind, n.text, n.verbatim = kindScalar, norm.NFC.String(t.Value), t.Value
		n.quoted = t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	default:
		n.reject("this YAML construct (%s) is not supported", source.Type())
	}
	b.charge(n, depth)
	return n
}

// expand copies an anchor's value, so that errors name the field that uses it.
func (b *builder) expand(original *Node, name string, depth int) *Node {
	n := *original
	n.name, n.children = name, nil
	for _, child := range original.children {
		if b.overflowed {
			break
		}
		childName := name
		if n.kind == kindMapping {
			childName = child.name
		}
		n.children = append(n.children, b.expand(child, childName, depth+1))
	}
	b.charge(&n, depth)
	return &n
}

// mapping follows YAML's merge rule: a mapping's own keys win over those of
// "<<", and earlier merged mappings over later ones.
func (b *builder) mapping(n *Node, pairs []*ast.MappingValueNode, depth int) {
	n.kind = kindMapping
	var merged []*Node
	lines := map[string]int{}
	for _, pair := range pairs {
		key := b.build(pair.Key, "", depth+1)
		if b.overflowed {
			return
		} else if key.kind != kindScalar {
			key.Errorf("a key must be plain text")
			continue
		}
		value := b.build(pair.Value, key.text, depth+1)
		value.keyLine = key.Line
		if value.kind == kindNull {
			value.Line = key.Line
		}
		if first, repeated := lines[key.text]; repeated {
			key.Errorf("%.64q is already set on line %d; keep one", key.text, first)
			continue
		}
		lines[key.text] = key.Line
		if pair.Key.IsMergeKey() {
			merged = mergedFields(value)
		} else {
			n.children = append(n.children, value)
		}
	}
	for _, field := range merged {
		if _, set := lines[field.name]; !set {
			lines[field.name] = field.keyLine
			n.children = append(n.children, field)
		}
	}
}

func mergedFields(value *Node) (fields []*Node) {
	sources := []*Node{value}
	if value.kind == kindList {
		sources = value.children
	}
	for _, source := range sources {
		if source.kind == kindMapping {
			fields = append(fields, source.children...)
		} else {
			source.Errorf("only a mapping can be merged")
		}
	}
	return fields
}
