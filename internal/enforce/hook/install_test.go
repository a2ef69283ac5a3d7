package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func settings(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "settings.json")
	check(t, os.WriteFile(path, []byte(text), 0o640))
	return path
}

func contents(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func install(t *testing.T, path string, argv ...string) bool {
	t.Helper()
	changed, err := Claude.Install(path, argv, time.Minute)
	check(t, err)
	return changed
}

func TestUninstallUndoesInstallToTheByte(t *testing.T) {
	const other = `{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}`
	for _, text := range []string{
		"{}\n",
		`{"z":1e400,"a":"\u00e9"}`,
		"\uFEFF{\r\n\t\"z\": 1, // why\r\n\t\"a\": 2 // last\r\n}\r\n",
		"// top\n{\n    \"hooks\": {\n        \"PreToolUse\": [\n            " + other + ", /* mine */\n        ],\n        \"Other\": [],\n    },\n}\n",
		"{\n  // nothing yet\n}",
	} {
		target := settings(t, text)
		path := filepath.Join(t.TempDir(), "link.json")
		check(t, os.Symlink(target, path))
		if !install(t, path, "/old/cainctl") || !install(t, path, "/new/cainctl") || install(t, path, "/new/cainctl") {
			t.Errorf("%q: only a different command is a change", text)
		}
		got := contents(t, target)
		if strings.Count(got, "/new/cainctl") != len(Claude.events) || strings.Contains(got, "/old/") ||
			strings.Contains(text, "\r") && strings.Count(got, "\n") != strings.Count(got, "\r\n") {
			t.Errorf("%q became %q", text, got)
		}
		_, err := Uninstall(path)
		check(t, err)
		info, err := os.Stat(target)
		if check(t, err); contents(t, target) != text || info.Mode() != 0o640 {
			t.Errorf("%q came back as %q, %s", text, contents(t, target), info.Mode())
		}
	}
}

func TestUninstallKeepsAHandlerAddedToOurGroup(t *testing.T) {
	path := settings(t, "")
	install(t, path, "cainctl")
	check(t, os.WriteFile(path, []byte(strings.Replace(contents(t, path), `"hooks": [`, `"hooks": [{"command": "mine"},`, 1)), 0o600))
	_, err := Uninstall(path)
	check(t, err)
	d, err := openDocument(path)
	if check(t, err); !d.root.IsStandard() || string(standard(d.root)) != `{"hooks":{"PreToolUse":[{"hooks":[{"command":"mine"}],"matcher":"*"}]}}` {
		t.Errorf("left %s", contents(t, path))
	}
}

func TestSettingsThatAreNotUnderstoodStayAsTheyAre(t *testing.T) {
	for _, text := range []string{`{"a":`, `[]`, `{"hooks":[]}`, `{"hooks":{"Stop":{}}}`, `{"hooks":{},"hooks":{}}`, "\xff\xfe{\x00}\x00"} {
		path := settings(t, text)
		if _, err := Claude.Install(path, []string{"cainctl"}, time.Minute); err == nil || contents(t, path) != text {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestInstalledCommandFailsClosedOnlyBeforeACall(t *testing.T) {
	const odd = `it's a "$(path)" & more`
	empty := filepath.Join(t.TempDir(), "cainctl")
	check(t, os.WriteFile(empty, nil, 0o700))
	for _, c := range []struct {
		event string
		argv  []string
		exit  int
		says  string
	}{
		{"PreToolUse", []string{"/bin/echo", odd}, 0, odd},
		{"PreToolUse", []string{"/no such/cainctl"}, 2, "missing or crashed"},
		{"PreToolUse", []string{"/bin/sh", "-c", "kill -9 $$"}, 2, "missing or crashed"},
		{"PreToolUse", []string{empty}, 2, "missing or crashed"},
		{"Stop", []string{"sh", "-c", "exit 2"}, 0, ""},
	} {
		path := settings(t, "")
		install(t, path, c.argv...)
		d, err := openDocument(path)
		check(t, err)
		cmd := exec.Command("sh", "-c", literal(d.root.Find("/hooks/"+c.event+"/0/hooks/0/command")))
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.exit || !strings.Contains(string(out), c.says) {
			t.Errorf("%q: %s, %s", c.argv, cmd.ProcessState, out)
		}
	}
}

func TestEachHostGetsItsOwnForm(t *testing.T) {
	for host, want := range map[*Host]map[string]string{
		Claude:  {"/hooks/PreToolUse/0/hooks/0/onFailure": "block", "/hooks/PreToolUse/0/hooks/0/timeout": "60", "/hooks/Stop/0/hooks/0/onFailure": ""},
		Codex:   {"/hooks/PreToolUse/0/hooks/0/onFailure": "", "/hooks/PreToolUse/0/matcher": "*"},
		Gemini:  {"/hooks/BeforeTool/0/hooks/0/timeout": "60000", "/version": ""},
		Cursor:  {"/version": "1", "/hooks/preToolUse/0/failClosed": "true", "/hooks/preToolUse/0/timeout": "60", "/hooks/beforeSubmitPrompt/0/failClosed": ""},
		Copilot: {"/version": "1", "/hooks/PreToolUse/0/timeoutSec": "60", "/hooks/PreToolUse/0/command": ""},
	} {
		path := host.ProjectSettings(t.TempDir())
		for _, program := range []string{"/old/cainctl", "/new/cainctl"} {
			_, err := host.Install(path, []string{program}, time.Minute)
			check(t, err)
		}
		d, err := openDocument(path)
		check(t, err)
		for pointer, value := range want {
			if got := literal(d.root.Find(pointer)); got != value {
				t.Errorf("%s %s is %q, want %q", host.Name, pointer, got, value)
			}
		}
		first, second, err := host.Installed(path)
		if check(t, err); !strings.Contains(first, beforeScript) || !strings.HasSuffix(second, " /new/cainctl") || strings.Contains(contents(t, path), "/old/") {
			t.Errorf("%s: %s", host.Name, contents(t, path))
		}
		_, err = Uninstall(path)
		check(t, err)
		if text, err := os.ReadFile(path); host.versioned != os.IsNotExist(err) || strings.Contains(string(text), "hooks") {
			t.Errorf("%s: left %q, %v", host.Name, text, err)
		}
	}
}

func TestUninstallKeepsCursorsOtherHooks(t *testing.T) {
	const text = `{"version": 1, "hooks": {"preToolUse": [{"command": "lint"}]}}`
	path := settings(t, text)
	_, err := Cursor.Install(path, []string{"cainctl"}, time.Minute)
	check(t, err)
	_, err = Uninstall(path)
	if check(t, err); contents(t, path) != text {
		t.Errorf("left %s", contents(t, path))
	}
}
