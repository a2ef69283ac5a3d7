package cj1

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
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

// TestPublishedVectors takes a folder with the input/ and output/ of RFC 8785's
// reference implementation. The two pairs with fractions are not CJ1.
func TestPublishedVectors(t *testing.T) {
	dir := os.Getenv("RFC8785_VECTORS")
	if dir == "" {
		t.Skip("RFC8785_VECTORS is not set")
	}
	for name, isCJ1 := range map[string]bool{"arrays": true, "french": true, "unicode": true, "weird": true, "structures": false, "values": false} {
		in, inErr := os.ReadFile(filepath.Join(dir, "input", name+".json"))
		want, wantErr := os.ReadFile(filepath.Join(dir, "output", name+".json"))
		if inErr != nil || wantErr != nil {
			t.Fatal(inErr, wantErr)
		}
		if got, err := Canonical(in); (err == nil) != isCJ1 || isCJ1 && !bytes.Equal(got, want) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}
