package hookcmd_test

import (
	"encoding/json"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestHook(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{})
	for name, c := range map[string]struct {
		concurrency int
		run         func(*fixture)
	}{
		"paths that leave the scope": {9, testPaths},
		"outcomes":                   {1, testOutcomes},
		"lost post events":           {1, testLostEvents},
		"overdraft":                  {9, testOverdraft},
		"patches":                    {1, testPatches},
		"approvals":                  {9, testApprovals},
		"bad input and set-up":       {9, testBadInput},
		"cluster and stdin hang":     {9, testHangs},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.run(newFixture(t, cluster, c.concurrency))
		})
	}
}

func testPaths(r *fixture) {
	for path, reason := range map[string]string{
		"app/../keys/k": "OUT_OF_SCOPE", "app/out/new.txt": "OUT_OF_SCOPE", "app2/x": "OUT_OF_SCOPE", "./app//x": "",
	} {
		path = r.dir + "/" + path
		r.send(r.call("claude", "Write", fields{"file_path": path, "content": "x"}), reason)
		r.send(r.call("codex", "apply_patch", fields{"command": "*** Begin Patch\n*** Add File: " + path + "\n+x\n*** End Patch"}), reason)
		r.send(r.call("gemini", "run_shell_command", fields{"command": "echo x > " + path}), reason)
	}
	if open := r.open(""); len(open) != 3 || !slices.ContainsFunc(open, func(a api.ActionView) bool { return a.Resource == "file:"+r.dir+"/app/x" }) {
		r.Errorf("admitted %+v", open)
	}
	r.send(r.call("claude", "Glob", fields{"pattern": "../keys/*"}), "OUT_OF_SCOPE")
	r.send(r.call("gemini", "read_many_files", fields{"include": []string{"**/.env"}}), "PROHIBITED_OUTCOME")
	r.send(r.call("claude", "mcp__mail__send", fields{}), "mcp:mail/send")
	r.send(r.call("claude", "mcp__notes__list", fields{}), "")
}

func testOverdraft(r *fixture) {
	call := r.call("claude", "Bash", fields{"command": "ls"})
	r.send(call, "")
	r.send(call.as("PostToolUse", fields{"duration_ms": 2 * 3600e3, "tool_response": fields{}}), "")
	r.send(r.call("claude", "Read", fields{"file_path": r.dir + "/app/x"}), "Every other call is refused too")
}

func testOutcomes(r *fixture) {
	const secret = "correct horse battery staple"
	write := r.call("claude", "Write", fields{"file_path": r.dir + "/app/a", "content": secret})
	r.send(write, "")
	r.send(write.as("PostToolUse", fields{"tool_response": fields{"success": true}, "duration_ms": 40}), "")
	shell := r.call("claude", "Bash", fields{"command": "false"})
	r.send(shell, "")
	r.send(shell.as("PostToolUseFailure", fields{"error": "Exit code 1", "duration_ms": 1.5}), "")
	read := r.call("gemini", "read_file", fields{"file_path": "a"})
	r.send(read, "")
	r.send(read.as("AfterTool", fields{"tool_response": fields{"llmContent": secret}}), "")
	r.wantUsed(map[string]int64{"max_runtime_ms": 42, "max_failures": 1, "max_bytes_written": int64(len(secret)), "max_concurrency": 0})
	if strings.Contains(strings.Join(r.cluster.Journal(r.cluster.Leader()), ""), secret) {
		r.Error("a file's content reached the journal")
	}
	r.cainctl("mission", "suspend", r.mission)
	r.send(read, "MISSION_SUSPENDED")
}

func testLostEvents(r *fixture) {
	ls := func() event { return r.call("claude", "Bash", fields{"command": "ls"}) }
	first := ls()
	r.send(first, "")
	r.send(first.as("Stop", fields{"session_id": "another"}), "")
	r.send(ls(), "Let the other calls finish")
	r.send(first.as("Stop", nil), "")
	r.send(r.call("claude", "Bash", fields{"command": "ls", "timeout": 1}), "") // no event follows this one
	r.cluster.Await("both to be unknown", func() bool { return len(r.open(api.ActionUnknown)) == 2 })
	r.send(first.as("PostToolUse", nil), "")
	r.send(ls(), "")
	r.send(first.as("SessionEnd", nil), "")
	r.send(ls(), "")
	if unknown := r.open(api.ActionUnknown); len(unknown) != 2 {
		r.Errorf("the late outcome must settle its own action only: %+v", unknown)
	}
}

func testPatches(r *fixture) {
	patch := func(body string) event {
		return r.call("codex", "apply_patch", fields{"command": "*** Begin Patch\n*** Add File: a\n+x\n" + body + "\n*** End Patch\n"})
	}
	r.send(patch("*** Delete File: b"), "effect:delete")
	r.send(patch("*** Update File: b\n*** Move to: c\n@@\n+x"), "effect:delete")
	r.send(patch("*** Add File: .env\n+x"), "PROHIBITED_OUTCOME")
	three := patch("*** Add File: b\n+x\n*** Add File: c\n+x")
	r.send(three, "")
	r.send(three.as("PostToolUse", fields{"tool_response": "Success."}), "")
	if open := r.open(""); len(open) > 0 {
		r.Errorf("left open: %+v", open)
	}
}

func testApprovals(r *fixture) {
	release := func(content string) event {
		return r.call("claude", "Write", fields{"file_path": r.dir + "/app/release", "content": content})
	}
	output := r.send(release("1"), "retry exactly the same call", "--wait", "50ms")
	r.cainctl(append(strings.Fields(regexp.MustCompile("`cainctl (approvals approve sha256:\\w+)").FindStringSubmatch(output)[1]), "--yes")...)
	r.send(release("1"), "")

	finish := r.start(r.hook(release("2"), "--wait", "1m"))
	r.cainctl("approvals", "approve", r.awaitRequest(), "--yes")
	finish("")

	waiting := r.hook(release("3"), "--wait", "1m")
	finish = r.start(waiting)
	r.awaitRequest()
	check(r, waiting.Process.Signal(syscall.SIGTERM))
	finish("CAIN denied")
}

func (r *fixture) awaitRequest() string {
	var requests []api.RequestView
	r.cluster.Await("a request", func() bool {
		requests, _ = client.Collect(r.cluster.Client("agent").Requests(r.Context(), r.mission, api.RequestPending))
		return len(requests) > 0
	})
	return requests[0].RequestID
}

func testBadInput(r *fixture) {
	ls := r.call("claude", "Bash", fields{"command": "ls"})
	for text, reason := range map[string]string{
		"":                                 "not one JSON object",
		`{"hook_event_name":"PreT`:         "not one JSON object",
		`{"hook_event_name":"Stop"} {}`:    "not one JSON object",
		`{"hook_event_name":"BeforeTool"}`: "not an event of Claude Code",
		`{"hook_event_name":"PreToolUse"}`: "not one JSON object",
		`{"hook_event_name":"PreToolUse","hook_event_name":"Stop"}`: "a key twice",
		`{"Hook_Event_Name":"PreToolUse","hook_event_name":"Stop"}`: "could be taken for",
	} {
		cmd := r.hook(ls)
		cmd.Stdin = strings.NewReader(text)
		r.start(cmd)(reason)
	}
	r.send(ls, "unknown flag", "--json", "--bogus")
	r.send(ls, "no mission is named", "--json", "--mission=")
	r.send(ls, "cannot load the profile", "--profile", "missing.json")
	r.send(ls, "cannot sign as nobody", "--as", "nobody")
	locked := r.profileAt(r.cluster.Profile.Endpoints[0])
	_, err := keys.GenerateEncrypted(locked+"/keys/locked", []byte("secret"))
	check(r, err)
	r.send(ls, "without a passphrase", "--profile", locked, "--as", "locked")
	check(r, r.hook(ls.as("PostToolUse", nil), "--as", "nobody").Run())

	check(r, os.WriteFile(r.dir+"/home", nil, 0o600))
	r.send(ls, "could not be reported later")
	r.wantUsed(map[string]int64{"max_concurrency": 0})
}

// profileAt returns a profile's folder for the same cluster and agent, at another address.
func (r *fixture) profileAt(endpoint string) string {
	dir, profile := r.TempDir(), *r.cluster.Profile
	profile.Endpoints = []string{endpoint}
	text, err := json.Marshal(profile)
	check(r, err)
	check(r, os.WriteFile(dir+"/profile.json", text, 0o600))
	check(r, os.Mkdir(dir+"/keys", 0o700))
	for _, name := range []string{"/trust.json", "/keys/agent"} {
		check(r, os.Symlink(r.cluster.Dir+name, dir+name))
	}
	return dir
}

func testHangs(r *fixture) {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(r, err)
		r.Cleanup(func() { listener.Close() })
		return listener
	}
	ls, silent, closing := r.call("claude", "Bash", fields{"command": "ls"}), listen(), listen()
	go func() {
		for conn, err := closing.Accept(); err == nil; conn, err = closing.Accept() {
			conn.Close()
		}
	}()
	unended := r.hook(ls)
	unended.Stdin = nil
	_, err := unended.StdinPipe()
	check(r, err)
	finishUnended := r.start(unended)
	finishSilent := r.start(r.hook(ls, "--profile", r.profileAt("http://"+silent.Addr().String())))
	r.send(ls, "cluster", "--profile", r.profileAt("http://"+closing.Addr().String()))
	finishSilent("cluster")
	finishUnended("did not end")
}

// BenchmarkHook times the cainctl binary from its start to its exit.
func BenchmarkHook(b *testing.B) {
	r := newFixture(b, testcluster.Start(b, testcluster.Options{}), 1)
	r.program = build(b, "cainctl")
	var times []time.Duration
	for b.Loop() {
		call := r.call("claude", "Bash", fields{"command": "git status --short | head"})
		began := time.Now()
		r.send(call, "")
		times = append(times, time.Since(began))
		r.send(call.as("PostToolUse", nil), "")
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
