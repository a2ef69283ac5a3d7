// Package hook governs coding agents through their hosts' hooks. A host runs one
// process before each tool call and another after it; this package turns the
// call into actions, gets an authorization for each of them, and reports how they ended.
//
//	event, err := host.Read(os.Stdin)
//	if event.Before() {
//		err = governor.Admit(ctx, event) // the call may run only if this is nil
//	}
//
// To see how a host's event becomes actions, start in tools.go, cursor.go and copilot.go: they have
// one table per host that maps each tool's name to the actions it needs. The other files:
//
//   - host.go lists the hosts and their events, event.go parses an event, outcome.go
//     reads how a call ended, and answer.go writes the answer.
//   - actions.go looks the tool up in those tables and builds the actions, with
//     paths.go for paths and globs, patch.go for patches and mcp.go for MCP tools.
//   - govern.go asks the cluster and reports outcomes. opencalls.go stores the
//     authorization ids on disk between the two processes, and once.go the
//     answer that two hooks on one call share.
//   - relay.go passes an event from inside a run to its supervisor.
//   - install.go adds the hook to a host's settings file, which settings.go edits.
//     repository.go keeps that file out of git, and links it into other worktrees.
package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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
	// Name is also the name of the executable and, after a dot, of the user's settings folder.
	Name, Title string
	// Advice is what the user must still do once the hook is installed.
	Advice string

	events    []hostEvent
	tools     map[string]func(*call)
	shellTool string
	// decodesPaths says that it drops the "@" of a mention, and reads "%2e" as a dot.
	decodesPaths bool
	// recognizes is set if the host also runs the hooks in Claude Code's settings. It tells its events from Claude Code's.
	recognizes func(*object) bool
	// read, if set, completes an event whose fields are not named as Claude Code's are.
	read func(*Event)

	// allowance and denial are for standard output, if the host needs an answer there.
	allowance string
	denial    func(reason string) any
	// deniesWithZero says that with any other exit code, some versions drop the reason.
	deniesWithZero bool

	// projectFile is relative to the project, and userFile to the user's settings folder.
	projectFile, userFile string
	// homeVariable moves the user's settings to homeSubfolder of its value.
	homeVariable, homeSubfolder string
	// entry returns what runs a command on an event, as an item of the event's list in the settings.
	entry func(p phase, command string, timeout time.Duration) any
	// versioned says that the settings file is for hooks alone, and must have "version": 1.
	versioned bool
}

// The hosts. An interrupted turn has no closing event, so the next prompt counts as one.
var (
	Claude = &Host{
		Name: "claude", Title: "Claude Code", Advice: "Start Claude Code in this folder; /hooks lists the hook.",
		events: []hostEvent{{"PreToolUse", before}, {"PostToolUse", after}, {"PostToolUseFailure", afterFailure},
			{"UserPromptSubmit", betweenTurns}, {"Stop", betweenTurns}, {"SessionEnd", sessionEnd}},
		tools: claudeTools, shellTool: "Bash",
		// The command contains this machine's paths, so it stays out of the shared file.
		projectFile: ".claude/settings.local.json", userFile: "settings.json", homeVariable: "CLAUDE_CONFIG_DIR", entry: claudeEntry,
	}
	Codex = &Host{
		Name: "codex", Title: "Codex", Advice: "Codex skips the hook until you trust it: start Codex, trust the folder, and accept the entries in /hooks.",
		events: []hostEvent{{"PreToolUse", before}, {"PostToolUse", after},
			{"UserPromptSubmit", betweenTurns}, {"Stop", betweenTurns}, {"SessionEnd", sessionEnd}},
		tools: codexTools, shellTool: "Bash",
		projectFile: ".codex/hooks.json", userFile: "hooks.json", homeVariable: "CODEX_HOME", entry: codexEntry,
	}
	Gemini = &Host{
		Name: "gemini", Title: "Gemini CLI", Advice: "Restart Gemini CLI, and trust the folder: it skips the hooks of any other.",
		events: []hostEvent{{"BeforeTool", before}, {"AfterTool", after},
			{"BeforeAgent", betweenTurns}, {"AfterAgent", betweenTurns}, {"SessionEnd", sessionEnd}},
		tools: geminiTools, shellTool: geminiShell, decodesPaths: true,
		projectFile: ".gemini/settings.json", userFile: "settings.json", homeVariable: "GEMINI_CLI_HOME", homeSubfolder: ".gemini",
		entry: geminiEntry,
	}
	Cursor = &Host{
		Name: "cursor", Title: "Cursor", Advice: "Restart Cursor, and trust the folder; the Hooks tab of its settings lists the hook.",
		events: []hostEvent{{"preToolUse", before}, {"postToolUse", after}, {"postToolUseFailure", afterFailure},
			{"beforeSubmitPrompt", betweenTurns}, {"stop", betweenTurns}, {"sessionEnd", sessionEnd}},
		tools: cursorTools, shellTool: "Shell", recognizes: sentByCursor, read: readCursor,
		// With failClosed, no output counts as a failure.
		allowance: `{"permission":"allow"}`, denial: cursorDenial,
		projectFile: ".cursor/hooks.json", userFile: "hooks.json", entry: cursorEntry, versioned: true,
	}
	Copilot = &Host{
		Name: "copilot", Title: "Copilot CLI", Advice: "Restart Copilot CLI, and trust the folder. With -p it skips a folder's hooks, so install with --user for that.",
		// With these spellings, an event says which it is.
		events: []hostEvent{{"PreToolUse", before}, {"PostToolUse", after}, {"PostToolUseFailure", afterFailure},
			{"UserPromptSubmit", betweenTurns}, {"Stop", betweenTurns}, {"SessionEnd", sessionEnd}},
		tools: copilotTools, shellTool: "bash", recognizes: sentByCopilot, read: readCopilot,
		denial: copilotDenial, deniesWithZero: true,
		projectFile: ".github/hooks/cain.json", userFile: "hooks/cain.json", homeVariable: "COPILOT_HOME", entry: copilotEntry, versioned: true,
	}

	Hosts = []*Host{Claude, Codex, Gemini, Cursor, Copilot}
)

// ProjectSettings returns the file that holds the hooks of the project in dir.
func (h *Host) ProjectSettings(dir string) string { return filepath.Join(dir, h.projectFile) }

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
		files = append(files, strings.TrimSuffix(file, h.userFile))
	}
	return slices.ContainsFunc(files, func(file string) bool {
		_, err := os.Stat(filepath.Dir(file))
		return err == nil
	})
}
