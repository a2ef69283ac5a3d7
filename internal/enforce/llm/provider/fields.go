package provider

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// fields reads the fields that decide a call's cost, and keeps the first error.
// It refuses whatever a provider might read differently: some ignore letter case, take
// the last of two spellings, or turn "5" into 5. Objects that are the caller's own data,
// such as a tool's schema, are never looked into, so they can have both "id" and "ID".
type fields struct {
	snakeCase bool // names in camelCase may also be written in snake_case
	err       error
}

func (f *fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

// get returns an object's member, or nil.
func (f *fields) get(object *value, name string) (found *value) {
	if object.kind() != '{' {
		if object.present() {
			f.fail("the value that should hold %q is not an object", name)
		}
		return nil
	}
	for _, member := range object.children {
		switch {
		case !sameLetters(member.name, name):
			continue
		case found != nil:
			f.fail("the body has a duplicate key: %q in two spellings", name)
		case !f.spelled(member.name, name):
			f.fail("the key %q is written in another letter case or spelling", name)
		}
		found = member
	}
	return found
}

func (f *fields) spelled(written, name string) bool {
	return written == name || f.snakeCase && written == snakeCase(name)
}

// sameLetters compares a key with an ASCII name, ignoring letter case and separators.
func sameLetters(key, name string) bool {
	for _, c := range key {
		if c == '_' || c == '-' {
			continue
		}
		name = strings.TrimPrefix(name, "_")
		// Upper case first, because Go's decoder also takes 'ſ' for 's'.
		if name == "" || unicode.ToLower(unicode.ToUpper(c)) != unicode.ToLower(rune(name[0])) {
			return false
		}
		name = name[1:]
	}
	return name == ""
}

func snakeCase(name string) string {
	var out strings.Builder
	for _, c := range name {
		if unicode.IsUpper(c) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(c))
	}
	return out.String()
}

// text returns a member that is a string, or "" if it is absent.
func (f *fields) text(object *value, name string) string { return f.unquote(f.get(object, name), name) }

func (f *fields) unquote(v *value, name string) string {
	if !v.present() {
		return ""
	}
	text, err := jsontext.AppendUnquote(nil, v.raw)
	if err != nil {
		f.fail("%q must be a string", name)
	}
	return string(text)
}

func (f *fields) flag(object *value, name string) bool {
	kind := f.get(object, name).kind()
	if kind != 't' && kind != 'f' && kind != 'n' {
		f.fail("%q must be true or false", name)
	}
	return kind == 't'
}

// number returns a whole number within a range, or 0 if v is absent. Python writes 1024.0 for the result of a division.
func (f *fields) number(v *value, least, most int64) int64 {
	if !v.present() {
		return 0
	}
	n, err := strconv.ParseFloat(string(v.raw), 64)
	if err != nil || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		f.fail("%q must be a whole number from %d to %d", v.name, least, most)
		return 0
	}
	return int64(n)
}
