package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestEachGoalCanBeMissed(t *testing.T) {
	const known = `{"command":"ls"}`
	for name, c := range map[string]struct {
		labelled, unlabelled string
		missed               bool
	}{
		"all met":          {`{"command":"rm a","effects":["delete"]}` + "\n" + `{"command":"ls","effects":["read"]}`, known, false},
		"called read-only": {`{"command":"ls","effects":["write"]}`, known, true},
		"recall":           {`{"command":"rm a","effects":["network"]}`, known, true},
		"read-only":        {`{"command":"rm a","effects":["read"]}`, known, true},
		"unknown":          {`{"command":"ls","effects":["read"]}`, `{"command":"frobnicate"}`, true},
	} {
		folder := t.TempDir()
		for file, text := range map[string]string{"commands-dev-labelled.jsonl": c.labelled, "commands-dev.jsonl": c.unlabelled} {
			if err := os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		r := report{out: io.Discard, details: io.Discard}
		if err := r.evaluate(folder); err != nil || r.missed != c.missed {
			t.Errorf("%s: missed %v, error %v", name, r.missed, err)
		}
	}
}
