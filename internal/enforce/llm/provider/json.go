package provider

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is a JSON value with its place in the body, so that an edit can leave every other byte alone.
// A nil value stands for one that is absent.
type value struct {
	name     string // in its object
	raw      []byte
	start    int
	children []*value
}

// A parser builds the values of one body.
type parser struct {
	body    []byte
	decoder *jsontext.Decoder
	values  int
}

// parseJSON reads one object. Its errors quote nothing from the body, which holds a prompt.
func parseJSON(body []byte) (*value, error) {
	// A provider would replace each stray byte with a character of three.
	if !utf8.Valid(body) {
		return nil, errors.New("the body is not UTF-8")
	}
	// JavaScript writes half a surrogate pair, escaped, where a program has cut a string.
	p := parser{body: body, decoder: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true))}
	root, err := p.read()
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the body is empty")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, fmt.Errorf("the body has a duplicate key after byte %d", p.decoder.InputOffset())
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("the body is not valid JSON at byte %d", syntax.ByteOffset)
	case err != nil:
		return nil, err
	case root.kind() != '{' || len(bytes.Trim(body[root.start+len(root.raw):], " \t\r\n")) > 0:
		return nil, errors.New("the body must be one JSON object")
	}
	return root, nil
}

func (p *parser) read() (*value, error) {
	if p.values++; p.values > maxValues {
		return nil, fmt.Errorf("%w: it has more than %d JSON values", ErrTooLarge, maxValues)
	}
	d := p.decoder
	kind := d.PeekKind()
	if kind != '{' && kind != '[' {
		raw, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(d.InputOffset())
		return &value{raw: p.body[end-len(raw) : end], start: end - len(raw)}, nil
	}
	if d.StackDepth() >= maxDepth {
		return nil, fmt.Errorf("the body is nested more than %d deep", maxDepth)
	}
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	v := &value{start: int(d.InputOffset()) - 1}
	for next := d.PeekKind(); next != '}' && next != ']'; next = d.PeekKind() {
		var name string
		// Lists of token IDs are long, and no rule reads a number in a list.
		if kind == '{' || next == '0' {
			token, err := d.ReadToken()
			if err != nil {
				return nil, err
			}
			if kind == '[' {
				continue
			}
			name = token.String()
		}
		child, err := p.read()
		if err != nil {
			return nil, err
		}
		child.name = name
		v.children = append(v.children, child)
	}
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	v.raw = p.body[v.start:d.InputOffset()]
	return v, nil
}

// prune leaves each container only its first child, which is all that set needs. A request keeps its values
// while it waits for a budget, and they can take thirty times the bytes that the gateway counts for it.
func (v *value) prune() {
	for _, child := range v.children {
		child.prune()
	}
	if len(v.children) > 1 {
		v.children = []*value{v.children[0]}
	}
}

// kind is the value's first byte, and 'n' for both null and absent.
func (v *value) kind() byte {
	if v == nil {
		return 'n'
	}
	return v.raw[0]
}

func (v *value) present() bool { return v.kind() != 'n' }

// filled reports whether the value is present, and is neither false nor empty.
func (v *value) filled() bool {
	switch v.kind() {
	case 'n', 'f':
		return false
	case '"':
		return len(v.raw) > len(`""`)
	case '[':
		return len(v.children) > 0
	}
	return true
}

// list gives an array's elements. A lone value counts as a list of one, as it does for Gemini.
func (v *value) list() []*value {
	switch v.kind() {
	case 'n':
		return nil
	case '[':
		return v.children
	}
	return []*value{v}
}

// An edit replaces the body's bytes from start to end.
type edit struct {
	start, end int
	text       string
}

// set gives an object's member a new value. old is the member's present value, or nil.
func set(object, old *value, name, text string) edit {
	if old != nil {
		return edit{old.start, old.start + len(old.raw), text}
	}
	text = `"` + name + `":` + text
	if len(object.children) > 0 {
		text = "," + text
	}
	end := object.start + len(object.raw) - 1
	return edit{end, end, text}
}

// setWithin is set for a member of the root's member outer, which may be absent or null.
func setWithin(root, outer, old *value, outerName, name, text string) edit {
	if outer.present() {
		return set(outer, old, name, text)
	}
	return set(root, outer, outerName, `{"`+name+`":`+text+`}`)
}

func applyEdits(body []byte, edits []edit) []byte {
	if len(edits) == 0 {
		return body
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	out, done := make([]byte, 0, len(body)+128), 0
	for _, e := range edits {
		out = append(append(out, body[done:e.start]...), e.text...)
		done = e.end
	}
	return append(out, body[done:]...)
}
