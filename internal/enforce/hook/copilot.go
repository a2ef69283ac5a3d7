package hook

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var copilotTools = map[string]func(*call){
	"bash":             func(c *call) { c.shell("", c.text("command"), 0) },
	"powershell":       powerShell,
	"write_bash":       typedInput,
	"write_powershell": typedInput,
	"view":             func(c *call) { c.read(c.path()) },
	"create":           func(c *call) { c.write(c.path(), c.oneOf("file_text", "content")) },
	"edit":             copilotEdit,
	"glob":             func(c *call) { copilotSearch(c, c.list, c.text("pattern")) },
	"grep":             func(c *call) { copilotSearch(c, c.grep, c.optional("glob")) },
	"web_fetch":        func(c *call) { c.fetch(c.text("url")) },
}

// copilotNames gives each tool one name. A hook in Claude Code's settings gets Claude Code's
// names, of which one may stand for several tools, but still Copilot's arguments.
var copilotNames = map[string]string{
	"Bash": "bash", "Read": "view", "Write": "create", "Edit": "edit", "str_replace_editor": "edit", "apply_patch": "edit",
	"Grep": "grep", "rg": "grep", "Glob": "glob", "WebFetch": "web_fetch", "WebSearch": "web_search",
	"AskUserQuestion": "ask_user", "TodoWrite": "update_todo", "Agent": "task", "Task": "task",
}

// copilotEdit tells its three tools apart by their arguments. Arguments that fit two are judged as both.
func copilotEdit(c *call) {
	patch, name := c.oneOf("input", "patch"), c.path()
	if patch != "" {
		// Its parser also ends a line at a lone CR, and trims a BOM as space.
		patch = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(patch)
		for line := range strings.Lines(patch) {
			if strings.Contains(line, bom) && strings.HasPrefix(strings.TrimSpace(strings.ReplaceAll(line, bom, "")), "***") {
				c.failf("a header of the patch contains a byte order mark")
			}
		}
		if c.patch(patch); name == "" {
			return
		}
	}
	size := len(c.optional("new_str")) + len(c.optional("new_string")) + len(c.optional("file_text"))
	if c.optional("command") == "view" && size == 0 && c.raw("old_str") == nil {
		c.read(name)
	} else {
		c.change(name, size, string(c.event.input))
	}
}

// copilotSearch searches each folder that the call names: "paths" is a string or a list.
func copilotSearch(c *call, search func(dir, pattern string), pattern string) {
	var dirs []string
	if c.raw("paths").Kind() == '"' {
		dirs = []string{c.text("paths")}
	} else {
		c.decode("paths", "a string or a list of strings", &dirs)
	}
	if dir := c.optional("path"); dir != "" || len(dirs) == 0 {
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		search(dir, pattern)
	}
}

// sentByCopilot relies on the timestamp, which each of its events has and none of Claude Code's.
func sentByCopilot(f *object) bool {
	return f.raw("timestamp") != nil && f.raw("permission_mode") == nil
}

// readCopilot reads both of its formats. In the camelCase one, an event has no name.
func readCopilot(e *Event) {
	f := e.fields
	if e.name == "" && f.raw("sessionId") != nil || f.raw("toolName") != nil {
		e.session, e.tool, e.input = f.optional("sessionId"), f.optional("toolName"), f.raw("toolArgs")
		for _, sign := range [][2]string{{"toolResult", "PostToolUse"}, {"error", "PostToolUseFailure"}, {"toolName", "PreToolUse"},
			{"prompt", "UserPromptSubmit"}, {"stopReason", "Stop"}, {"reason", "SessionEnd"}} {
			if e.name == "" && f.raw(sign[0]) != nil {
				e.name = sign[1]
			}
		}
	}
	e.tool = cmp.Or(copilotNames[e.tool], e.tool)
	if e.input = unquoteInput(e.input); e.input == nil {
		e.input = jsontext.Value("{}")
	}
}

// copilotDenial has the decision twice, since the two formats look for it in different places.
func copilotDenial(reason string) any {
	return map[string]any{"permissionDecision": "deny", "permissionDecisionReason": reason,
		"hookSpecificOutput": map[string]string{"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}}
}
