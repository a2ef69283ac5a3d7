package policyfile

import (
	"bytes"
	"os"
	"testing"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/repo"
)

func FuzzFile(f *testing.F) {
	example, err := os.ReadFile(repo.Path("examples", "policy.yaml"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(example))
	f.Add(Format(new(forecast.DefaultPolicy())))
	f.Add("retention: 30d\nautonomy: {budget: 5M bp, overrides: [{agent: a, budget: 0.25%}]}\neffects: [{class: tool, resource: 'mcp:a/*', effects: [read]}]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse(text)
		if err != nil {
			return
		}
		written := Format(&file.Policy)
		again, err := parse(written)
		if err != nil || !bytes.Equal(cj1.MustMarshal(again.Policy), cj1.MustMarshal(file.Policy)) {
			t.Fatalf("the policy does not read back from\n%s\n%v", written, err)
		}
	})
}
