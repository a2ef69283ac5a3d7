package hookcmd_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestCursorAndCopilot(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{})
	for name, run := range map[string]func(*fixture){
		"either hook governs":       testEitherHook,
		"both hooks decide once":    testBothHooks,
		"a server that is in doubt": testUnknownServer,
		"probes":                    testProbes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newFixture(t, cluster, 9))
		})
	}
}

// from returns a call in the form of a host that also runs Claude Code's hooks.
func (r *fixture) from(host, tool string, input any) event {
	r.calls++
	if host == "cursor" {
		return event{host, fields{"hook_event_name": "preToolUse", "conversation_id": "s1", "cursor_version": "3.9.16", "cwd": "",
			"workspace_roots": []string{r.dir + "/app"}, "tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("call", r.calls)}}
	}
	return event{host, fields{"hook_event_name": "PreToolUse", "session_id": "s1", "timestamp": "2026-01-01T00:00:00Z", "cwd": r.dir + "/app",
		"tool_name": tool, "tool_input": input}}
}

// startVia sends a call to the hook that was installed for another host, or its own. As with start,
// finish expects a reason or none, but in the form that the host's documentation gives.
func (r *fixture) startVia(installed string, e event, flags ...string) (finish func(reason string) string) {
	cmd := r.hook(event{installed, e.fields}, flags...)
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	check(r, cmd.Start())
	return func(reason string) string {
		r.Helper()
		_ = cmd.Wait() // the exit code is checked
		var answer struct {
			Permission, PermissionDecision, PermissionDecisionReason string
			UserMessage                                              string `json:"user_message"`
			AgentMessage                                             string `json:"agent_message"`
		}
		_ = json.Unmarshal(stdout.Bytes(), &answer) // its fields are checked
		var ok bool
		switch exit := cmd.ProcessState.ExitCode(); {
		case e.host == "cursor" && reason == "":
			ok = exit == 0 && answer.Permission == "allow"
		case e.host == "cursor":
			ok = exit == 2 && answer.Permission == "deny" && strings.Contains(answer.UserMessage, reason) && answer.AgentMessage == answer.UserMessage
		case reason == "":
			ok = exit == 0 && stdout.Len() == 0 // "allow" would skip Copilot's own prompt
		default:
			ok = exit == 0 && answer.PermissionDecision == "deny" && strings.Contains(answer.PermissionDecisionReason, reason)
		}
		if !ok {
			r.Fatalf("%v to hook %s: %s, stdout %q; want %q", e.fields, installed, cmd.ProcessState, &stdout, reason)
		}
		return stdout.String()
	}
}

func testEitherHook(r *fixture) {
	for _, c := range []struct {
		host, tool string
		input      any
		reason     string
	}{
		{"cursor", "Shell", fields{"command": "ls", "cwd": ""}, ""},
		{"cursor", "Shell", fields{"command": "cat .env"}, "PROHIBITED_OUTCOME"},
		{"cursor", "Delete", fields{"file_path": "a"}, "effect:delete"},
		{"copilot", "Read", fields{"path": r.dir + "/app/a"}, ""},
		{"copilot", "Bash", fields{"command": "cat .env"}, "PROHIBITED_OUTCOME"},
		{"copilot", "Edit", "*** Begin Patch\n*** Add File: ../keys/k\n+x\n*** End Patch", "OUT_OF_SCOPE"},
		{"copilot", "run_in_terminal", fields{"command": "rm a"}, "effect:delete"},
	} {
		for _, installed := range []string{c.host, "claude"} {
			e := r.from(c.host, c.tool, c.input)
			e.fields["session_id"], e.fields["conversation_id"] = installed, installed // so that each decides for itself
			r.startVia(installed, e)(c.reason)
		}
	}
	camel := event{"copilot", fields{"sessionId": "s2", "timestamp": 1, "cwd": r.dir + "/app", "toolName": "create", "toolArgs": `{"path":"a","file_text":"abc"}`}}
	r.startVia("copilot", camel)("")
	r.wantUsed(map[string]int64{"max_actions": 5, "max_concurrency": 5})
	camel.fields["toolResult"] = fields{"resultType": "success"}
	r.send(camel, "")
	r.wantUsed(map[string]int64{"max_actions": 5, "max_concurrency": 4})
	r.startVia("cursor", r.from("cursor", "Shell", fields{"command": "ls"}), "--bogus")("unknown flag")
	// Gemini CLI's events have a timestamp too, and it would not read Copilot's answer.
	r.send(event{"claude", fields{"hook_event_name": "BeforeTool", "timestamp": "2026-01-01T00:00:00Z"}}, "not an event of Claude Code")
}

func testBothHooks(r *fixture) {
	for host, after := range map[string]string{"cursor": "postToolUse", "copilot": "PostToolUse"} {
		release := func() event { return r.from(host, "Write", fields{"path": r.dir + "/app/release", "content": host}) }
		end := func(e event) {
			r.send(e.as(after, nil), "")
			r.send(event{"claude", e.as(after, nil).fields}, "")
		}
		// An approval that comes between the two hooks is kept for the retry.
		first := release()
		output := r.startVia(host, first)("retry exactly the same call")
		r.cainctl("approvals", "approve", regexp.MustCompile(`sha256:\w+`).FindString(output[strings.Index(output, "approvals approve"):]), "--yes")
		r.startVia("claude", first)("retry exactly the same call")
		retry := release()
		r.startVia(host, retry)("")
		r.startVia("claude", retry)("")
		// The answer has been used up.
		r.startVia("claude", retry)("APPROVAL_REQUIRED")
		end(retry)

		together := release()
		own, other := r.startVia(host, together, "--wait", "1m"), r.startVia("claude", together, "--wait", "1m")
		r.cainctl("approvals", "approve", r.awaitRequest(), "--yes")
		own("")
		other("")
		end(together)
	}
	// Cursor reads a file before it writes it, as one call.
	read := r.from("cursor", "Read", fields{"file_path": "a"})
	r.startVia("cursor", read)("")
	r.startVia("claude", read.as("preToolUse", fields{"tool_name": "Write", "tool_input": fields{"file_path": ".env"}}))("PROHIBITED_OUTCOME")
	write := read.as("preToolUse", fields{"tool_name": "Write"})
	r.startVia("cursor", write)("")
	r.send(write.as("postToolUse", fields{"duration": 7.5}), "")
	r.send(write.as("stop", nil), "")
	r.wantUsed(map[string]int64{"max_actions": 6, "max_concurrency": 0, "max_runtime_ms": 8})
	if left, _ := os.ReadDir(r.dir + "/home/.config/cain/hooks-answers"); len(left) > 0 {
		r.Errorf("left %v", left)
	}
}

func testUnknownServer(r *fixture) {
	r.mission += "-mcp"
	text := strings.NewReplacer("mcp:notes/**", "mcp:**", "effect:delete", "resource:mcp:prod-db/run*").Replace(fmt.Sprintf(missionText, r.mission, 9))
	check(r, os.WriteFile(r.dir+"/mission.yaml", []byte(text), 0o600))
	r.cainctl("mission", "apply", "--yes")
	r.startVia("cursor", r.from("cursor", "MCP:run-query", fields{}))("mcp:prod-db/run")
	r.startVia("cursor", r.from("cursor", "MCP:list", fields{}))("")
	r.startVia("copilot", r.from("copilot", "prod-db-run-query", fields{}))("mcp:prod-db/run")
	r.startVia("copilot", r.from("copilot", "test-db-run-query", fields{}))("")
}

// testProbes runs each host's installed command, as the host would.
func testProbes(r *fixture) {
	for _, host := range hook.Hosts {
		r.cainctl("hook", "install", host.Name, "--mission", r.mission)
		command, _, err := host.Installed(host.ProjectSettings(r.dir))
		check(r, err)
		for line, reason := range map[string]string{"ls": "", "cat .env": "PROHIBITED_OUTCOME"} {
			var stdout, stderr strings.Builder
			call, _ := host.Probe(r.dir+"/app", "s1", line)
			cmd := exec.Command("sh", "-c", command)
			cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.command().Env, bytes.NewReader(call), &stdout, &stderr
			_ = cmd.Run() // the exit code is checked
			if got := host.Denied(cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()); (got == "") != (reason == "") || !strings.Contains(got, reason) {
				r.Errorf("%s, %s: %q", host.Name, line, got)
			}
		}
	}
}

func TestCodingPresetUnderEachHost(t *testing.T) {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	r := newProject(t, dir+"/app", dir+"/home")
	r.dir = dir
	r.sign("resource_scope", "./**")
	for _, host := range hook.Hosts {
		r.must(r.inApp(r.command("hook", "install", host.Name, "--mission", r.mission)))
		r.judgeFile(r.app, host.ProjectSettings(r.app), "PROHIBITED_OUTCOME")
	}
	for _, name := range []string{".github/hooks/other.json", ".github/copilot/settings.local.json", "../home/.copilot/hooks/a.json", "../home/.cursor/hooks.json"} {
		r.judgeFile(r.app, name, "PROHIBITED_OUTCOME")
	}
	r.judgeFile(r.app, ".github/workflows/test.yml", "")
	r.judge(r.app, "Bash", fields{"command": "rm -r .github"}, "PROHIBITED_OUTCOME")
	r.judge(r.app, "Bash", fields{"command": "mkdir -p .github/workflows && cp ci.yml .github/ && git add .github && grep -r go .github"}, "")
	r.judge(r.app, "Bash", fields{"command": "cainctl status"}, "PROHIBITED_OUTCOME") // the manual's smoke test

	r.judge(r.app, "SendUserFile", fields{"files": []string{".env"}}, "PROHIBITED_OUTCOME")
	for tool, input := range map[string]fields{"RemoteTrigger": {}, "REPL": {"code": "1"}, "Agent": {"isolation": "remote"}, "Artifact": {"file_path": "a"}} {
		r.judge(r.app, tool, input, "APPROVAL_REQUIRED")
	}
	for host, tools := range map[string][]string{"cursor": {"Task", "WebSearch"}, "copilot": {"AskUserQuestion", "report_intent", "read_bash"}} {
		for _, tool := range tools {
			r.startVia("claude", r.from(host, tool, fields{}))("")
		}
	}
}
