// Package golden compares results with the vectors in testdata/vectors. With
// -update it rewrites their expected values instead.
package golden

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/repo"
)

var update = flag.Bool("update", false, "rewrite the expected values")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Check runs compute on each "in" of a file, and compares with its "out".
func Check[In any](t *testing.T, name string, compute func(In) any) {
	path := repo.Path("testdata", "vectors", name+".json")
	var vectors []struct {
		In  json.RawMessage `json:"in"`
		Out json.RawMessage `json:"out"`
	}
	if err := json.Unmarshal(must(os.ReadFile(path)), &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%s has no vectors: %v", path, err)
	}
	text := []byte("[\n")
	for i, v := range vectors {
		var in In
		if err := cj1.Unmarshal(v.In, &in); err != nil {
			t.Fatalf("vector %d: %v", i, err)
		}
		got := cj1.MustMarshal(compute(in))
		if !*update && !bytes.Equal(got, must(cj1.Canonical(v.Out))) {
			t.Errorf("vector %d: got %s", i, got)
		}
		text = append(text, `{"in": `+string(must(cj1.Canonical(v.In)))+",\n \"out\": "+string(got)+"},\n"...)
	}
	if *update {
		if err := os.WriteFile(path, append(text[:len(text)-2], "\n]\n"...), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
