package cli_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/restore"
)

// recordAction runs change in dir as a governed action of the user whose home is home.
func recordAction(t testing.TB, home, dir, id string, change func()) {
	t.Helper()
	store := filepath.Join(home, ".config/cain/restore")
	if runtime.GOOS == "darwin" {
		store = filepath.Join(home, "Library/Application Support/cain/restore")
	}
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := restore.Open(store, dir)
	check(err)
	scan, err := w.Scan(t.Context())
	check(err)
	point, err := w.Save(t.Context(), scan)
	check(err)
	check(w.Begin(t.Context(), point, id, "s1", "tidy \x1b[2J up"))
	change()
	_, err = restore.Finish(t.Context(), store, id)
	check(err)
}

func TestUndoNeedsNoCluster(t *testing.T) {
	t.Parallel()
	u := &user{T: t, dir: t.TempDir()}
	expectFile := func(name, want string) {
		t.Helper()
		if got, _ := os.ReadFile(filepath.Join(u.dir, name)); string(got) != want {
			t.Fatalf("%s has %q, want %q", name, got, want)
		}
	}
	u.run("undo --yes", 1, "found no such action")
	u.run("undo --list --json", 0, "[]")
	u.run("undo a --session s1", 2, "not both")
	u.run("undo --session= --yes", 2, "is empty")

	u.write(".env", "old secret")
	u.write("notes", "old")
	recordAction(t, u.dir, u.dir, "first", func() {
		u.write(".env", "new secret")
		u.write("notes", "new")
		u.write("made\x1b[2J", "x")
	})
	for _, line := range []string{"undo --list", "undo --dry-run", "undo --dry-run --json", "undo --list --json"} {
		out, err := u.command(line).CombinedOutput()
		if text := string(out); err != nil || !strings.Contains(text, "first") || strings.Contains(text, "secret") || strings.Contains(text, "\x1b") {
			t.Fatalf("%s: %v\n%q", line, err, out)
		}
	}
	u.run("undo", 2, "revert .env", "remove made", "pass --yes")
	expectFile(".env", "new secret")

	u.confirm("undo fir", func() { u.write("notes", "mine") }, 0, "skip notes: changed again since", "2 changed, 1 skipped")
	expectFile(".env", "old secret")
	expectFile("notes", "mine")
	u.run("undo --list", 0, "s1 3 undone", "undo of first")
	u.run("undo --yes", 0, "restore made")
	expectFile(".env", "new secret")
	u.run("undo --session s1 --yes --json", 0, `"operation": "remove"`, `"reason": "changed again since"`)
	u.run("undo first --yes", 0, "Nothing was changed")
	expectFile(".env", "old secret")
}
