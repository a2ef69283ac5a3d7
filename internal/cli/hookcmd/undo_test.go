package hookcmd_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/testkit/testcluster"
)

// accidents lose work. Those that run a script cannot be read from the line.
var accidents = []struct {
	line     string
	readable bool
}{
	{"rm -rf src", true}, {"git reset --hard", true}, {"git clean -fdx src", true}, {"git stash clear", true}, {"git branch -D topic", true},
	{"python3 wipe.py", false}, {"make clean", false},
}

const repositorySetUp = `
mkdir -p src/deep node_modules/dep .claude
printf '*.log\nnode_modules/\n' >.gitignore
printf 'clean:\n\trm -rf src notes.txt\n' >Makefile
echo 'import shutil; shutil.rmtree("src")' >wipe.py
echo a >src/a; echo b >src/deep/b; echo run >src/run; chmod 755 src/run; ln -s a src/link
git init -q -b main; git add -A; git commit -qm first
git switch -qc topic; echo t >t; git add t; git commit -qm topic; git switch -q main
echo stashed >src/a; git stash -q
echo staged >src/a; git add src/a; echo modified >src/a
echo untracked >src/new; chmod 600 src/new; echo ignored >src/debug.log; mkdir src/empty
echo notes >notes.txt; echo dep >node_modules/dep/index.js; echo {} >.claude/settings.local.json
`

// systemPath has the folders whose programs a confined command may run.
const systemPath = "/usr/local/bin:/usr/bin:/bin"

func installed(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(systemPath), func(dir string) bool {
		_, err := exec.LookPath(dir + "/" + program)
		return err == nil
	})
}

// A repository is in the middle of a day's work, under the coding preset.
type repository struct {
	*fixture
	app string
	env []string
}

func newRepository(t *testing.T, cluster *testcluster.Cluster) *repository {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	r := &repository{fixture: &fixture{TB: t, cluster: cluster, program: "cainctl", dir: dir, mission: fmt.Sprint("m", missions.Add(1))}, app: dir + "/app"}
	check(t, os.MkdirAll(r.app, 0o700))
	check(t, os.MkdirAll(dir+"/home", 0o700))
	check(t, os.WriteFile(dir+"/home/.gitconfig", []byte("[user]\nname = alice\nemail = alice@example.com\n"), 0o600))
	r.must(r.inApp(r.command("mission", "init", "--id", r.mission)))
	r.must(r.inApp(r.command("mission", "apply", "--yes")))
	r.shell(repositorySetUp)
	return r
}

func (r *repository) inApp(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir, cmd.Env = r.app, slices.Concat(r.command().Env, r.env, []string{"PATH=" + systemPath})
	return cmd
}

func (r *repository) must(cmd *exec.Cmd) string {
	r.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%q: %v: %s", cmd.Args, err, out)
	}
	return string(out)
}

func (r *repository) shell(script string) string {
	r.Helper()
	return r.must(r.inApp(exec.Command("sh", "-ec", script)))
}

// state describes every byte, mode, link and ref, and the index.
func (r *repository) state() string {
	text := r.shell("git symbolic-ref HEAD; git for-each-ref; git stash list --format='%H %gs'; git ls-files --stage")
	check(r, filepath.WalkDir(r.app, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		content, _ := os.ReadFile(path) // a folder has none
		text += fmt.Sprintf("%s %v %s %q\n", path, info.Mode(), target, content)
		return nil
	}))
	return text
}

// underHook runs a line as a host would. If reason is set, it expects a refusal with it.
func (r *repository) underHook(line, reason string) {
	r.Helper()
	call := r.call("claude", "Bash", fields{"command": line})
	if r.start(r.inApp(r.hook(call)))(reason); reason == "" {
		r.shell(line)
		r.start(r.inApp(r.hook(call.as("PostToolUse", fields{"tool_response": fields{}}))))("")
	}
}

func (r *repository) underExec(line, reason string) {
	r.Helper()
	out, err := r.inApp(r.command("exec", "--mission", r.mission, "--wait", "0", "-c", line)).CombinedOutput()
	if (err == nil) != (reason == "") || !strings.Contains(string(out), reason) {
		r.Fatalf("%s: %v: %s; want %q", line, err, out, reason)
	}
}

func TestAccidentsRunUnaskedAndAreUndone(t *testing.T) {
	t.Parallel()
	if !installed("git") {
		t.Skip("it needs git")
	}
	for name, run := range map[string]func(*repository, string, string){"hook": (*repository).underHook, "exec": (*repository).underExec} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepository(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
			before := r.state()
			runAndUndo := func(line string) {
				if run(r, line, ""); r.state() == before {
					t.Fatalf("%s changed nothing", line)
				}
				out := r.must(r.inApp(r.command("undo", "--yes")))
				if after := r.state(); after != before {
					t.Fatalf("after %s and undo (%s):\n%s\nwant:\n%s", line, out, after, before)
				}
			}
			for range 20 { // for the history model
				runAndUndo(accidents[0].line)
			}
			if out := r.must(r.inApp(r.command("journal", "list", "--kind", "outcome", "--json"))); strings.Contains(out, "NOT_OBSERVED") {
				t.Errorf("an outcome was not observed: %s", out)
			}
			for _, a := range accidents {
				if installed(strings.Fields(a.line)[0]) {
					runAndUndo(a.line)
				}
			}
			for _, line := range []string{"git clean -fdx", "git stash -u", "find . -type f -delete", "cp -r src/. ."} {
				run(r, line, "APPROVAL_REQUIRED") // each could remove or replace the hook's settings
			}
			r.env = []string{"CAIN_RESTORE_POINTS=off"}
			for _, a := range accidents {
				if a.readable {
					run(r, a.line, "APPROVAL_REQUIRED")
				}
			}
		})
	}
}

// A host reports the end of a background command as soon as it has started.
func TestBackgroundCommandsAreUndone(t *testing.T) {
	t.Parallel()
	if !installed("git") {
		t.Skip("it needs git")
	}
	r := newRepository(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
	before := r.state()
	for _, c := range []struct{ input, response fields }{
		{fields{"command": "rm -rf src", "run_in_background": true}, fields{}},
		{fields{"command": "rm -rf src"}, fields{"backgroundTaskId": "b1"}},
		{fields{"command": "sh -c 'sleep 1 && rm -rf src &'"}, fields{}},
	} {
		call := r.call("claude", "Bash", c.input)
		r.start(r.inApp(r.hook(call)))("")
		r.shell("rm src/new")
		r.start(r.inApp(r.hook(call.as("PostToolUse", fields{"tool_response": c.response}))))("")
		r.underHook("mkdir -p src", "")
		r.shell("rm -rf src")
		out := r.must(r.inApp(r.command("undo", "--yes")))
		if after := r.state(); after != before {
			t.Fatalf("after %v and undo (%s):\n%s\nwant:\n%s", c, out, after, before)
		}
	}
}

func TestCallThatNeverRanIsNotCreditedWithLaterWork(t *testing.T) {
	t.Parallel()
	if !installed("git") {
		t.Skip("it needs git")
	}
	r := newRepository(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
	declined := r.call("claude", "Bash", fields{"command": "rm -rf src"}) // at the host's own prompt
	r.start(r.inApp(r.hook(declined)))("")
	r.shell("touch early")
	r.underHook("rm notes.txt", "")
	r.shell("echo mine >src/a")
	r.start(r.inApp(r.hook(declined.as("SessionEnd", nil))))("")
	out := r.must(r.inApp(r.command("undo", "--session", "s1", "--yes")))
	if got := r.shell("cat notes.txt src/a"); got != "notes\nmine\n" || !strings.Contains(out, "never reported") {
		t.Fatalf("the files have %q after:\n%s", got, out)
	}
}

func TestPatchThatRemovesAndWritesIsUndone(t *testing.T) {
	t.Parallel()
	if !installed("git") {
		t.Skip("it needs git")
	}
	r := newRepository(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
	patch := func(body string) event {
		return r.call("codex", "apply_patch", fields{"command": "*** Begin Patch\n" + body + "\n*** End Patch\n"})
	}
	r.shell("echo kept >kept; git add kept; git commit -qm kept kept")
	for script, body := range map[string]string{
		"mv kept moved":                 "*** Update File: kept\n*** Move to: moved",
		"rm notes.txt; echo new >added": "*** Delete File: notes.txt\n*** Add File: added\n+new",
	} {
		before, call := r.state(), patch(body)
		r.start(r.inApp(r.hook(call)))("")
		r.shell(script)
		r.start(r.inApp(r.hook(call.as("PostToolUse", fields{"tool_response": "Success."}))))("")
		if out := r.must(r.inApp(r.command("undo", "--yes"))); r.state() != before {
			t.Fatalf("%s is not undone by:\n%s", script, out)
		}
	}
	// Only the stakes of the edit show that it changes the hook's settings.
	r.shell("mkdir -p .gemini; echo {} >shared.json; ln -s ../shared.json .gemini/settings.json")
	r.start(r.inApp(r.hook(patch("*** Add File: shared.json\n+x"))))("APPROVAL_REQUIRED")
	r.start(r.inApp(r.hook(patch("*** Delete File: kept\n*** Add File: shared.json\n+y"))))("APPROVAL_REQUIRED")
}

func TestUndoFromAFolderThatWasDeleted(t *testing.T) {
	t.Parallel()
	if !installed("git") {
		t.Skip("it needs git")
	}
	r := newRepository(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
	before := r.state()
	script := `cd src/deep; (cd ../..; "$0" exec --mission "$1" --wait 0 -c 'rm -rf src'); "$0" undo --yes`
	if out := r.must(r.inApp(exec.Command("sh", "-ec", script, r.command().Path, r.mission))); r.state() != before {
		t.Fatalf("not restored: %s", out)
	}
}

func TestInstallPassesOnThatRestorePointsAreOff(t *testing.T) {
	t.Parallel()
	if !installed("git") {
		t.Skip("it needs git")
	}
	r := newRepository(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
	for _, c := range []struct{ mode, reason string }{{"off", "APPROVAL_REQUIRED"}, {"on", ""}} {
		r.must(r.inApp(r.command("hook", "install", "claude", "--mission", r.mission, "--wait", "0", "--restore-points", c.mode)))
		var settings struct {
			Hooks struct {
				PreToolUse []struct{ Hooks []struct{ Command string } }
			}
		}
		data, err := os.ReadFile(r.app + "/.claude/settings.local.json")
		check(t, err)
		check(t, json.Unmarshal(data, &settings))
		cmd := r.inApp(exec.Command("sh", "-c", settings.Hooks.PreToolUse[0].Hooks[0].Command))
		cmd.Stdin = r.hook(r.call("claude", "Bash", fields{"command": "rm -rf src"})).Stdin
		r.start(cmd)(c.reason)
		if stores := r.shell("find .. -path '*/cain/restore'"); (stores == "") != (c.mode == "off") {
			t.Errorf("with restore points %s, the stores are %q", c.mode, stores)
		}
	}
}

func TestInstallSavesTheFirstRestorePoint(t *testing.T) {
	t.Parallel()
	r := newRepository(t, testcluster.Start(t, testcluster.Options{}))
	install := func(flags ...string) (points int) {
		r.must(r.inApp(r.command(append([]string{"hook", "install", "claude", "--mission", r.mission}, flags...)...)))
		check(t, filepath.WalkDir(r.dir+"/home", func(path string, _ fs.DirEntry, err error) error {
			if filepath.Base(filepath.Dir(path)) == "points" {
				points++
			}
			return err
		}))
		return points
	}
	if n := install("--restore-points", "off") + install("--user"); n != 0 {
		t.Errorf("%d restore points, although they are off or the hook is not this folder's", n)
	}
	if n := install(); n != 1 {
		t.Fatalf("%d restore points, want 1", n)
	}
	// An edit in place that keeps the size and the time must not pass for what was saved.
	r.shell("touch -r src/deep/b ../time; printf c | dd of=src/deep/b conv=notrunc; touch -r ../time src/deep/b")
	before := r.state()
	r.underHook("rm -rf src", "")
	r.must(r.inApp(r.command("undo", "--yes")))
	if after := r.state(); after != before {
		t.Errorf("after undo:\n%s\nwant:\n%s", after, before)
	}
}
