package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/permit"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// actions lists a call's actions, or "!" and why it has none. "/r" stands for root.
func actions(root string, h *Host, tool, input string) string {
	text := fmt.Sprintf(`{"hook_event_name":%q,"cwd":"%s/app","tool_name":%q,"tool_input":%s}`,
		h.events[0].name, root, tool, strings.ReplaceAll(input, "/r/", root+"/"))
	e, err := h.Read(strings.NewReader(text))
	var requests []request
	if err == nil {
		requests, err = e.requests()
	}
	if err != nil {
		return "!" + err.Error()
	}
	var lines []string
	for _, r := range requests {
		line := r.Class + " " + r.Resource
		if size := r.Cost[writtenCost]; size > 0 {
			line += fmt.Sprintf(" +%d", size)
		}
		if r.input != nil {
			line += " < " + *r.input
		}
		lines = append(lines, line)
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.Join(lines, "; "), "file:"+root, ""), root, "/r")
}

func patch(body string) string {
	return `{"command":` + strconv.Quote("*** Begin Patch\n"+body+"\n*** End Patch") + `}`
}

func TestToolsBecomeActions(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, os.MkdirAll(root+"/app", 0o700))
	check(t, os.Symlink("../keys", root+"/app/out"))
	check(t, os.WriteFile(root+"/app/.env", nil, 0o600))
	for _, c := range []struct {
		host              *Host
		tool, input, want string
	}{
		{Claude, "Bash", `{"command":"ls","description":"List","timeout":5000,"run_in_background":false}`, "exec /app < ls"},
		{Claude, "Monitor", `{"command":"tail -f log"}`, "exec /app < tail -f log"},
		{Claude, "PowerShell", `{"command":"ls"}`, "!only bash"},
		{Claude, "Bash", `{}`, "!lacks command"},
		{Claude, "Bash", `null`, "!not one JSON object"},
		{Claude, "Bash", `{"command":["ls"]}`, "!must be a string"},
		{Claude, "Bash", `{"command":" "}`, "!empty"},
		{Claude, "Bash", `{"command":"ls","command":"rm x"}`, "!a key twice"},
		{Claude, "Bash", `{"command":"ls","Command":"rm x"}`, "!could be taken for"},
		{Claude, "Bash", `{"command":"ls \ud800"}`, "!Unicode"},
		{Claude, "Read", `{"file_path":"/r/app/out/k","offset":1}`, "file.read /keys/k"},
		{Claude, "Read", `{"file_path":"out/../k"}`, "file.read /k; file.read /app/k"},
		{Claude, "Read", `{"file_path":"~/.ssh/id"}`, "!write it out"},
		{Claude, "Read", `{"file_path":".env "}`, "!write it out"},
		{Claude, "Write", `{"file_path":"/r/app/a","content":"héllo"}`, "file.write /app/a +6"},
		{Claude, "Write", `{"file_path":"/r/app/a"}`, "!lacks content"},
		{Claude, "Edit", `{"file_path":"/r/app/a","old_string":"x","new_string":"yz"}`, "file.write /app/a +2"},
		{Claude, "MultiEdit", `{"file_path":"a","edits":[{"new_string":"y"},{"new_string":"z"}]}`, "file.write /app/a +2"},
		{Claude, "NotebookEdit", `{"notebook_path":"/r/n.ipynb","new_source":"1+1"}`, "file.write /n.ipynb +3"},
		{Claude, "Glob", `{"pattern":"**/*.go"}`, "file.read /app; file.read /app/**/*.go"},
		{Claude, "Glob", `{"pattern":"/r/keys/*","path":"/r/app"}`, "file.read /app; file.read /keys/*"},
		{Claude, "Glob", `{"pattern":"{a,.{.,}}/*"}`, "file.read /app; file.read /app/a/*; file.read /*; file.read /app/*"},
		{Claude, "Glob", `{"pattern":"*/../../k"}`, "!after a wildcard"},
		{Claude, "Glob", `{"pattern":"*/[.]\\./k"}`, "!after a wildcard"},
		{Claude, "Glob", `{"pattern":"@(..|a)/k"}`, "!after a wildcard"},
		{Claude, "Glob", `{"pattern":"` + strings.Repeat("{a,b}", 40) + `"}`, "!too many"},
		{Claude, "Grep", `{"pattern":"../x","path":"out","glob":"!*.md,**/.env","-i":true}`, "file.read /keys; file.read /keys/**/.env"},
		{Claude, "Grep", `{"pattern":"KEY","glob":".env*"}`, "file.read /app; file.read /app/.env*; file.read /app/.env"},
		{Claude, "Grep", `{"pattern":"KEY","glob":"**/*.{go,env}"}`, "file.read /app; file.read /app/**/*.go; file.read /app/**/*.env; file.read /app/.env"},
		{Claude, "Glob", `{"pattern":"*"}`, "file.read /app; file.read /app/*"},
		{Claude, "LSP", `{"operation":"hover","filePath":"out/k.go","line":1,"character":1}`, "file.read /keys/k.go"},
		{Claude, "WebFetch", `{"url":"https://Go.dev/doc/?token=1","prompt":"Sum up"}`, "http net:go.dev/doc"},
		{Claude, "WebFetch", `{"url":"file:///etc/passwd"}`, "!not a plain http"},
		{Claude, "mcp__git_hub__new__issue", `{"n":1.50}`, `tool mcp:git_hub/new__issue < {"n":1.50}`},
		{Claude, "mcp__github", `{}`, "!resource"},
		{Claude, "Artifact", `{"file_path":"out/k"}`, `file.read /keys/k; tool tool:claude/Artifact < {"file_path":"out/k"}`},
		{Claude, "SendUserFile", `{"files":["a",7,".env"]}`, `file.read /app/a; file.read /app/.env; tool tool:claude/SendUserFile < {"files":["a",7,".env"]}`},
		{Claude, "Projects", `{"local_path":".env"}`, `file.read /app/.env; tool tool:claude/Projects < {"local_path":".env"}`},
		{Claude, "Agent", `{"isolation":"worktree"}`, `tool tool:claude/Agent < {"isolation":"worktree"}`},
		{Claude, "Agent", `{"isolation":"remote"}`, `tool tool:claude/Agent/remote < {"isolation":"remote"}`},
		{Claude, "WebSearch", `{"query":"go"}`, `tool tool:claude/WebSearch < {"query":"go"}`},

		{Codex, "Bash", `{"command":"ls"}`, "exec /app < ls"},
		{Codex, "Bash", `{"command":"ls","workdir":"out"}`, "exec /keys < ls"},
		{Codex, "Bash", `{"command":"cd x && apply_patch <<'E'\nx\nE"}`, "!apply_patch tool"},
		{Codex, "view_image", `{"path":"a.png"}`, "file.read /app/a.png"},
		{Codex, "view_image", `{"path":"a.png","environment_id":"far"}`, "!another environment"},
		{Codex, "apply_patch", patch("*** Add File: a\n+hi\n+*** Delete File: no\n  *** Update File: out/b \r\n@@\n-x\n+y"),
			"file.write /app/a +23; file.write /keys/b +2"},
		{Codex, "apply_patch", patch("*** Delete File: out\n*** Update File: a b\n*** Move to: ../c\n@@\n+y"),
			"exec /app < rm -- /r/app/out '/r/app/a b'; file.read /app/a b; file.write /c +2"},
		{Codex, "apply_patch", patch("*** Move to: a"), "!misplaced"},
		{Codex, "apply_patch", patch("*** Environment ID: far\n*** Add File: a\n+x"), "!cannot judge"},
		{Codex, "apply_patch", patch(""), "!names no file"},

		{Gemini, "run_shell_command", `{"command":"ls","dir_path":"../keys"}`, "exec /keys < ls"},
		{Gemini, "run_shell_command", `{"command":"ls","dir_path":"out/.."}`, "!two places"},
		{Gemini, "run_shell_command", `{"command":"ls","dir_path":7}`, "!must be a string"},
		{Gemini, "read_file", `{"file_path":"%2eenv"}`, "file.read /app/%2eenv; file.read /app/.env"},
		{Gemini, "read_file", `{"file_path":"@/a"}`, "file.read /app/@/a; file.read /app/a"},
		{Gemini, "write_file", `{"file_path":"@\\/.gemini/settings.json","content":"x"}`, `file.write /app/@\/.gemini/settings.json +1; file.write /app/.gemini/settings.json +1`},
		{Gemini, "list_directory", `{"dir_path":".."}`, "file.read "},
		{Gemini, "glob", `{"pattern":"*.go","dir_path":"src"}`, "file.read /app/src; file.read /app/src/*.go"},
		{Gemini, "grep_search", `{"pattern":"x","include_pattern":"*.go"}`, "file.read /app; file.read /app/*.go"},
		{Gemini, "read_many_files", `{"include":["a","../keys/**"]}`, "file.read /app/a; file.read /keys/**"},
		{Gemini, "read_many_files", `{"include":["/r/app/.e*"]}`, "file.read /app/.e*; file.read /app/.env"},
		{Gemini, "read_many_files", `{"include":"a"}`, "!a list of strings"},
		{Gemini, "write_file", `{"file_path":"a","content":"x"}`, "file.write /app/a +1"},
		{Gemini, "replace", `{"file_path":"/r/app/a","old_string":"x","new_string":"y","instruction":"Fix"}`, "file.write /app/a +1"},
		{Gemini, "replace", `{"file_path":"settings.json","old_string":"x","new_string":"y"}`, "!absolute path"},
		{Gemini, "web_fetch", `{"prompt":"Compare https://a.test/x\ufeffhttp://b.test please"}`, "http net:a.test/x; http net:b.test"},
		{Gemini, "web_fetch", `{"prompt":"a.test"}`, "!names no file or address"},
		{Gemini, "mcp_my_db_run", `{},"mcp_context":{"server_name":"my_db","tool_name":"run"}`, "tool mcp:my_db/run < {}"},
		{Gemini, "mcp_my_db_run", `{}`, "!no mcp_context"},

		{Claude, "Skill", `{"command":"review"}`, `tool tool:claude/Skill < {"command":"review"}`},
		{Claude, "Terminal", `{"command":"rm x"}`, `exec /app < rm x; tool tool:claude/Terminal < {"command":"rm x"}`},
		{Codex, "shell", `{"command":["sh","-c","rm x"]}`, `exec /app < sh -c 'rm x'; tool tool:codex/shell < {"command":["sh","-c","rm x"]}`},
		{Codex, "exec_command", `{"cmd":"ls","workdir":"out"}`, `exec /keys < ls; tool tool:codex/exec_command < {"cmd":"ls","workdir":"out"}`},

		{Cursor, "Shell", `{"command":"ls","cwd":"","timeout":30000}`, "exec /app < ls"},
		{Cursor, "Shell", `{"command":"ls","working_directory":"/r/keys"}`, "exec /keys < ls"},
		{Cursor, "Shell", `{"command":"ls","cwd":"a","working_directory":"b"}`, "!only one of"},
		{Cursor, "WriteShellStdin", `{"shell_id":1}`, "!typed into"},
		{Cursor, "Read", `{"file_path":"out/k"}`, "file.read /keys/k"},
		{Cursor, "Read", `{}`, "!is empty"},
		{Cursor, "List", `{"file_path":"out"}`, "file.read /keys"},
		{Cursor, "Grep", `{"pattern":"KEY","file_path":"out"}`, "file.read /keys"},
		{Cursor, "Grep", `{"pattern":"KEY","glob":"*","output_mode":"content"}`, "file.read /app; file.read /app/*; file.read /app/.env"},
		{Cursor, "Grep", `{"pattern":"","glob":"*","output_mode":"files_with_matches"}`, "file.read /app; file.read /app/*"},
		{Cursor, "Write", `{"file_path":"a","content":"xy"}`, "file.write /app/a +2"},
		{Cursor, "Delete", `{"file_path":"out"}`, "exec /app < rm -- /r/app/out"},
		{Cursor, "Delete", `{"file_path":"/r/app"}`, "exec /app < rm -r -- /r/app"},
		{Cursor, "Fetch", `{"url":"https://go.dev/doc"}`, "http net:go.dev/doc"},
		{Cursor, "MCP:query", `"{\"q\":1}"`, `tool mcp:unknown/query < {"q":1}`},
		{Cursor, "MCP:query", `{},"mcp_server_name":"db"`, "tool mcp:db/query < {}"},

		{Copilot, "Bash", `{"command":"ls","description":"List","initial_wait":30}`, "exec /app < ls"},
		{Copilot, "bash", `"{\"command\":\"ls\"}"`, "exec /app < ls"},
		{Copilot, "bash", `"{\"command\":\"ls\",\"command\":\"rm x\"}"`, "!a key twice"},
		{Copilot, "bash", `"ls"`, "!lacks command"},
		{Copilot, "powershell", `{"command":"ls"}`, "!only bash"},
		{Copilot, "write_bash", `{"input":"rm x{enter}"}`, "!typed into"},
		{Copilot, "run_in_terminal", `{"command":"rm x"}`, `exec /app < rm x; tool tool:copilot/run_in_terminal < {"command":"rm x"}`},
		{Copilot, "Read", `{"path":"out/k"}`, "file.read /keys/k"},
		{Copilot, "Read", `{"path":".env","file_path":"a"}`, "!only one of"},
		{Copilot, "Write", `{"path":"a","file_text":"xy"}`, "file.write /app/a +2"},
		{Copilot, "Edit", `{"path":"a","old_str":"x","new_str":"yz"}`, "file.write /app/a +2"},
		{Copilot, "Edit", `{"command":"view","path":"a"}`, "file.read /app/a"},
		{Copilot, "Edit", `{"command":"view","path":"a","old_str":"x"}`, "file.write /app/a"},
		{Copilot, "Edit", `"*** Begin Patch\n*** Add File: a\n+x\r*** Delete File: b\n*** End Patch"`, "exec /app < rm -- /r/app/b; file.write /app/a +2"},
		{Copilot, "Edit", `"*** Add File: a\n+x\n\ufeff*** Delete File: b"`, "!byte order mark"},
		{Copilot, "apply_patch", `{"input":"*** Add File: a\n+x","path":"b"}`, "file.write /app/a +1; file.write /app/b"},
		{Copilot, "rg", `{"pattern":"x","paths":["src","out"]}`, "file.read /app/src; file.read /keys"},
		{Copilot, "Glob", `{"pattern":"*.go","paths":"out"}`, "file.read /keys; file.read /keys/*.go"},
		{Copilot, "WebFetch", `{"url":"https://go.dev/doc"}`, "http net:go.dev/doc"},
		{Copilot, "Agent", `null`, "tool tool:copilot/task < {}"},
		{Copilot, "github-mcp-server-list_issues", `{}`, "tool mcp:github-mcp-server/list_issues < {}"},
		{Copilot, "db-drop-table", `{}`, "tool mcp:db/drop-table < {}"},
	} {
		got := actions(root, c.host, c.tool, c.input)
		if why, denied := strings.CutPrefix(c.want, "!"); got != c.want && (!denied || got[0] != '!' || !strings.Contains(got, why)) {
			t.Errorf("%s %s %s\n got %s\nwant %s", c.host.Name, c.tool, c.input, got, c.want)
		}
	}
}

func TestOutcomes(t *testing.T) {
	const timedOut = "Command was automatically cancelled because it exceeded the timeout of 5.0 minutes without output."
	for _, c := range []struct {
		host   *Host
		fields string
		want   api.OutcomeStatus
	}{
		{Claude, `"PostToolUse","tool_response":{"stdout":"cut \ud83d","interrupted":false}`, api.Succeeded},
		{Claude, `"PostToolUseFailure","error":"Exit code 1"`, api.Failed},
		{Claude, `"PostToolUseFailure","is_interrupt":true`, api.Interrupted},
		{Codex, `"PostToolUse","tool_response":"output"`, api.Succeeded},
		{Codex, `"PostToolUse","tool_response":{"content":[],"isError":true}`, api.Failed},
		{Gemini, `"AfterTool","tool_response":{"llmContent":"ok","error":null}`, api.Succeeded},
		{Gemini, `"AfterTool","tool_response":{"error":{"message":"no"}}`, api.Failed},
		{Gemini, `"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":"Output: x\nExit Code: 2"}`, api.Failed},
		{Gemini, `"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":"` + timedOut + `"}`, api.Failed},
		{Gemini, `"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":"<untrusted_context>\n` + timedOut + `"}`, api.Failed},
		{Gemini, `"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":"Output: log\n` + timedOut + `"}`, api.Succeeded},
		{Gemini, `"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":"Output: x\nSignal: 9"}`, api.Failed},
		{Gemini, `"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":"Command was cancelled by user before it could complete."}`, api.Interrupted},
		{Cursor, `"postToolUse","tool_name":"Shell","tool_output":"{\"output\":\"\",\"exitCode\":0}"`, api.Succeeded},
		{Cursor, `"postToolUse","tool_name":"Shell","tool_output":"{\"output\":\"\",\"exitCode\":1}"`, api.Failed},
		{Cursor, `"postToolUseFailure","failure_type":"timeout"`, api.Failed},
		{Cursor, `"postToolUseFailure","failure_type":"permission_denied"`, api.Interrupted},
		{Copilot, `"PostToolUse","tool_name":"Bash","tool_result":{"text_result_for_llm":"<exited with exit code 0>"}`, api.Succeeded},
		{Copilot, `"PostToolUse","tool_name":"Bash","tool_result":{"text_result_for_llm":"no\n<shellId: 2 completed with exit code 1>"}`, api.Failed},
		{Copilot, `"PostToolUseFailure","error":"no such file"`, api.Failed},
	} {
		e, err := c.host.Read(strings.NewReader(`{"hook_event_name":` + c.fields + `}`))
		if check(t, err); e.status() != c.want {
			t.Errorf("%s: %s, want %s", c.fields, e.status(), c.want)
		}
	}
}

func TestOldOpenCallsAreRemoved(t *testing.T) {
	calls := openCalls{t.TempDir()}
	check(t, os.WriteFile(calls.dir+"/"+timestamp(time.Now().Add(-openCallLifetime-time.Minute))+"-stale", nil, 0o600))
	check(t, calls.add("-first", []string{"a1"}, permit.Changing{}, time.Now()))
	if names := calls.find(""); len(names) != 1 {
		t.Errorf("left %q", names)
	}
	for i := range maxOpenCalls {
		check(t, os.WriteFile(fmt.Sprint(calls.dir, "/", timestamp(time.Now()), "-", i), nil, 0o600))
	}
	check(t, calls.add("-last", []string{"a2", "a3"}, permit.Changing{}, time.Now()))
	if len(calls.find("")) != maxOpenCalls || calls.take("-first").ids != nil || len(calls.take("-last").ids) != 2 || calls.take("-last").ids != nil {
		t.Error("the newest files, and no others, must be kept, and each be taken once")
	}
}

func TestOversizedEventIsRefused(t *testing.T) {
	if _, err := Claude.Read(strings.NewReader(strings.Repeat(" ", 33<<20))); !strings.Contains(fmt.Sprint(err), "larger than 32 MiB") {
		t.Errorf("got %v", err)
	}
}
