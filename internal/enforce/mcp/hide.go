package mcp

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// readHidden reads "hide", once the rest of the rule is known.
func (r rule) readHidden(node *yamlfile.Node) (hidden []argument) {
	for _, item := range node.Items() {
		a := yamlfile.Value(item, parseArgument, "")
		switch {
		case a == "":
		case r.input != "":
			item.Errorf(`cannot be used with "input", which already leaves out the other arguments`)
		case r.class == contract.ClassFileWrite:
			item.Errorf("cannot be used with the class %s, which is charged by its input's length", r.class)
		case slices.ContainsFunc(r.arguments(), a.overlaps):
			item.Errorf("%.64q is used in the resource or the cost, which are always recorded", a)
		case slices.ContainsFunc(hidden, a.overlaps):
			item.Errorf("%.64q repeats or overlaps an earlier argument", a)
		}
		hidden = append(hidden, a)
	}
	return hidden
}

func (a argument) overlaps(b argument) bool {
	return strings.HasPrefix(string(a)+".", string(b)+".") || strings.HasPrefix(string(b)+".", string(a)+".")
}

// Hides reports whether any tool has hidden arguments.
func (m Map) Hides() bool {
	for _, r := range m.tools {
		if len(r.hidden) > 0 {
			return true
		}
	}
	return false
}

// hide replaces each hidden value by a MAC of the whole input. An approval is then still for one
// input only, and without the secret a short value, such as a card's number, cannot be found by guessing.
func (m Map) hide(hidden []argument, input string) (string, error) {
	mac := hmac.New(sha256.New, m.Secret)
	mac.Write([]byte(input))
	mark := jsontext.Value(fmt.Sprintf(`"hidden:%x"`, mac.Sum(nil)[:16]))
	shown := jsontext.Value(input)
	for _, a := range hidden {
		var err error
		if shown, err = replace(shown, string(a), mark); err != nil {
			return "", a.errorf("cannot be hidden: %w", err)
		}
	}
	return string(shown), nil
}

// replace changes the member at a dotted path, if there is one. It refuses the shapes in which
// the value could be elsewhere.
func replace(value jsontext.Value, path string, mark jsontext.Value) (_ jsontext.Value, err error) {
	members := objectOf(value)
	key, rest, nested := strings.Cut(path, ".")
	switch {
	case value.Kind() == 'n':
		return value, nil
	case members == nil:
		return nil, errors.New("it is not inside an object")
	case nested && members[path] != nil:
		return nil, errors.New("it must be nested, not one key with a dot")
	}
	if err = members.checkKeys(key); err != nil || members[key] == nil {
		return value, err
	}
	if nested {
		if mark, err = replace(members[key], rest, mark); err != nil {
			return nil, err
		}
	}
	members[key] = mark
	return json.Marshal(members, json.Deterministic(true))
}
