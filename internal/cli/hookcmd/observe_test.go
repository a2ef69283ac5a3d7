package hookcmd_test

import (
	"os"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestHookObserves(t *testing.T) {
	t.Parallel()
	r := newFixture(t, testcluster.Start(t, testcluster.Options{Nodes: 1}), 4)
	write := func(name string) {
		check(t, os.WriteFile(r.dir+"/"+name, []byte("#!/bin/sh\n: >\"$HOME/../ran\"\n"), 0o700))
	}
	begin := func(line string) (end func()) {
		call := r.call("claude", "Bash", fields{"command": line})
		r.send(call, "")
		return func() { r.send(call.as("PostToolUse", fields{"tool_response": fields{}}), "") }
	}
	wantStatus := func(want api.MissionStatus, when string) {
		t.Helper()
		m, err := r.cluster.Client("agent").Mission(t.Context(), r.mission)
		if check(t, err); m.Status != want {
			t.Fatalf("%s, the mission is %s", when, m.Status)
		}
	}
	for _, dir := range []string{"app/.claude", "app/.git/objects", "home"} {
		check(t, os.MkdirAll(r.dir+"/"+dir, 0o700))
	}
	write("app/.git/HEAD")
	write("git")
	for _, call := range []event{r.call("claude", "Bash", fields{"command": "git status; ls"}), r.call("claude", "Read", fields{"file_path": "a"})} {
		for _, e := range []event{call, call.as("PostToolUse", nil)} {
			cmd := r.hook(e)
			cmd.Env = append(cmd.Env, "PATH="+r.dir)
			r.start(cmd)("")
		}
	}
	for _, name := range []string{"ran", "home/.config/cain/restore"} {
		if _, err := os.Stat(r.dir + "/" + name); err == nil {
			t.Errorf("a read made %s", name)
		}
	}
	check(t, os.RemoveAll(r.dir+"/app/.git"))

	first, second := begin("touch a"), begin("touch b")
	write("app/.env")
	first()
	second()
	wantStatus(api.MissionActive, "after two calls at once")

	end := begin("touch c")
	write("app/.claude/settings.local.json")
	end()
	edit := r.call("claude", "Write", fields{"file_path": r.dir + "/app/c", "content": "c"})
	r.send(edit, "")
	check(t, os.Remove(r.dir+"/app/.env"))
	r.send(edit.as("PostToolUse", nil), "")
	wantStatus(api.MissionActive, "after an edit of another file")

	end = begin("touch d")
	write("app/.env")
	end()
	wantStatus(api.MissionSuspended, "after a call that wrote a prohibited file")
	r.cainctl("journal", "export", "--out", "journal")
	out, err := os.ReadFile(r.dir + "/journal")
	if check(t, err); strings.Contains(string(out), "settings.local.json") || !strings.Contains(string(out), "app/.env") {
		t.Errorf("the journal must name the prohibited file, and not the host's own: %s", out)
	}
}
