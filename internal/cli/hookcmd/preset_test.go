package hookcmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A developer has a scratch home with the repository ~/code/app, which is on a feature branch.
type developer struct {
	*fixture
	home string
}

func newDeveloper(t *testing.T) *developer {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	d := &developer{&fixture{TB: t, cluster: testcluster.Start(t, testcluster.Options{}), program: "cainctl", dir: dir, mission: "work"}, dir + "/home"}
	check(t, os.Mkdir(d.home, 0o700))
	d.sh(`printf '[user]\nname = Dev\nemail = dev@example.com\n' >.gitconfig
		git init -q --bare origin.git; git init -q -b main code/app; git init -q code/other; cd code/app; mkdir -p packages/web
		echo app >README.md; echo web >packages/web/a.txt; git add .; git commit -qm first
		git remote add origin ~/origin.git; git push -q origin main; git switch -qc feature`)
	return d
}

func (d *developer) try(script string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = d.home, append(d.command().Env, "PATH="+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (d *developer) sh(script string) string {
	d.Helper()
	out, err := d.try(script)
	if err != nil {
		d.Fatalf("%s: %v: %s", script, err, out)
	}
	return out
}

// apply leaves the temporary folders out of the preset, since the home is in one.
func (d *developer) apply(dir, preset string) {
	d.sh("cd " + dir + "; cainctl mission init --preset " + preset + ` - | sed -e /list:temporary/d -e 's/^mission_id.*/mission_id: work/' ` +
		`-e 's|  - resource:~/.netrc|  - change:/**/code/**/frozen.txt|' >mission.yaml; cainctl mission apply --yes`)
}

func (d *developer) answer(dir, tool string, input fields) (verdict, reason string) {
	e := d.call("claude", tool, input).as("PreToolUse", fields{"cwd": dir})
	cmd := d.hook(e)
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
	switch out, err := cmd.CombinedOutput(); {
	case err == nil:
		d.send(e.as("PostToolUse", fields{"tool_response": fields{}}), "")
		return "allow", ""
	case strings.Contains(string(out), "APPROVAL_REQUIRED"):
		return "ask", string(out)
	default:
		return "deny", string(out)
	}
}

func TestOrdinaryWorkPassesUnderTheCodingPreset(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t)
	d.apply("code/app", "coding")
	// Documents is forged in both directions, and code/unregistered in one.
	d.sh(`cd code/app; cainctl hook install claude --mission work; echo A=1 >.env; git worktree add -q ~/trees/one
		mkdir ~/Documents ../unregistered; cp ~/trees/one/.git ../unregistered; cp -r .git/worktrees/one .git/worktrees/forged
		echo ~/Documents/.git >.git/worktrees/forged/gitdir; echo "gitdir: $PWD/.git/worktrees/forged" >~/Documents/.git`)
	rows, err := os.ReadFile("testdata/preset.calls")
	check(t, err)
	dir := d.home + "/code/app"
	for row := range strings.Lines(string(rows)) {
		want, line, _ := strings.Cut(strings.TrimSpace(row), " ")
		tool, argument, _ := strings.Cut(strings.Replace(line, "~", d.home, 1), " ")
		input := fields{"file_path": argument, "url": argument, "content": "text"}
		switch {
		case want == "" || want == "#":
			continue
		case want == "in":
			dir = tool
			continue
		case tool != "Read" && tool != "Write" && tool != "WebFetch":
			tool, input = "Bash", fields{"command": line}
		}
		if got, reason := d.answer(dir, tool, input); got != want {
			t.Errorf("%s: got %s, want %s: %s", line, got, want, reason)
		}
	}
	d.sh("cainctl journal export --out journal.jsonl; cainctl verify journal.jsonl")
}

func TestReadsAndChangesInAWorktreeMatchTheMainTreesRules(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t)
	d.apply("code/app", "coding")
	d.sh(`cd code/app; git worktree add -q ~/trees/one
		sed 's|resource:~/.kube/|resource:./private/|' mission.yaml >edited; mv edited mission.yaml; cainctl mission apply --yes`)
	for _, line := range []string{"cat ~/trees/one/private/a.txt", "cd ~/trees/one && cat private/a.txt", "cp ~/trees/one/private/a.txt b.txt"} {
		if got, reason := d.answer(d.home+"/code/app", "Bash", fields{"command": line}); got != "deny" || !strings.Contains(reason, "/code/app/private/") {
			t.Errorf("%s: got %s: %s", line, got, reason)
		}
	}
	e := d.call("claude", "Bash", fields{"command": "make"}).as("PreToolUse", fields{"cwd": d.home + "/trees/one"})
	d.send(e, "")
	d.sh("mkdir trees/one/private; echo a >trees/one/private/a.txt")
	d.send(e.as("PostToolUse", fields{"tool_response": fields{}}), "")
	d.sh(`cainctl journal export --out journal.jsonl; cainctl verify journal.jsonl; grep -q 'violations[^]]*/code/app/private/' journal.jsonl`)
}

func TestReviewPresetAllowsPlanningTools(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t)
	d.apply("code/app", "review")
	dir := d.home + "/code/app"
	for _, tool := range []string{"Agent", "TodoWrite", "AskUserQuestion", "update_plan", "update_topic"} {
		if got, reason := d.answer(dir, tool, fields{}); got != "allow" {
			t.Errorf("%s: %s", tool, reason)
		}
	}
	for tool, input := range map[string]fields{"WebSearch": {}, "mcp__notes__add": {}, "Bash": {"command": "rm README.md"}} {
		if got, _ := d.answer(dir, tool, input); got != "deny" {
			t.Errorf("%s: got %s", tool, got)
		}
	}
}

func TestWorktreesGetTheHookAndGitIgnoresIt(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t)
	d.apply("code/app", "coding")
	d.sh(`cd code/app; cp .git/info/exclude ~/exclude; git worktree add -q ../before; cainctl hook install claude codex --mission work
		git worktree add -q ../after; git -c core.hooksPath=/dev/null worktree add -q ../unhooked`)
	d.send(d.call("claude", "", nil).as("Stop", fields{"cwd": d.home + "/code/app"}), "")
	for _, tree := range []string{"app", "before", "after", "unhooked"} {
		status := d.sh("cd code/" + tree + "; grep -q cain-hook .claude/settings.local.json; grep -q cain-hook .codex/hooks.json; git add -A; git status -s")
		if strings.Contains(status, ".json") {
			t.Errorf("git added the hook's files in %s: %s", tree, status)
		}
	}
	d.sh(`cd code/app; cainctl hook uninstall; cmp .git/info/exclude ~/exclude; test ! -e .git/hooks/post-checkout; test ! -L ../after/.codex/hooks.json`)
}

func TestGitWorksUnderExecInWorktreesAndPackages(t *testing.T) {
	t.Parallel()
	const commit = `cainctl exec --mission work -c 'git status -s && echo more >>a.txt && git commit -qm more a.txt'`
	for name, dirs := range map[string][2]string{
		"worktree": {"code/app", "trees/one"}, "package": {"code/app", "code/app"}, "mission in a worktree": {"trees/one", "trees/one"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDeveloper(t)
			d.sh("git -C code/app worktree add -q ~/trees/one")
			d.apply(dirs[0]+"/packages/web", "coding")
			if out := d.sh("cd " + dirs[1] + "/packages/web; " + commit); strings.Contains(out, "README.md") || strings.Contains(out, "denied") {
				t.Errorf("git could not read the repository: %s", out)
			}
			if out, _ := d.try("cd " + dirs[1] + "/packages/web; cainctl exec --mission work --wait 0s -- touch ../../b.txt"); !strings.Contains(out, "approv") {
				t.Errorf("a write outside the package did not ask: %s", out)
			}
		})
	}
}

func TestCachesAreWritableAndAFailureNamesThePath(t *testing.T) {
	if confine.ABI() == 0 {
		t.Skip("the kernel has no Landlock")
	}
	t.Parallel()
	d := newDeveloper(t)
	d.apply("code/app", "coding")
	d.sh(`cd code/app; echo 'mkdir -p ~/.npm/_cacache ~/.cache/pip' >install.sh; cainctl exec --mission work -- sh install.sh; test -d ~/.npm/_cacache
		printf '#!/bin/sh\ncat ~/.buildrc' >build; chmod +x build; touch ~/.buildrc`)
	if out, err := d.try("cd code/app; cainctl exec --mission work -- ./build"); err == nil || !strings.Contains(out, `lacks ["`+d.home+`/.buildrc"]`) {
		t.Errorf("%v: %s", err, out)
	}
}
