package stakes

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/forecast"
)

// setUp makes a repository in the middle of a day's work. Each file has two bytes.
const setUp = `
git init -q -b main --bare ../origin.git
git init -q -b main
mkdir -p src/deep docs node_modules/dep .claude
printf '*.log\nnode_modules/\n' >.gitignore
for f in src/a src/b src/deep/c docs/d; do echo 1 >$f; done
git add -A; git commit -qm first
git remote add origin ../origin.git; git push -qu origin main; git remote set-head origin main
git switch -qc topic; echo t >t; git add t; git commit -qm one; echo u >t; git commit -qam two
git switch -qc hooked main; echo h >.claude/settings.json; git add -A; git commit -qm hooks
git switch -q main; echo 2 >docs/d; git commit -qam unpushed
echo s >src/b; git stash -q; echo t >src/b; git stash -q
git worktree add -q ../other topic; echo w >../other/work
echo 2 >src/a
echo n >docs/staged; git add docs/staged
echo u >src/new; echo i >src/debug.log; echo d >node_modules/dep/index.js
mkdir -p .claude; echo l >.claude/settings.local.json
mkdir "$HOME/data" "$HOME/.cache"; echo x >"$HOME/data/x"; echo c >"$HOME/.cache/c"; ln -s "$HOME/data" docs/link
`

func TestMain(m *testing.M) {
	timeLimit = time.Hour
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRepository runs a script in an empty folder, with a home of its own.
func newRepository(t *testing.T, script string) Place {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	t.Setenv("HOME", dir+"/home")
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	check(t, os.MkdirAll(dir+"/home/app", 0o700))
	check(t, os.WriteFile(dir+"/home/.gitconfig", []byte("[user]\nname = alice\nemail = alice@example.com\n"), 0o600))
	shell(t, dir+"/home/app", script)
	return At(dir + "/home/app")
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// brief writes a loss as "FILES/UNIQUE", then any commits and the settings.
func brief(l *forecast.Loss) string {
	if l == nil {
		return "unmeasured"
	}
	if l.Settings {
		return "settings"
	}
	text := fmt.Sprintf("%d/%d", l.Files, l.UniqueFiles)
	if l.Commits > 0 {
		text += fmt.Sprintf(" %d commits", l.Commits)
	}
	return text
}

// eachCase reads lines of the form "COMMAND => RESULT".
func eachCase(t *testing.T, cases string, result func(line string) string) {
	t.Helper()
	for text := range strings.Lines(strings.TrimSpace(cases)) {
		line, want, _ := strings.Cut(strings.TrimSpace(text), " => ")
		if got := result(line); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
