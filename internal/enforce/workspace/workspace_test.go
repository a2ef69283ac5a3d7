package workspace

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
)

var testBounds = bounds{entries: 1000, depth: 64, time: time.Minute}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, line string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", line)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", line, err, out)
	}
}

// tree makes a root whose files are old, so that any write moves their mtime.
func tree(t *testing.T) string {
	dir := t.TempDir()
	shell(t, dir, `mkdir -p out root/d/e root/.git/modules/m; cd root; ln -s ../out link
		for f in a d/b d/e/c .git/index .git/config; do printf 12345 >$f; touch -t 202001010000 $f; done`)
	return filepath.Join(dir, "root")
}

func summary(r Report) string {
	return fmt.Sprint(r.Effects, r.Changed, r.BytesWritten, r.Truncated)
}

func TestChanges(t *testing.T) {
	for line, want := range map[string]string{
		"cat a d/b; ls -R":                          "[] [] 0 false",
		"touch d/tmp; rm d/tmp":                     "[] [] 0 false",
		"echo x >link/f":                            "[] [] 0 false",
		"printf abc >d/new":                         "[write] [d/new] 3 false",
		"printf ab >>a":                             "[write] [a] 2 false",
		"printf 54321 >a":                           "[write] [a] 5 false",
		"cp -p a t; mv t a":                         "[write] [a] 5 false",
		"chmod 711 a; chmod 500 d/e; chmod 711 d/e": "[write] [a d/e] 0 false",
		"mv d m":                  "[write] [d d/b d/e d/e/c m m/b m/e m/e/c] 0 false",
		"rm a; printf 12345 >z":   "[delete write] [a z] 5 false",
		"rm -r d":                 "[delete] [d d/b d/e d/e/c] 0 false",
		"rm -r d/e; ln -s .. d/e": "[delete write] [d/e d/e/c] 0 false",
		"touch net:example.com":   "[write] [./net:example.com] 0 false",
		"rm .git/index":           "[delete] [.git/index] 0 false",
		"touch .git/config index": "[write] [.git/config index] 5 false",
		"cd .git; touch index index.lock modules/m/index": "[] [] 0 false",
		"cd ..; rm -r root": "[delete] [. .git .git/config .git/index .git/modules .git/modules/m a d d/b d/e d/e/c link] 0 false",
	} {
		root := tree(t)
		before := take(t.Context(), root, testBounds)
		shell(t, root, line)
		if got := summary(Compare(before, take(t.Context(), root, testBounds))); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestOutputsAreLeftOut(t *testing.T) {
	root := tree(t)
	log, err := os.Create(filepath.Join(root, "log"))
	check(t, err)
	defer log.Close()
	before := take(t.Context(), root, testBounds)
	shell(t, root, "echo x >>log; echo x >>a")
	if got := summary(Compare(before, take(t.Context(), root, testBounds), log)); got != "[write] [a] 2 false" {
		t.Error(got)
	}
}

func TestNothingIsInferredFromWhatWasNotSeen(t *testing.T) {
	root := tree(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	whole := take(t.Context(), root, testBounds)
	partial := map[string]*Snapshot{
		"entries": take(t.Context(), root, bounds{2, 64, time.Minute}),
		"depth":   take(t.Context(), root, bounds{1000, 2, time.Minute}),
		"time":    take(ended, root, testBounds),
	}
	for name, part := range partial {
		for _, r := range []Report{Compare(whole, part), Compare(part, whole)} {
			if got := summary(r); got != "[] [] 0 true" {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
	shell(t, root, "rm a d/e/c")
	if got := summary(Compare(partial["depth"], take(t.Context(), root, testBounds))); got != "[delete] [a] 0 true" {
		t.Errorf("in the part that was seen: %s", got)
	}
}

func TestUnreadableDirectoryIsNotEmpty(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads every directory")
	}
	root := tree(t)
	before := take(t.Context(), root, testBounds)
	shell(t, root, "chmod 0 d")
	defer shell(t, root, "chmod 700 d")
	if got := summary(Compare(before, take(t.Context(), root, testBounds))); got != "[write] [d] 0 true" {
		t.Error(got)
	}
}

func TestTruncationKeepsAPathFromEachDirectory(t *testing.T) {
	lone := []string{"z/deep/down/key", "zz/\uFFFD"}
	for _, flood := range []string{"vendor/%d", "%d", "vendor/%d/f", "vendor/%d" + strings.Repeat("\x01", 240)} {
		paths := []string{lone[0], "zz/\xff"}
		for i := range 5000 {
			paths = append(paths, fmt.Sprintf(flood, i))
		}
		kept, truncated := truncate(paths)
		text, err := json.Marshal(kept)
		check(t, err)
		if !truncated || len(kept) > api.MaxChanged || len(text) > maxListBytes+1 ||
			!slices.Contains(kept, lone[0]) || !slices.Contains(kept, lone[1]) {
			t.Errorf("%.12q: kept %d paths in %d bytes, cut %t", flood, len(kept), len(text), truncated)
		}
	}
}

// BenchmarkObserve measures both snapshots of 50,000 files and their comparison.
func BenchmarkObserve(b *testing.B) {
	const files = 50_000
	for _, perDirectory := range []int{10, files} {
		b.Run(fmt.Sprint(perDirectory, "-per-directory"), func(b *testing.B) {
			root := b.TempDir()
			for i := range files {
				n := i / perDirectory
				dir := fmt.Sprintf("%s/%d/%d", root, n/50, n)
				check(b, os.MkdirAll(dir, 0o700))
				check(b, os.WriteFile(fmt.Sprintf("%s/file%d.go", dir, i), nil, 0o600))
			}
			for b.Loop() {
				if r := Compare(Take(b.Context(), root), Take(b.Context(), root)); r.Truncated || len(r.Changed) > 0 {
					b.Fatal(summary(r))
				}
			}
		})
	}
}
