package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is one level of a JSON object, with its values as they were sent.
type object map[string]jsontext.Value

// objectOf returns nil for any other kind of value. It is lax, since it also
// reads what servers send; a client's message has passed checkJSON.
func objectOf(raw []byte) object {
	var o object
	if json.Unmarshal(raw, &o, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return nil
	}
	return o
}

func textOf(raw jsontext.Value) (text string, ok bool) {
	ok = raw.Kind() == '"' && json.Unmarshal(raw, &text) == nil
	return text, ok
}

// text returns "" unless the member is a string.
func (o object) text(key string) string {
	text, _ := textOf(o[key])
	return text
}

// checkJSON accepts one value, in UTF-8, that repeats no key.
func checkJSON(raw []byte) error {
	if bytes.HasPrefix(raw, []byte("\ufeff")) {
		return errors.New("it starts with a byte order mark")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw))
	for {
		_, err := decoder.ReadToken()
		switch depth := decoder.StackDepth(); {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return errors.New("it repeats a key")
		case err != nil:
			return fmt.Errorf("it is not one whole JSON value in UTF-8, after byte %d", decoder.InputOffset())
		case depth > maxDepth:
			return fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
		case depth == 0:
			if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
				return errors.New("more follows its first JSON value")
			}
			return nil
		}
	}
}

// fold maps to one form the names that some decoder treats as equal.
// encoding/json folds case as Unicode does, its successor can ignore "_" and "-"
// too, Java and .NET map the dotless i, and C stops at a NUL.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// checkKeys refuses a key that a server could read in place of one of known.
func (o object) checkKeys(known ...string) error {
	for _, name := range known {
		folded := fold(name)
		for key := range o {
			if key != name && fold(key) == folded {
				return fmt.Errorf("the key %+.64q could be taken for %q", key, name)
			}
		}
	}
	return nil
}
