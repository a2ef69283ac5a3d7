package cj1

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// decodeBothWays fails if the fast path accepts a text that the library refuses, or reads it differently.
func decodeBothWays[T any](t *testing.T, text []byte) (fast bool) {
	t.Helper()
	for _, loose := range []bool{true, false} {
		var got, want, zero T
		err := unmarshalByLibrary(MaxDepth, text, new(T))
		if looseErr := json.Unmarshal(text, &want); loose {
			err = looseErr
		}
		if fast = unmarshalPlain(source{text, loose}, &got, MaxDepth); !fast {
			want, err = zero, nil
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q, loose %v:\ngot  %#v\nwant %#v, %v", text, loose, got, want, err)
		}
	}
	return fast
}

func TestTheDecodersAgreeWithTheLibrary(t *testing.T) {
	r, fast := rand.New(rand.NewPCG(2, 2)), 0
	const count, alphabet = 3000, "\"\\{}[],:-01.en \x00\xff"
	for range count {
		var s sample
		fill(r, reflect.ValueOf(&s).Elem())
		text, err := json.Marshal(s, json.Deterministic(r.IntN(4) > 0))
		if err != nil {
			continue
		}
		if decodeBothWays[sample](t, text) {
			fast++
		}
		decodeBothWays[Inner](t, text)
		decodeBothWays[sample](t, text[:r.IntN(len(text))])
		text[r.IntN(len(text))] = alphabet[r.IntN(len(alphabet))]
		decodeBothWays[sample](t, text)
	}
	if fast < count/3 || fast == count {
		t.Errorf("the fast path decoded %d of %d texts", fast, count)
	}
}

var textsForTheLibrary = []string{``, `null`, `{"text":"a","text":"b"}`, `{"text":"a","list":[],"text":"b"}`, `{"zz":1,"zz":1}`, `{"zz":1,"yy":1,"zz":1}`,
	`{"table":{"a":[],"a":[]}}`, `{"table":{"":[],"":[]}}`, `{"raw":{"a":1,"a":1}}`, `{"te\u0078t":"a"}`, `{"Text":"a"}`, `{"text":null}`, `{"text":1}`, "{\"text\":\"\xff\"}",
	`{"text":"\ud800"}`, `{"text":"\/"}`, `{"text":"\`, `{"maybe":1.0}`, `{"maybe":1e1}`, `{"maybe":-0}`, `{"maybe":01}`, `{"maybe":-}`, `{"maybe":9007199254740992}`,
	`{"maybe":18446744073709551617}`, `{"maybe":nullx}`, `{"a_flag":truer}`, `{"list":["a",]}`, `{"list":[,]}`, `{"list":["a"}}`, `{"text":"a",}`, `{}{}`, "{}\n\n", `{"text":}`,
	strings.Repeat(`{"next":`, MaxDepth) + "{}" + strings.Repeat("}", MaxDepth), `{"raw":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + "}"}

func TestTheDecodersLeaveOtherTextsToTheLibrary(t *testing.T) {
	for _, text := range textsForTheLibrary {
		if decodeBothWays[sample](t, []byte(text)) {
			t.Errorf("the fast path decoded %q", text)
		}
	}
	if decodeBothWays[Decoding](t, []byte(`{"n":1}`)) || decodeBothWays[[]byte](t, []byte(`[1]`)) || decodeBothWays[any](t, []byte(`1`)) {
		t.Error("the fast path decoded a type that the library has rules for")
	}
	kept := sample{Text: "kept"}
	if err := Unmarshal([]byte(`{"list":["a"],"null":"\u0041"}`), &kept); err != nil || kept.Text != "kept" || len(kept.List) != 1 {
		t.Errorf("decoding into a value gave %+v, %v", kept, err)
	}
}

func FuzzUnmarshalPlain(f *testing.F) {
	f.Add([]byte(`{"a_flag":true,"count":"é\n","list":["a"],"maybe":-5,"next":{"null":null},"raw":[{}],"samples":{"a":{"count":1}},"table":{"a":[1],"b":[]}}`))
	for _, text := range textsForTheLibrary {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) { decodeBothWays[sample](t, text) })
}
