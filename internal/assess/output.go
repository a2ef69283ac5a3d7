package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/table"
)

const maxEndingBytes = 32

// output says what the command prints, as far as xargs or a substitution can use it.
func (c *command) output(args []string) stream {
	var files []string
	if c.is(table.Filter | table.Lists) {
		for i, operand := range c.operands {
			if c.does.Args.Role(i, len(c.operands)) != table.Text {
				files = append(files, operand)
			}
		}
	}
	moved := slices.ContainsFunc(c.values, func(v flagValue) bool { return v.role == table.Dir })
	switch dirs := c.state.dirs; {
	case c.name == "pwd" && len(dirs) == 1 && dirs[0] != computed && (len(args) == 0 || len(args) == 1 && (args[0] == "-P" || args[0] == "-L")):
		return stream{kind: fromItems, items: dirs, certain: true}
	case c.name == "echo" && len(args) == 1 && !strings.HasPrefix(args[0], "-") && !strings.ContainsAny(args[0], " \t\n\\'\""):
		return stream{kind: fromItems, items: args, certain: true}
	case c.name == "mktemp" && temporary(c.tempDir(c.state), args) != "":
		return stream{kind: fromItems, items: []string{temporary(c.tempDir(c.state), args)}, certain: true}
	case c.name == "git" && slices.Equal(args, []string{"rev-parse", "--show-toplevel"}) && c.repositoryRoot(c.state) != "":
		return stream{kind: fromItems, items: []string{c.repositoryRoot(c.state)}, certain: true}
	case c.name == "go" && len(args) == 2 && args[0] == "env" && slices.Contains([]string{"GOPATH", "GOROOT", "GOBIN", "GOMODCACHE"}, args[1]):
		return stream{kind: plainWords}
	case c.is(table.Setup):
		return stream{kind: fromItems, items: []string{"source " + c.name}, certain: true}
	case c.is(table.Plain):
		return stream{kind: plainWords}
	case c.undeclared || c.mayNotBeDry || moved:
	case c.is(table.Lists):
		if files == nil {
			files = []string{"."}
		}
		for i, file := range files {
			files[i] = foundIn(pathspecRoot(file), c.listedNames(file))
		}
		return stream{kind: fromItems, items: files}
	case c.is(table.Filter) && files == nil && c.stdin.kind == fromItems:
		return stream{kind: fromItems, items: c.stdin.items}
	}
	return stream{kind: piped}
}

// listedNames returns a glob for the names of the files that are listed for operand, or "".
func (c *command) listedNames(operand string) string {
	var globs []string
	for _, v := range c.values {
		if slices.Contains([]string{"--include", "--exclude", "-g", "--glob", "--iglob", "-t", "--type", "-T", "--type-not"}, v.flag) {
			globs = append(globs, v.flag, v.text)
		}
	}
	switch {
	case c.name == "git":
		return path.Base(operand)
	case c.does.Only != "" && !strings.Contains(operand, below):
		return "*" + c.does.Only
	case len(globs) == 2 && (globs[0] == "--include" || globs[0] == "-g" || globs[0] == "--glob"):
		return globs[1]
	}
	return ""
}

// foundIn stands for the paths at or below root. A glob such as "*.go" narrows
// them to an ending, unless root itself could be one of them.
func foundIn(root, glob string) string {
	ending, ok := strings.CutPrefix(glob, "*")
	if !ok || ending == "" || !literal(root+ending) || strings.ContainsAny(ending, `*?[]{}\/`) || strings.HasSuffix(path.Base(root), ending) {
		return root + below
	}
	return root + below + "/" + wildcard + ending
}

// endingOf returns the suffix shared by all paths that full stands for, if part of it
// has unknown depth.
func endingOf(full string) string {
	if !strings.Contains(full, below) && !strings.Contains(full, wildcard+wildcard) {
		return ""
	}
	ending := full[strings.LastIndexAny(full, "/*"+below+wildcard)+1:]
	if len(ending) > maxEndingBytes || !printable(ending) {
		return ""
	}
	return ending
}

// temporary returns the path that mktemp prints, or "" for arguments that could
// put it elsewhere or make mktemp fail. dir is the temporary directory, if that is known.
func temporary(dir string, args []string) string {
	const maxTemplateBytes = 64
	if dir == "" {
		return ""
	}
	inTmp := false
	for ; len(args) > 0 && slices.Contains([]string{"-d", "-q", "-t", "-dt", "--directory"}, args[0]); args = args[1:] {
		inTmp = inTmp || args[0] == "-t" || args[0] == "-dt"
	}
	if len(args) == 0 {
		return dir + "/tmp." + wildcard
	}
	if !strings.HasPrefix(args[0], dir+"/") && strings.HasPrefix(args[0], "/tmp/") {
		dir = "/tmp"
	}
	name, absolute := strings.CutPrefix(args[0], dir+"/")
	prefix := strings.TrimRight(name, "X")
	if len(args) > 1 || absolute == inTmp || len(name) > maxTemplateBytes || !strings.HasSuffix(name, "XXX") || !isName(strings.ReplaceAll(prefix, ".", "")) {
		return ""
	}
	return dir + "/" + prefix + wildcard
}
