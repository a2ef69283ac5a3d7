package hook

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// Claude Code's managed settings, on Linux and on macOS.
var claudeManaged = []string{"/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"}

// SwitchedOff returns the setting that keeps the host from running hooks in a project, or "".
func (h *Host) SwitchedOff(project string) (setting string) {
	user, _ := h.UserSettings() // without a home folder there is no such file
	user = strings.TrimSuffix(user, h.userFile)
	in := func(dir string, names ...string) (files []string) {
		for _, name := range names {
			files = append(files, filepath.Join(dir, name))
		}
		return files
	}
	claudeFiles := in(project, ".claude/settings.local.json", ".claude/settings.json")
	switch h {
	case Claude:
		if setting = firstSetting(claudeManaged, "true", "allowManagedHooksOnly"); setting == "" {
			setting = firstSetting(slices.Concat(claudeManaged, claudeFiles, in(user, "settings.json")), "true", "disableAllHooks")
		}
	case Codex:
		setting = codexFeature(slices.Concat(in(project, ".codex/config.toml"), in(user, "config.toml")))
	case Gemini:
		files := slices.Concat(in(project, h.projectFile), in(user, h.userFile))
		if setting = firstSetting(files, "false", "hooksConfig", "enabled"); setting == "" {
			setting = geminiDisabled(files)
		}
	case Copilot:
		setting = firstSetting(slices.Concat(in(project, ".github/copilot/settings.local.json", ".github/copilot/settings.json"),
			claudeFiles, in(user, "settings.json")), "true", "disableAllHooks")
		if setting == "" { // in a file of hooks, it switches off that file's
			setting = firstSetting(in(project, h.projectFile), "true", "disableAllHooks")
		}
	}
	return setting
}

func settingAt(file string, keys ...string) *hujson.Value {
	d, err := openDocument(file)
	if err != nil {
		return nil
	}
	v := &d.root
	for _, key := range keys {
		v = member(v, key)
	}
	return v
}

// firstSetting names a setting if the first of files that has it gives it the value off.
func firstSetting(files []string, off string, keys ...string) string {
	for _, file := range files {
		if value := literal(settingAt(file, keys...)); value == off {
			return strings.Join(keys, ".") + ": " + off + " in " + file
		} else if value != "" {
			break
		}
	}
	return ""
}

// geminiDisabled looks in the lists that "/hooks disable" writes, which name a hook by its command.
func geminiDisabled(files []string) string {
	for _, file := range files {
		if list := settingAt(file, "hooksConfig", "disabled"); list != nil && strings.Contains(string(standard(*list)), marker) {
			return "hooksConfig.disabled in " + file
		}
	}
	return ""
}

func codexFeature(files []string) string {
	for _, file := range files {
		text, _ := readSettings(file) // Codex does not start with a file that it cannot read
		var config struct{ Features map[string]any }
		_ = toml.Unmarshal([]byte(strings.TrimPrefix(string(text), bom)), &config)
		for _, name := range []string{"hooks", "codex_hooks"} {
			if on, set := config.Features[name].(bool); set && on {
				return ""
			} else if set {
				return "[features] " + name + " = false in " + file
			}
		}
	}
	return ""
}
