// Package vectors holds this implementation to the golden vectors in
// testdata/vectors. With -update it rewrites their expected values instead.
package vectors

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cj1"
	"github.com/cain42/cain/internal/corpus"
)

var update = flag.Bool("update", false, "rewrite the expected values")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// check runs compute on each "in" of a file, and compares with its "out".
func check[In any](t *testing.T, name string, compute func(In) any) {
	path := filepath.Join("..", "..", "testdata", "vectors", name+".json")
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

func TestCanonical(t *testing.T) {
	check(t, "cj1", func(text string) any {
		if canonical, err := cj1.Canonical([]byte(text)); err == nil {
			return string(canonical)
		}
		return nil
	})
}

func TestSigned(t *testing.T) {
	check(t, "signed", func(in struct {
		Seed   string          `json:"seed"`
		Domain string          `json:"domain"`
		Body   json.RawMessage `json:"body"`
	}) any {
		signed := must(contract.Sign(contract.NewSigner(ed25519.NewKeyFromSeed(must(hex.DecodeString(in.Seed)))), in.Domain, in.Body))
		return map[string]any{"key": signed.Key, "sig": signed.Sig, "digest": must(signed.Digest())}
	})
}

func TestInside(t *testing.T) {
	check(t, "inside", func(in [2]string) any {
		return must(contract.ParsePattern(in[0])).Inside(must(contract.ParsePattern(in[1])))
	})
}

func TestClassify(t *testing.T) {
	check(t, "classify", func(in [2]contract.Mission) any { return contract.Classify(&in[0], &in[1]) })
}

// These also pin rules version 1: if one fails, stored logs no longer replay.
func TestForecast(t *testing.T) {
	check(t, "forecast", func(in struct {
		Class      string              `json:"class"`
		Resource   string              `json:"resource"`
		Assessment forecast.Assessment `json:"assessment"`
		Basis      forecast.Basis      `json:"basis"`
		Readers    []string            `json:"readers"`
		Seen       []string            `json:"seen"`
	}) any {
		f := forecast.Build(&forecast.Input{Class: in.Class, Resource: in.Resource, Assessment: &in.Assessment, Basis: in.Basis,
			Graph: forecast.Graph{Readers: in.Readers}, ModelSetDigest: forecast.ModelSetDigest("")})
		policy := forecast.DefaultPolicy()
		return map[string]any{"forecast": f, "forecast_digest": contract.Digest(cj1.MustMarshal(f)), "policy": policy,
			"gate": forecast.Gate(forecast.Allowed, f, &policy, "agent", 0), "prediction_error": corpus.Score(corpus.Trials(f.Prediction, in.Seen, true))}
	})
}
