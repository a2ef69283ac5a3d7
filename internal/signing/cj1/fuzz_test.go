package cj1

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

func FuzzCanonical(f *testing.F) {
	for _, seed := range []string{`{"b":[1,-0,null],"a":"\u00e9\n"}`, `{"\ud83d\ude00":1,"\ufb01":2}`, `[9007199254740991,1.5]`, `"\\"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		canonical, err := Canonical(text)
		if err != nil {
			return
		}
		if again, err := Canonical(canonical); err != nil || !bytes.Equal(again, canonical) {
			t.Fatalf("%s is not a fixed point: %s, %v", canonical, again, err)
		}
		// The standard library independently checks that both texts mean the same.
		var sent, kept any
		if json.Unmarshal(text, &sent) != nil || json.Unmarshal(canonical, &kept) != nil || !reflect.DeepEqual(sent, kept) {
			t.Fatalf("%s became %s", text, canonical)
		}
	})
}
