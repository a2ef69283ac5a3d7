package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/resource"
)

const (
	maxActions = 256
	// No process stays running during a call, so its lease is never renewed. A short one
	// frees the slot of a call that never reports, and a late outcome still settles a call
	// that outlives it.
	leaseMS      = 60_000
	shellLeaseMS = 120_000
)

var runtimeCost, writtenCost = contract.MaxRuntimeMS.CostName(), contract.MaxBytesWritten.CostName()

// A request is one action of a call.
type request struct {
	api.Action
	// input is nil if only its digest may be sent to the cluster.
	input   *string
	leaseMS int64
	toolOn  toolOn
	// removed are the files that a patch deletes or moves away.
	removed []string
}

// A toolOn lists what an MCP tool whose server is in doubt could be, given a rule's pattern for the server.
type toolOn func(pattern string) (servers, tools []string)

// A call is a tool's arguments, and the actions found in them so far.
type call struct {
	*object
	event    *Event
	dir      string
	requests []request
	toolOn   toolOn
}

// requests returns the actions that a tool call needs, at least one.
func (e *Event) requests() ([]request, error) {
	c := &call{object: parseObject("tool_input", e.input), event: e, dir: e.dir}
	c.fail(e.fields.err)
	if e.tool == "" || !filepath.IsAbs(c.dir) {
		c.failf("the event needs a tool_name, and an absolute cwd")
	}
	if server, tool, isMCP := c.mcpTool(); isMCP {
		c.tool(resource.Tool(server, tool))
	} else if known := e.host.tools[e.tool]; known != nil {
		known(c)
	} else {
		c.otherTool()
	}
	if len(c.requests) == 0 {
		c.failf("the call names no file or address")
	}
	return c.requests, cmp.Or(c.err, e.fields.err)
}

func (c *call) add(r request) {
	if r.input != nil {
		r.InputDigest = contract.Digest([]byte(*r.input))
	}
	r.leaseMS = cmp.Or(r.leaseMS, leaseMS)
	repeats := func(o request) bool {
		return o.Class == contract.ClassFileRead && r.Class == o.Class && r.Resource == o.Resource
	}
	switch err := r.Validate(); {
	case c.err != nil, slices.ContainsFunc(c.requests, repeats):
	case err != nil:
		c.fail(err)
	case len(c.requests) == maxActions:
		c.failf("the call names more than %d files or addresses; split it", maxActions)
	default:
		c.requests = append(c.requests, r)
	}
}

// shell declares a millisecond, so that a spent runtime budget blocks the line.
func (c *call) shell(dir, line string, timeoutMS int64) {
	if strings.TrimSpace(line) == "" || strings.Contains(line, "\x00") {
		c.failf("the command is empty, or contains a NUL")
	}
	places := c.files(c.dir, cmp.Or(dir, "."))
	if len(places) != 1 {
		c.failf("the folder %.200q could mean two places; give its real path", dir)
		return
	}
	line = respell(strings.TrimPrefix(places[0], "file:"), line, c.event.view.Resolve)
	c.add(request{Action: api.Action{Class: contract.ClassExec, Resource: places[0], Cost: contract.Cost{runtimeCost: 1}},
		input: &line, leaseMS: cmp.Or(timeoutMS, shellLeaseMS)})
}

// path returns the argument that names a file, where versions of a host differ.
func (c *call) path() string { return c.oneOf("file_path", "path") }

// remove asks for an rm, as only a command line can have the effect "delete".
func (c *call) remove(name string) {
	command := "rm -- "
	if info, err := os.Lstat(joinUncleaned(c.dir, name)); err == nil && info.IsDir() {
		command = "rm -r -- "
	}
	c.shell("", command+c.quoted(c.removalPaths(name)), leaseMS)
}

func (c *call) read(name string) { c.readFrom(c.dir, name) }

func (c *call) readFrom(dir, name string) {
	for _, file := range c.files(dir, name) {
		c.add(request{Action: api.Action{Class: contract.ClassFileRead, Resource: file}})
	}
}

func (c *call) write(name, content string) { c.change(name, len(content), content) }

func (c *call) edit(name, everywhereKey string) {
	from, to := c.text("old_string"), c.text("new_string")
	c.change(name, len(to), fmt.Sprintf("%q %q %s", from, to, c.raw(everywhereKey)))
}

// change sends a size and a digest. The content would be quoted in the journal,
// and masking finds only the secrets that look like one.
func (c *call) change(name string, size int, content string) {
	for _, file := range c.files(c.dir, name) {
		c.add(request{Action: api.Action{Class: contract.ClassFileWrite, Resource: file,
			InputDigest: contract.Digest([]byte(content)), Cost: contract.Cost{writtenCost: int64(size)}}})
	}
}

// fetch sends only a digest of the full URL, because its query may contain a token.
func (c *call) fetch(address string) {
	name, err := resource.URL(address)
	c.fail(err)
	c.add(request{Action: api.Action{Class: contract.ClassHTTP, Resource: name, InputDigest: contract.Digest([]byte(address))}})
}

// fileKeys are the arguments in which a host's own tools name the local files that they send or run.
var fileKeys = []string{"file_path", "filePath", "file", "files", "local_path", "scriptPath", "attachments"}

// otherTool is for a tool that has no entry in the host's table. Its arguments may have any form.
func (c *call) otherTool() {
	for _, key := range fileKeys {
		var values []jsontext.Value
		if value := c.raw(key); value.Kind() == '[' {
			c.decode(key, "a list", &values)
		} else {
			values = append(values, value)
		}
		for _, value := range values {
			var name string
			if json.Unmarshal(value, &name, jsontext.AllowInvalidUTF8(true)) == nil && name != "" {
				c.read(name)
			}
		}
	}
	c.otherShell()
	name := "tool:" + c.event.host.Name + "/" + c.event.tool
	var isolation string
	if json.Unmarshal(c.raw("isolation"), &isolation) == nil && isolation != "" && isolation != "worktree" {
		name += "/remote" // a subagent on another machine, where no hook governs it
	}
	c.tool(name, nil)
}

// otherShell judges the command of a tool that has no entry, so that a scope which has the tool
// does not admit every line. In Claude Code's Skill and SlashCommand, a command is a prompt's name.
func (c *call) otherShell() {
	if c.event.tool == "Skill" || c.event.tool == "SlashCommand" {
		return
	}
	for _, key := range []string{"command", "cmd"} {
		var words []string
		switch c.raw(key).Kind() {
		case '"':
			words = []string{c.text(key)}
		case '[':
			c.decode(key, "a list of strings", &words)
			for i, word := range words {
				quoted, err := syntax.Quote(word, syntax.LangBash)
				words[i] = quoted
				c.fail(err)
			}
		}
		if line := strings.Join(words, " "); strings.TrimSpace(line) != "" {
			c.shell(c.oneOf("cwd", "workdir", "working_directory"), line, 0)
		}
	}
}

func (c *call) tool(name string, err error) {
	c.fail(err)
	if len(c.event.input) > api.MaxInputBytes {
		c.failf("the tool's arguments are larger than 4 MiB")
	}
	c.add(request{Action: api.Action{Class: contract.ClassTool, Resource: name}, input: new(string(c.event.input)), toolOn: c.toolOn})
}
