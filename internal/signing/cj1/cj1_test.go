package cj1

import (
	"bytes"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/testkit/rfc8785"
)

func TestCanonical(t *testing.T) {
	for in, want := range map[string]string{
		` { "b" : [1, -0, true, null], "a" : {"z":"", "y":-9007199254740991} } `: `{"a":{"y":-9007199254740991,"z":""},"b":[1,0,true,null]}`,
		// Keys sort by UTF-16 units, so an emoji comes before U+FB01.
		`{"\ufb01":1,"\ud83d\ude00":2,"é":3,"Z":4}`: "{\"Z\":4,\"é\":3,\"\U0001F600\":2,\"\uFB01\":1}",
		`"\u003c\/\u000a\u001F\u007f\u2028\"\\"`:    "\"</\\n\\u001f\x7f\u2028\\\"\\\\\"",
		`["1.5 {{{{", "\\"]`:                        `["1.5 {{{{","\\"]`,
	} {
		if got, err := Canonical([]byte(in)); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", in, got, err, want)
		}
	}
}

func TestWhatIsNotCJ1(t *testing.T) {
	for _, in := range []string{``, `1.0`, `1e2`, `9007199254740992`, `-9007199254740992`, `01`, `{"a":1,"a":1}`, `{"a":1,"\u0061":1}`,
		`"\ud800"`, "\"\xff\"", `{} {}`, `[1,]`, strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)} {
		var v any
		if _, err := Canonical([]byte(in)); err == nil || Unmarshal([]byte(in), &v) == nil {
			t.Errorf("%q was accepted", in)
		}
	}
}

func TestStrictness(t *testing.T) {
	type body struct {
		A int64    `json:"a"`
		B []string `json:"b"`
	}
	for in, want := range map[string][3]bool{ // loose, strict, exact
		`{"b":[],"a":1}`:       {true, true, true},
		`{"a":1}`:              {true, true, false},
		`{"a":1,"b":null}`:     {true, true, false},
		`{"a":1,"b":[],"c":0}`: {true, false, false},
		`{"A":1,"b":[]}`:       {true, false, false},
		`{"a":"1","b":[]}`:     {false, false, false},
	} {
		text := []byte(in)
		got := [3]bool{UnmarshalLoose(text, new(body)) == nil, Unmarshal(text, new(body)) == nil, UnmarshalExact(text, new(body)) == nil}
		if got != want {
			t.Errorf("%s: got %v, want %v", in, got, want)
		}
	}
}

func TestPublishedVectors(t *testing.T) {
	for _, v := range rfc8785.Vectors(t) {
		isCJ1 := v.Name != "structures" && v.Name != "values" // these two inputs contain fractions
		if got, err := Canonical(v.Input); (err == nil) != isCJ1 || isCJ1 && !bytes.Equal(got, v.Output) {
			t.Errorf("%s: got %s, %v", v.Name, got, err)
		}
	}
}
