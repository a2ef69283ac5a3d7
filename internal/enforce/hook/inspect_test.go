package hook

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSwitchedOffHooksAreNoticed(t *testing.T) {
	const off, on = `{"disableAllHooks": true}`, `{"disableAllHooks": false}`
	for _, c := range []struct {
		host  *Host
		files map[string]string
		want  string
	}{
		{Claude, map[string]string{"app/.claude/settings.json": off}, "app/.claude/settings.json"},
		{Claude, map[string]string{".claude/settings.json": "\uFEFF" + off}, "disableAllHooks"},
		{Claude, map[string]string{".claude/settings.json": off, "app/.claude/settings.local.json": on}, ""},
		{Codex, map[string]string{".codex/config.toml": "model = 'm'\r\n[features] # mine\r\nhooks = false\r\n"}, "config.toml"},
		{Codex, map[string]string{"app/.codex/config.toml": "features.codex_hooks = false"}, "codex_hooks"},
		{Codex, map[string]string{".codex/config.toml": "[features]\n# hooks = false\n[other]\nhooks = false"}, ""},
		{Gemini, map[string]string{".gemini/settings.json": `{"hooksConfig": {"enabled": /* off */ false}}`}, "hooksConfig.enabled"},
		{Gemini, map[string]string{".gemini/settings.json": `{"hooksConfig": {"disabled": ["/bin/sh -c '' cain-hook x"]}}`}, "hooksConfig.disabled"},
		{Gemini, map[string]string{".gemini/settings.json": `{"hooksConfig": {"disabled": ["lint"]}}`}, ""},
		{Copilot, map[string]string{"app/.github/copilot/settings.json": off}, "copilot/settings.json"},
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv(c.host.homeVariable, "")
		for name, text := range c.files {
			path := filepath.Join(home, name)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatalf("cannot write %s", path)
			}
		}
		if got := c.host.SwitchedOff(home + "/app"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s with %q: got %q, want %q", c.host.Name, c.files, got, c.want)
		}
	}
}

func TestAChangedEntryIsNoticed(t *testing.T) {
	argv := []string{"/it's a/cainctl", "hook"}
	timeouts := regexp.MustCompile(`("timeout\w*": \d+)\d`)
	for _, host := range Hosts {
		path := settings(t, "")
		if _, err := host.Install(path, argv, time.Minute); err != nil {
			t.Fatal(err)
		}
		command, _, _ := host.Installed(path)
		if got, err := Arguments(command); !slices.Equal(got, argv) {
			t.Errorf("%s: arguments %q, %v", host.Name, got, err)
		}
		text := contents(t, path)
		for edited, want := range map[string]string{
			text: "",
			timeouts.ReplaceAllString(text, "${1}99"):          "",
			timeouts.ReplaceAllString(text, "${1}"):            "has a timeout of 6",
			strings.Replace(text, "exit 2", "exit 0", 1):       "is not as this version installs it",
			strings.Replace(text, host.events[1].name, "x", 1): host.events[1].name + " is missing",
		} {
			found, err := host.Differences(settings(t, edited), argv, time.Minute)
			if got := strings.Join(found, "; "); err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s: got %q, %v; want %q", host.Name, got, err, want)
			}
		}
	}
}
