package hook

import (
	"cmp"
	"strings"
)

// Cursor's own names for its tools change from model to model. These are the ones that its hooks get.
var cursorTools = map[string]func(*call){
	"Shell": func(c *call) {
		c.shell(c.oneOf("cwd", "working_directory"), c.text("command"), c.millis("timeout"))
	},
	"WriteShellStdin": typedInput,
	"Read":            func(c *call) { c.read(c.path()) },
	"ReadLints":       func(c *call) { c.read(cmp.Or(c.path(), ".")) },
	"List":            func(c *call) { c.read(cmp.Or(c.path(), ".")) },
	"Grep":            cursorGrep,
	"Write":           cursorWrite,
	"Delete":          func(c *call) { c.remove(c.path()) },
	"Fetch":           func(c *call) { c.fetch(c.text("url")) },
	"WebFetch":        func(c *call) { c.fetch(c.text("url")) },
}

// cursorGrep without a pattern is Cursor's search for file names.
func cursorGrep(c *call) {
	if c.optional("pattern") == "" && c.optional("output_mode") == "files_with_matches" {
		c.list(c.path(), c.optional("glob"))
	} else {
		c.grep(c.path(), c.optional("glob"))
	}
}

// cursorWrite is also an edit, for which Cursor usually sends the whole new content.
func cursorWrite(c *call) {
	size := len(c.optional("content")) + len(c.optional("contents")) + len(c.optional("new_string"))
	c.change(c.path(), size, string(c.event.input))
}

func sentByCursor(f *object) bool {
	return f.raw("cursor_version") != nil || f.raw("conversation_id") != nil && f.raw("workspace_roots") != nil
}

// readCursor fills in what Cursor names differently. Its cwd is often empty.
func readCursor(e *Event) {
	f := e.fields
	e.session = cmp.Or(f.optional("conversation_id"), e.session)
	var roots []string
	if f.decode("workspace_roots", "a list of strings", &roots); e.dir == "" && len(roots) > 0 {
		e.dir = roots[0]
	}
	if strings.HasPrefix(e.tool, "MCP:") {
		e.input = unquoteInput(e.input)
	}
}

// Cursor has been seen to give the model user_message, and not agent_message as it documents.
func cursorDenial(reason string) any {
	return map[string]string{"permission": "deny", "user_message": reason, "agent_message": reason}
}
