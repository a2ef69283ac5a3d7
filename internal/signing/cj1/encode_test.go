package cj1

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

type Inner struct {
	Count int64   `json:"count,omitzero"`
	Flag  bool    `json:"a_flag"`
	Next  *sample `json:"next,omitempty"`
}

type Rival struct {
	Count string `json:"count"`
}

type Decoding struct {
	N int `json:"n"`
}

func (*Decoding) UnmarshalJSON([]byte) error { return nil }

type neverZero []int

func (neverZero) IsZero() bool { return false }

type name string

type sample struct {
	*Inner
	Hides   string           `json:"count,omitzero"`
	Text    name             `json:"text"`
	Maybe   *int64           `json:"maybe,omitzero"`
	Null    *string          `json:"null"`
	List    []string         `json:"list"`
	Sparse  []int            `json:"sparse,omitempty"`
	Table   map[name][]int64 `json:"table,omitempty"`
	Samples map[string]Inner `json:"samples,omitzero"`
	Raw     json.RawMessage  `json:"raw,omitzero"`
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomText now and then has something that is not plain, at any offset.
func randomText(r *rand.Rand) string {
	text := strings.Repeat("x", r.IntN(20)) + string(rune('a'+r.IntN(26)))
	if r.IntN(12) == 0 {
		text += oneOf(r, string(rune(r.IntN(128))), `"`, `\`, "é", "\u2028", "\ufb01", "😀", "\ufffd", "\xff", "\xed\xa0\x80") + strings.Repeat("y", r.IntN(10))
	}
	return text
}

func fill(r *rand.Rand, v reflect.Value) {
	if r.IntN(3) == 0 {
		return
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(oneOf(r, `{}`, `null`, `{"a":[1,"\n"],"b":true}`, `{"b":1,"a":2}`, `1.0`, `"x"`, `[-5]`)))
	case kind == reflect.String:
		v.SetString(randomText(r))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(oneOf[int64](r, 1, -1) * oneOf(r, r.Int64N(100), r.Int64N(MaxInt), MaxInt+r.Int64N(20)/19))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		for i := range r.IntN(3) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(r, v.Index(i))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range r.IntN(4) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(r, key)
			fill(r, value)
			v.SetMapIndex(key, value)
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(r, v.Field(i))
		}
	}
}

func wantAsLibrary(t *testing.T, v any) (fast bool) {
	t.Helper()
	want, err := marshalByLibrary(v)
	got := marshalPlain(v)
	if got != nil && (err != nil || !bytes.Equal(got, want)) {
		t.Fatalf("got  %s\nwant %s, %v", got, want, err)
	}
	return got != nil
}

func TestTheEncodersAgreeWithTheLibrary(t *testing.T) {
	r, fast := rand.New(rand.NewPCG(1, 1)), 0
	const count = 5000
	for range count {
		var s sample
		if fill(r, reflect.ValueOf(&s).Elem()); wantAsLibrary(t, s) {
			fast++
		}
	}
	if fast < count/2 || fast == count {
		t.Errorf("the fast path encoded %d of %d values", fast, count)
	}
	for depth, s := 1, (&sample{}); depth < MaxDepth+2; depth, s = depth+1, (&sample{Inner: &Inner{Next: s}}) {
		wantAsLibrary(t, s)
	}
}

func TestTheEncodersLeaveSpecialCasesToTheLibrary(t *testing.T) {
	for _, v := range []any{nil, []byte("x"), 1.0, time.Second, time.Time{}, map[int]int{1: 1}, []any{1}, struct{ Untagged int }{},
		reflect.Zero(reflect.StructOf([]reflect.StructField{ // two fields of one name, which vet would reject
			{Name: "Inner", Type: reflect.TypeFor[Inner](), Anonymous: true}, {Name: "Rival", Type: reflect.TypeFor[Rival](), Anonymous: true}})).Interface(),
		struct{ Decoding }{},
		struct {
			S neverZero `json:"s,omitzero"`
		}{},
		struct {
			N int `json:"n,string"`
		}{},
	} {
		if wantAsLibrary(t, v) {
			t.Errorf("the fast path encoded %T", v)
		}
	}
}

func FuzzSurelyCanonical(f *testing.F) {
	for _, seed := range []string{`{"":0,"a":[true,null,-1,"é\n0123456789"],"b":{}}`, `{"":1,"":2}`, `{"b":1,"a":2}`, `[-0]`, `[01]`, `[1,]`, `{"a":1,}`, `9007199254740992`,
		`-9007199254740991`, `"\/"`, `"\u0041"`, "\"0123456\x1f\"", "\"0123456\xff\"", `[1 ]`, `1e1`, `{"a"`, `{`, `tru`, strings.Repeat("[", 33) + strings.Repeat("]", 33)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if want, err := canonicalize(bytes.Clone(text)); surelyCanonical(text, MaxDepth) && (err != nil || !bytes.Equal(want, text)) {
			t.Errorf("%q is accepted as canonical, and the library says %q, %v", text, want, err)
		}
	})
}

func TestAnObjectsMapsAndListsAreCanonical(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 500 {
		var want struct {
			List  []string         `json:"list"`
			Table map[string]int64 `json:"table"`
		}
		fill(r, reflect.ValueOf(&want).Elem())
		text, err := marshalByLibrary(want)
		if err != nil {
			continue
		}
		o := Begin(nil)
		o.Texts("list", want.List)
		if o.Ints("table", want.Table); !bytes.Equal(o.End(), text) {
			t.Fatalf("%+v was not written as %s", want, text)
		}
	}
}
