package hook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess"
)

var claudeTools = map[string]func(*call){
	"Bash":         func(c *call) { c.shell("", c.text("command"), c.millis("timeout")) },
	"Monitor":      func(c *call) { c.shell("", c.text("command"), 0) },
	"PowerShell":   powerShell,
	"Read":         func(c *call) { c.read(c.text("file_path")) },
	"LSP":          func(c *call) { c.read(c.text("filePath")) },
	"Glob":         func(c *call) { c.list(c.optional("path"), c.text("pattern")) },
	"Grep":         func(c *call) { c.grep(c.optional("path"), c.optional("glob")) },
	"Write":        func(c *call) { c.write(c.text("file_path"), c.text("content")) },
	"Edit":         func(c *call) { c.edit(c.text("file_path"), "replace_all") },
	"MultiEdit":    claudeMultiEdit,
	"NotebookEdit": func(c *call) { c.change(c.text("notebook_path"), len(c.text("new_source")), string(c.event.input)) },
	"WebFetch":     func(c *call) { c.fetch(c.text("url")) },
}

func powerShell(c *call) { c.failf("CAIN can judge only bash command lines; use the Bash tool") }

func typedInput(c *call) {
	c.failf("what is typed into a running program cannot be judged; run a command that needs no input, or pipe the input to it")
}

func claudeMultiEdit(c *call) {
	var edits []jsontext.Value
	c.require("edits", "a list", &edits)
	size := 0
	for _, text := range edits {
		edit := parseObject("an edit", text)
		size += len(edit.text("new_string"))
		c.fail(edit.err)
	}
	c.change(c.text("file_path"), size, string(c.raw("edits")))
}

var codexTools = map[string]func(*call){
	"Bash":        codexShell,
	"apply_patch": func(c *call) { c.patch(c.text("command")) },
	"view_image":  codexViewImage,
}

func codexViewImage(c *call) {
	if c.optional("environment_id") != "" {
		c.failf("a file in another environment cannot be judged; leave environment_id out")
	}
	c.read(c.text("path"))
}

func codexShell(c *call) {
	line := c.text("command")
	// Codex applies such a patch itself, to files that the cluster would never see named.
	programs := assess.Action(contract.ClassExec, "file:/", &line, false).Programs
	if slices.Contains(programs, "apply_patch") || slices.Contains(programs, "applypatch") {
		c.failf("a patch inside a command line cannot be judged; send it with the apply_patch tool")
	}
	c.shell(c.optional("workdir"), line, 0)
}

const geminiShell = "run_shell_command"

var geminiTools = map[string]func(*call){
	geminiShell:           func(c *call) { c.shell(c.oneOf("dir_path", "directory"), c.text("command"), 0) },
	"read_file":           func(c *call) { c.read(c.text("file_path")) },
	"list_directory":      func(c *call) { c.read(c.text("dir_path")) },
	"glob":                func(c *call) { c.list(c.oneOf("dir_path", "path"), c.text("pattern")) },
	"grep_search":         geminiGrep,
	"search_file_content": geminiGrep,
	"read_many_files":     geminiReadMany,
	"write_file":          func(c *call) { c.write(c.text("file_path"), c.text("content")) },
	"replace":             geminiReplace,
	"web_fetch":           geminiFetch,
}

func geminiGrep(c *call) { c.grep(c.oneOf("dir_path", "path"), c.oneOf("include_pattern", "include")) }

func geminiReadMany(c *call) {
	var include, paths []string
	c.require("include", "a list of strings", &include)
	c.decode("paths", "a list of strings", &paths)
	for _, pattern := range append(include, paths...) {
		c.glob(c.dir, strings.ReplaceAll(pattern, `\`, "/"), c.readMatches) // as the tool does
	}
}

func geminiReplace(c *call) {
	name := c.text("file_path")
	// The tool would search the workspace for a file whose path ends this way.
	if _, err := os.Stat(filepath.Join(c.dir, name)); err != nil && !filepath.IsAbs(name) {
		c.failf("there is no file %.200q in the working directory; give its absolute path", name)
	}
	c.edit(name, "allow_multiple")
}

// geminiFetch finds addresses as the tool does: the words of the prompt that contain "://".
func geminiFetch(c *call) {
	if address := c.optional("url"); address != "" {
		c.fetch(address)
	}
	isSpace := func(r rune) bool { return unicode.IsSpace(r) && r != '\u0085' || r == '\uFEFF' } // JavaScript's \s
	for word := range strings.FieldsFuncSeq(c.optional("prompt"), isSpace) {
		if strings.Contains(word, "://") {
			c.fetch(word)
		}
	}
}
