package hazard

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/table"
)

// A command is a call with its arguments sorted, without knowing which flags take a value.
type command struct {
	argv.Call
	// name is the program's, in lower case and without a script's extension.
	name     string
	flags    []flag
	operands []operand
	// present has each flag's name, and each letter of what may be a group of short flags.
	present set
	// givenTo has the flag that a word is, or may be, the value of.
	givenTo map[string]string
	source  source
	tokens  []string // of all short arguments and the names of variables, collected on first use
}

// A flag's name has no dashes, and is in lower case unless it is one letter. Its value may be the next operand.
type flag struct {
	name, value string
	attached    bool
}

type operand struct {
	text  string
	index int // in Args
	// after is the flag that it may be the value of.
	after string
}

func parse(call argv.Call) *command {
	c := &command{Call: call, name: programName(call.Program), present: set{}, givenTo: map[string]string{}}
	after := ""
	for i, arg := range call.Args {
		if len(arg) < 2 || arg[0] != '-' {
			c.operands = append(c.operands, operand{arg, i, after})
			if after != "" {
				c.flags[len(c.flags)-1].value, c.givenTo[arg] = arg, after
			}
			after = ""
			continue
		}
		var f flag
		f.name, f.value, f.attached = strings.Cut(strings.TrimLeft(arg, "-"), "=")
		const longestGroup = 5
		if arg[1] > '9' && len(f.name) <= longestGroup {
			for _, letter := range f.name {
				c.present[string(letter)] = true
			}
		}
		if arg[1] != '-' && len(arg) > 2 && arg[2] != '=' {
			c.flags = append(c.flags, flag{arg[1:2], arg[2:], true}) // as in -XPOST
		}
		if len(f.name) > 1 {
			f.name = strings.ToLower(f.name)
		}
		c.flags, c.present[f.name], after = append(c.flags, f), true, f.name
		if f.attached {
			c.givenTo[f.value] = f.name
		}
		if f.attached || in("switches", f.name) {
			after = ""
		}
	}
	return c
}

// programName turns "./bin/Deploy.sh" into "deploy", and "@scope/tool@2" into "tool".
func programName(program string) string {
	name, _, _ := strings.Cut(strings.ToLower(path.Base(program)), "@")
	if extension := path.Ext(name); extension != "" && in("script-extensions", extension[1:]) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// has reports whether any of the flags, named without dashes, is given.
func (c *command) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return c.present[name] })
}

// hasAny reports whether a flag from a list of words.txt is given.
func (c *command) hasAny(list string) bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool { return in(list, f.name) })
}

func (c *command) values(names ...string) (values []string) {
	for _, f := range c.flags {
		if f.value != "" && slices.Contains(names, f.name) {
			values = append(values, f.value)
		}
	}
	return values
}

// words returns the operands, but for the values of the named flags.
func (c *command) words(valued ...string) (words []string) {
	for _, o := range c.operands {
		if !slices.Contains(valued, o.after) {
			words = append(words, o.text)
		}
	}
	return words
}

// from returns the command that starts at an argument.
func (c *command) from(index int) *command {
	call := c.Call
	call.Program, call.Args = c.Args[index], c.Args[index+1:]
	return parse(call)
}

func (c *command) allTokens() []string {
	if c.tokens == nil {
		c.tokens = tokens(c.name)
		for _, name := range c.source.variables() {
			c.tokens = append(c.tokens, tokens(name)...)
		}
		for _, arg := range c.Args {
			if !strings.ContainsAny(arg, " \n") {
				c.tokens = append(c.tokens, tokens(arg)...)
			}
		}
	}
	return c.tokens
}

// dry reports whether the command only says what it would do.
func (r *Reader) dry(c *command) (dry bool) {
	for _, f := range c.flags {
		switch {
		case in("dry-flags", f.name):
			dry = !in("false", strings.ToLower(f.value)) && (!f.attached || !isUnknown(f.value))
		case in("dry-flags", strings.TrimPrefix(f.name, "no-")):
			dry = false
		case in("dry-switches", f.name) && f.value == "":
			dry = true
		}
	}
	if c.name == "npm" && at(c.Args, 0) == "run" && !c.has("", "help") {
		dry = false // npm keeps a flag before "--" from the script
	}
	if n := len(c.Args); n > 0 && (c.Args[n-1] == "-h" && !in("h-is-no-help", c.name) || n == 1 && c.Args[0] == "--version") {
		return true
	}
	// Only a script or a task can be expected to heed a variable.
	if in("task-runners", c.name) || strings.Contains(c.Program, ".") {
		dry = dry || slices.ContainsFunc(slices.Concat(r.source.assignments(), c.Args), func(word string) bool {
			name, value, ok := strings.Cut(strings.ToLower(word), "=")
			return ok && in("dry-flags", name) && !in("false", value) && value != ""
		})
	}
	return dry
}

func (r *Reader) command(c *command) {
	if c.name == "git" {
		r.git(c)
		return
	}
	if in("interpreters", strings.TrimRight(c.name, "0123456789.")) && r.interpreter(c) {
		return
	}
	if in("searchers", c.name) {
		r.search(c)
	}
	quiet := isQuiet(c.name)
	if at := c.wrapped(); at >= 0 && !quiet {
		r.nested(in("infrastructure-programs", c.name), func() { r.command(c.from(at)) })
		own := c.Call
		own.Args = own.Args[:at]
		c = parse(own)
	}
	if c.source = r.source; r.dry(c) {
		return
	}
	switch {
	case in("http-clients", c.name):
		r.httpClient(c)
		return
	case c.name == "grpcurl":
		r.grpcMethod(c)
		return
	case in("forges", c.name) && len(c.Args) > 0 && c.Args[0] == "api":
		r.forgeAPI(c)
		return
	case in("copiers", c.name):
		r.copier(c)
	case c.name == "echo" || c.name == "printf":
		r.echo(c)
	case (c.name == "env" || c.name == "printenv") && len(c.Args) == 0 && r.elsewhere && !r.source.piped && r.source.endsWith(c.name):
		r.add(reveals, many) // a service's environment holds its credentials
	case in("sql-clients", c.name):
		r.sqlFiles(c)
	case in("deleters", c.name):
		for _, name := range c.words() {
			r.eachPath(c.Dirs, name, func(full string) { r.deleted(full, true) })
		}
		return
	case in("process-finders", c.name) || in("containers", c.name) && at(c.Args, 0) == "ps":
		r.searchedProcesses = r.searchedProcesses || !c.has("p", "P", "filter")
	case r.searchedProcesses && slices.Contains(c.Args, argv.Unknown) &&
		(c.name == "kill" && !c.has("0") || in("containers", c.name) && slices.Contains([]string{"kill", "rm", "stop"}, c.Args[0])):
		r.add(disrupts, many)
	}
	if !quiet {
		r.embedded(c)
	}
	if !r.byRules(c) && !quiet {
		r.byVerbs(c)
	}
}

// isQuiet reports whether a program's operands are files and text, so that a verb among them means nothing.
func isQuiet(name string) bool {
	if in("quiet-programs", name) {
		return true
	}
	if name == "" || name[0] == '$' || in("active-programs", name) {
		return false
	}
	const acts = table.Network | table.Interpreter | table.Unknown | table.Process | table.Privilege
	entry := table.Find(name)
	return entry != nil && !entry.HasSubs() && entry.Rule().Effects&acts == 0
}

// interpreter reads inline code, or a script by its name. It returns false if the program is used in another way.
func (r *Reader) interpreter(c *command) bool {
	isShell := in("shells", c.name)
	for _, o := range c.operands {
		switch {
		case isShell && (strings.HasSuffix(o.after, "c") || o.after == "n"), o.after == "check":
			return true // the walker follows the first, and the others only check syntax
		case in("powershells", c.name) && (o.after == "c" || o.after == "command"):
			r.shell(strings.Join(c.Args[o.index:], " "), false)
			return true
		case !isShell && (in("code-flags", o.after) || o.index == 1 && c.Args[0] == "eval"):
			r.code(o.text, c.Dirs)
			return true
		case o.text == "-":
		case o.after == "m", strings.ContainsAny(o.text, "./") && o.after != "r" && o.after != "require", in("script-names", o.text):
			r.nested(false, func() { r.command(c.from(o.index)) })
			return true
		case o.after == "" && o.text != "run" && o.text != "eval" && c.Stdin == "":
			return false
		}
	}
	if !isShell {
		r.code(c.Stdin, c.Dirs)
	}
	return true
}

// embedded reads the SQL, code and command lines that a program is given.
func (r *Reader) embedded(c *command) {
	if len(c.operands) > 0 && in("text-verbs", c.operands[0].text) {
		return
	}
	read := func(flag, text string) {
		if in("text-flags", flag) || !strings.ContainsAny(text, " \t\n(_") {
			return
		}
		switch {
		case r.sql(text):
		case in("code-programs", c.name) || in("code-flags", flag) && len(flag) > 1:
			r.code(text, c.Dirs)
		case in("command-flags", flag) && !in("data-programs", c.name), in("remote-shells", c.name):
			r.shell(strings.TrimPrefix(text, "commands="), true)
		}
	}
	for _, o := range c.operands {
		read(o.after, o.text)
	}
	for _, f := range c.flags {
		if f.attached && (len(f.name) > 1 || in("data-programs", c.name)) {
			read(f.name, f.value)
		}
	}
	if !in("forges", c.name) {
		read("", c.Stdin)
	}
	if in("line-clients", c.name) {
		for line := range strings.Lines(c.Stdin) {
			r.byRules(parse(argv.Call{Program: c.Program, Args: strings.Fields(line)}))
		}
	}
}

// wrapped returns the index of the program that a runner starts, or -1. It finds those that the walker has not seen through.
func (c *command) wrapped() int {
	const furthest = 6
	runs := false
	for i, o := range c.operands[:min(len(c.operands), furthest)] {
		name := programName(o.text)
		known := name == "git" || in("active-programs", name) || in("interpreters", name) || in("http-clients", name) || hasRules(name)
		switch {
		case in("package-runners", c.name) && o.after == "", known && o.index > 0 && c.Args[o.index-1] == "--":
			return o.index
		case c.name == "go" && runs && o.after == "":
			return o.index // a package, which is read like a script
		case in("run", o.text) || o.text == "workspace" || o.text == "develop":
			runs = true
		case in("verbs", name) && o.after == "", in("multiple-targets", c.name):
			return -1
		case known && (runs || i == 0 && (in("task-runners", c.name) || !in("active-programs", c.name) && !hasRules(c.name) && !in("nouns", name) && !strings.Contains(c.Program, "."))):
			return o.index
		}
	}
	return -1
}

// byRules applies the first of the program's rules that holds, and reports whether there was one.
func (r *Reader) byRules(c *command) bool {
	name, _, _ := strings.Cut(c.name, ".") // mkfs.ext4
	for rule := range programRules(name) {
		if c.satisfies(rule, r.Paths.Isolated) {
			r.add(rule.name, cmp.Or(rule.extent, c.breadth()))
			return true
		}
	}
	return false
}

func (c *command) satisfies(r rule, isolated bool) bool {
	rest := c.operands
	for _, t := range r.terms {
		var holds bool
		switch t.kind {
		case '-':
			holds = slices.ContainsFunc(t.choices, c.hasFlag)
		case '~':
			holds = slices.ContainsFunc(c.allTokens(), t.matches)
		case '@':
			holds = isolated
		case '.':
			holds = !slices.ContainsFunc(rest, func(o operand) bool { return o.after == "" })
		default:
			i := t.find(rest, len(rest) == len(c.operands) && !t.negated, r.name == "")
			if holds = i >= 0; holds && !t.negated {
				rest = rest[i+1:]
			}
		}
		if holds == t.negated {
			return false
		}
	}
	return true
}

// find returns the index of the first operand that the term matches, or -1. A rule's first word must be
// a subcommand, so it does not follow a verb such as "get". To clear a command, it follows no verb or flag at all.
func (t term) find(operands []operand, first, clears bool) int {
	for i, o := range operands {
		word := strings.ToLower(o.text)
		switch {
		case first && clears && o.after != "":
		case t.matches(word):
			return i
		case first && o.after == "" && (in("look", word) || clears && anyIn("verbs", tokens(word))):
			return -1
		}
	}
	return -1
}

// hasFlag matches "-f", "--force" or "--output=y*".
func (c *command) hasFlag(choice string) bool {
	name, value, valued := strings.Cut(strings.TrimLeft(choice, "-"), "=")
	if !valued {
		return c.present[name]
	}
	return slices.ContainsFunc(c.flags, func(f flag) bool { return f.name == name && glob(value, strings.ToLower(f.value)) })
}
