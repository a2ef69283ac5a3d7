// Package hook governs coding agents through their hosts' hooks. A host runs one
// process before each tool call and another after it; this package turns the
// call into actions, gets an authorization for each of them, and reports how they ended.
//
//	event, err := host.Read(os.Stdin)
//	if event.Before() {
//		err = governor.Admit(ctx, event) // the call may run only if this is nil
//	}
//
// To see how a host's event becomes actions, start in tools.go: it has one table
// per host that maps each tool's name to the actions it needs. The other files:
//
//   - host.go lists the hosts and their events, and event.go parses an event.
//   - actions.go looks the tool up in those tables and builds the actions, with
//     paths.go for paths and globs and patch.go for Codex's patches.
//   - govern.go asks the cluster and reports outcomes. opencalls.go stores the
//     authorization ids on disk between the two processes.
//   - install.go adds the hook to a host's settings file, which settings.go edits.
package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// A phase is what an event means to CAIN.
type phase int

const (
	before phase = iota + 1
	after
	afterFailure
	betweenTurns
	sessionEnd
)

type hostEvent struct {
	name  string
	phase phase
}

// A Host is a coding agent's program.
type Host struct {
	// Name is also the name of the executable and, after a dot, of its settings folder.
	Name, Title string
	// Advice is what the user must still do once the hook is installed.
	Advice string

	events []hostEvent
	tools  map[string]func(*call)
	// decodesPaths says that it drops the "@" of a mention, and reads "%2e" as a dot.
	decodesPaths bool

	projectFile, userFile string
	// homeVariable moves the user's settings to homeSubfolder of its value.
	homeVariable, homeSubfolder string
	timeoutUnit                 time.Duration
}

// The hosts. An interrupted turn has no closing event, so the next prompt counts as one.
var (
	Claude = &Host{
		Name: "claude", Title: "Claude Code", Advice: "Start Claude Code in this folder; /hooks lists the hook.",
		events: []hostEvent{{"PreToolUse", before}, {"PostToolUse", after}, {"PostToolUseFailure", afterFailure},
			{"UserPromptSubmit", betweenTurns}, {"Stop", betweenTurns}, {"SessionEnd", sessionEnd}},
		tools: claudeTools,
		// The command contains this machine's paths, so it stays out of the shared file.
		projectFile: "settings.local.json", userFile: "settings.json", homeVariable: "CLAUDE_CONFIG_DIR", timeoutUnit: time.Second,
	}
	Codex = &Host{
		Name: "codex", Title: "Codex", Advice: "Codex skips the hook until you trust it: start Codex, trust the folder, and accept the entries in /hooks.",
		events: []hostEvent{{"PreToolUse", before}, {"PostToolUse", after},
			{"UserPromptSubmit", betweenTurns}, {"Stop", betweenTurns}, {"SessionEnd", sessionEnd}},
		tools:       codexTools,
		projectFile: "hooks.json", userFile: "hooks.json", homeVariable: "CODEX_HOME", timeoutUnit: time.Second,
	}
	Gemini = &Host{
		Name: "gemini", Title: "Gemini CLI", Advice: "Restart Gemini CLI, and trust the folder: it skips the hooks of any other.",
		events: []hostEvent{{"BeforeTool", before}, {"AfterTool", after},
			{"BeforeAgent", betweenTurns}, {"AfterAgent", betweenTurns}, {"SessionEnd", sessionEnd}},
		tools: geminiTools, decodesPaths: true,
		projectFile: "settings.json", userFile: "settings.json", homeVariable: "GEMINI_CLI_HOME", homeSubfolder: ".gemini",
		timeoutUnit: time.Millisecond,
	}

	Hosts = []*Host{Claude, Codex, Gemini}
)

// ProjectSettings returns the file that holds the hooks of the project in dir.
func (h *Host) ProjectSettings(dir string) string {
	return filepath.Join(dir, "."+h.Name, h.projectFile)
}

// UserSettings returns the file that holds the hooks of all the user's projects.
func (h *Host) UserSettings() (string, error) {
	if dir := os.Getenv(h.homeVariable); dir != "" {
		return filepath.Join(dir, h.homeSubfolder, h.userFile), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, "."+h.Name, h.userFile), err
}

// InUse reports whether the host is on PATH, or has a settings folder.
func (h *Host) InUse(project string) bool {
	if _, err := exec.LookPath(h.Name); err == nil {
		return true
	}
	files := []string{h.ProjectSettings(project)}
	if file, err := h.UserSettings(); err == nil {
		files = append(files, file)
	}
	return slices.ContainsFunc(files, func(file string) bool {
		_, err := os.Stat(filepath.Dir(file))
		return err == nil
	})
}
