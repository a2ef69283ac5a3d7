// Package cj1 reads and writes CJ1: RFC 8785 canonical JSON whose only numbers
// are integers within ±(2^53−1). Everything that CAIN signs or hashes is CJ1.
package cj1

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxInt is the largest CJ1 number.
	MaxInt = 1<<53 - 1
	// MaxDepth is the deepest nesting of arrays and objects that is accepted.
	MaxDepth = 32
)

// Canonical returns the CJ1 form of a JSON text, which it leaves unchanged.
func Canonical(text []byte) ([]byte, error) { return AppendCanonical(nil, text) }

// AppendCanonical is Canonical at the end of out.
func AppendCanonical(out, text []byte) (_ []byte, err error) {
	if !surelyCanonical(text, MaxDepth) {
		if text, err = canonicalize(bytes.Clone(text)); err != nil {
			return nil, err
		}
	}
	return append(out, text...), nil
}

// Marshal returns the CJ1 form of v.
func Marshal(v any) ([]byte, error) {
	if text := marshalPlain(v); text != nil {
		return text, nil
	}
	return marshalByLibrary(v)
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, 8<<10)) }}

// marshalPlain returns nil for a value that the encoders in encode.go do not support.
func marshalPlain(v any) []byte {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	return bytes.Clone(AppendPlain(*buffer, v))
}

// AppendPlain is Marshal's fast path at the end of out. It returns nil for a value that needs the library.
func AppendPlain(out []byte, v any) []byte {
	if v == nil {
		return nil
	}
	return codecOf(reflect.TypeOf(v)).encode(out, reflect.ValueOf(v), MaxDepth)
}

func marshalByLibrary(v any) ([]byte, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return canonicalize(text)
}

// MustMarshal is Marshal for values that are CJ1 by construction.
func MustMarshal(v any) []byte {
	text, err := Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("cj1: %T is not CJ1: %v", v, err))
	}
	return text
}

// Unmarshal decodes a request. It refuses unknown fields, repeated keys,
// invalid UTF-8, deep nesting and numbers that are not CJ1.
func Unmarshal(text []byte, v any) error {
	return UnmarshalWithin(MaxDepth, text, v)
}

// UnmarshalWithin is Unmarshal with a lower limit on nesting, for a text that
// must still be CJ1 once it is wrapped in others.
func UnmarshalWithin(maxDepth int, text []byte, v any) error {
	if unmarshalPlain(source{text: text}, v, maxDepth) {
		return nil
	}
	return unmarshalByLibrary(maxDepth, text, v)
}

func unmarshalByLibrary(maxDepth int, text []byte, v any) error {
	if err := checkNumbersAndDepth(text, maxDepth); err != nil {
		return err
	}
	return describe(json.Unmarshal(text, v, json.RejectUnknownMembers(true)))
}

// UnmarshalLoose decodes a reply, ignoring fields that a later release added.
func UnmarshalLoose(text []byte, v any) error {
	if unmarshalPlain(source{text: text, skipsUnknown: true}, v, MaxDepth) {
		return nil
	}
	return describe(json.Unmarshal(text, v))
}

// UnmarshalExact is Unmarshal that also refuses a missing field, a null or an
// empty optional field, so that one value has one encoding and one digest.
func UnmarshalExact(text []byte, v any) error {
	if err := Unmarshal(text, v); err != nil {
		return err
	}
	sent, err := Canonical(text)
	if err != nil {
		return err
	}
	again, err := Marshal(v)
	if err != nil {
		return err
	}
	if !bytes.Equal(sent, again) {
		return errors.New("a field is missing, null, or optional and empty")
	}
	return nil
}

func canonicalize(text jsontext.Value) ([]byte, error) {
	if err := checkNumbersAndDepth(text, MaxDepth); err != nil {
		return nil, err
	}
	if err := text.Canonicalize(); err != nil {
		return nil, describe(err)
	}
	return text, nil
}

// checkNumbersAndDepth covers what the library does not check: it would round a
// large integer and accept a fraction. Syntax is left to the library.
func checkNumbersAndDepth(text []byte, maxDepth int) error {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i = skipPlain(text, i+1); i < len(text) && text[i] != '"'; i = skipPlain(text, i+1) {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return fmt.Errorf("nested more than %d deep", maxDepth)
			}
		case c == '}' || c == ']':
			depth--
		case c == '-' || isDigit(c):
			start := i
			for i+1 < len(text) && inNumber(text[i+1]) {
				i++
			}
			n, err := strconv.ParseInt(string(text[start:i+1]), 10, 64)
			if err != nil || n > MaxInt || n < -MaxInt {
				return fmt.Errorf("the number %.32s is not an integer within ±(2^53−1)", text[start:i+1])
			}
		}
	}
	return nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func inNumber(c byte) bool {
	return isDigit(c) || c == '.' || c == 'e' || c == 'E' || c == '+' || c == '-'
}

// describe restates the library's errors in terms of the JSON, not of Go types.
func describe(err error) error {
	if err == nil {
		return nil
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return fmt.Errorf("unknown field %.128q", string(semantic.JSONPointer))
		case semantic.JSONPointer == "":
			return errors.New("the value has the wrong type")
		}
		return fmt.Errorf("the field %.128q has the wrong type or form", string(semantic.JSONPointer))
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON at byte %d: %w", syntactic.ByteOffset, syntactic.Err)
	}
	return err
}
