package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStateFileIsUpdatedWhole(t *testing.T) {
	const first = `{"cluster": "c", "checkpoint": "a text that is long enough for a shorter one, with all the other fields, to be written in its place", "later": [1]}`
	for name, create := range map[string]func(path, other string) error{
		"small": func(path, _ string) error { return os.WriteFile(path, []byte(first), 0o644) },
		"large": func(path, _ string) error {
			return os.WriteFile(path, []byte(first+strings.Repeat(" ", blockSize)), 0o644)
		},
		"read-only":   func(path, _ string) error { return os.WriteFile(path, []byte(first), 0o444) },
		"a hard link": func(path, other string) error { return os.Link(other, path) },
		"a link":      func(path, other string) error { return os.Symlink(other, path) },
	} {
		t.Run(name, func(t *testing.T) {
			f, other := stateFile{path: filepath.Join(t.TempDir(), stateFileName), cluster: "c"}, filepath.Join(t.TempDir(), "other")
			if err := os.WriteFile(other, []byte(first), 0o644); err != nil {
				t.Fatal(err)
			}
			if err := create(f.path, other); err != nil {
				t.Fatal(err)
			}
			for _, checkpoint := range []string{"", strings.Repeat("x", 500), "short", strings.Repeat("y", blockSize), ""} {
				if err := f.update(func(s *savedState) bool { s.Checkpoint = checkpoint; return true }); err != nil {
					t.Fatal(err)
				}
				if got := f.load(); got.Checkpoint != checkpoint || string(got.Unknown) != `{"later":[1]}` {
					t.Fatalf("after saving %.10q: %+v", checkpoint, got)
				}
			}
			if text, _ := os.ReadFile(other); string(text) != first {
				t.Errorf("another file was changed: %s", text)
			}
		})
	}
}

func TestStateFileNeverGrowsInPlace(t *testing.T) {
	f := stateFile{path: filepath.Join(t.TempDir(), stateFileName), cluster: "c"}
	var before os.FileInfo
	for _, step := range []struct {
		checkpoint string
		inPlace    bool
	}{{"one", false}, {"two", true}, {"three", false}, {"", true}, {"seven", true}} {
		if err := f.update(func(s *savedState) bool { s.Checkpoint = step.checkpoint; return true }); err != nil {
			t.Fatal(err)
		}
		after, _ := os.Stat(f.path)
		if os.SameFile(before, after) != step.inPlace || f.read(false).Checkpoint != step.checkpoint {
			t.Errorf("%+v: got %s", step, f.text())
		}
		before = after
	}
}
