package assess

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/assess/mask"
	"github.com/cain42/cain/internal/assess/table"
)

// wrapped assesses the command that a wrapper runs.
func (c *command) wrapped(role table.Role, args []string) {
	for c.is(table.Assigns) && len(args) > 0 {
		name, value, ok := strings.Cut(args[0], "=")
		if !ok && args[0] != "-" || !literal(name) {
			break
		}
		if ok && !syntax.ValidName(name) || strings.Contains(value, anyWords) {
			c.unknown(reasonEnvironment)
		}
		c.environment(name, value, c.state)
		args = args[1:]
	}
	if len(args) == 0 {
		return
	}
	c.hasProgram = true
	changes, dirs := c.changes, c.state.dirs
	if c.is(table.Elsewhere) {
		c.recorder.remote++
	}
	if c.is(table.Subdirs) {
		c.state.dirs = c.chdir(dirs, "."+below)
	}
	if c.is(table.Packages) {
		args = slices.Concat([]string{packageProgram(args[0])}, args[1:])
	}
	switch name := path.Base(args[0]); {
	case role == table.Line && (!c.is(table.Direct) || len(args) == 1 || strings.ContainsAny(args[0], " =")):
		c.shell(strings.Join(args, " "), nil)
	case role == table.Git && !strings.HasPrefix(args[0], "git") && args[0] != "tig":
		c.run(slices.Concat([]string{"git"}, args), c.state)
	case c.does.Effects&table.Interpreter != 0 && !c.is(table.NewEnv) && literal(args[0]) && findProgram(name) == nil && mask.Find(name) == nil:
		// What a runner such as npx starts is the project's own code, like a script.
		c.program(name)
		c.noteCall(args, c.state)
		c.unlisted(args[1:], c.state)
	default:
		c.run(args, c.state)
	}
	if c.state.dirs = dirs; c.is(table.Elsewhere) {
		c.recorder.remote--
		c.irreversible = c.irreversible || c.changes > changes && c.does.Effects&table.Network != 0
	}
}

// packageProgram returns the program of a package that is given as to npx or uvx: "prisma" for
// "prisma@5", "railway" for "@railway/cli", and "netlify" for "netlify-cli".
func packageProgram(spec string) string {
	name := strings.TrimPrefix(spec, "npm:")
	if name == "" || name[0] == '.' || name[0] == '/' || !literal(name[:1]) {
		return spec
	}
	if end := strings.IndexAny(name[1:], "@=<>~["); end >= 0 && !strings.Contains(name, anyWords) {
		name = name[:end+1]
	}
	if scope, rest, ok := strings.Cut(name, "/"); ok && len(scope) > 1 && scope[0] == '@' && rest != "" {
		if name = rest; rest == "cli" {
			name = scope[1:]
		}
	}
	for _, short := range []string{name, strings.TrimSuffix(name, "-cli"), strings.TrimSuffix(name, "-tools"), strings.TrimSuffix(name, "cli"), strings.TrimPrefix(name, "aws-")} {
		if table.Find(short) != nil {
			return short
		}
	}
	return name
}

// unlisted assesses the arguments of a program that the table does not describe.
func (w *walker) unlisted(args []string, s state) {
	w.recorder.mention(s.dirs, args)
	w.possibleCommand(args, s, false)
}

// possibleCommand assesses the command that args may hold. It starts with a program of the table that
// is the first operand, or follows "--", "run" or "exec". A runner of scripts passes on what follows "--".
func (w *walker) possibleCommand(args []string, s state, runsScripts bool) {
	s.otherEnvironment = true
	// places counts the further operands at which a command may start, and marker is the word that allowed them.
	places, marker := 1, ""
	for i, arg := range args {
		afterFlag := i > 0 && strings.HasPrefix(args[i-1], "-") && args[i-1] != "--" && !strings.Contains(args[i-1], "=")
		switch {
		case arg == "--" && runsScripts:
			return
		case arg == "--":
			places, marker = 1, arg
			continue
		case arg == "run" || arg == "exec":
			if places, marker = 2, arg; runsScripts { // a name may come first, as in "exec HOST COMMAND"
				places = 1
			}
			continue
		case places == 0, arg == "", arg[0] == '-', strings.Contains(arg, "="), numeric(arg), marker == "" && (arg == "env" || arg == "time"):
			continue
		}
		rest := args[i+1:]
		if entry := namedProgram(arg); entry != nil && (marker == "" || len(rest) == 0 || rest[0] != "--") {
			// A word such as "init" is more often a subcommand or a script than the program of that name.
			ordinary := table.Find("$word").Sub(arg) != nil
			if arg == "rm" && !runsScripts && (marker != "" || len(rest) > 0 && strings.HasPrefix(rest[0], "-")) {
				ordinary = false
			}
			needsArguments := runsScripts || entry.Rule().Traits&table.Stdin != 0 && w.stdin.kind == inherited
			if (!ordinary || marker == "--" || marker == "exec") && (len(rest) > 0 || !needsArguments) {
				stdout := w.stdout
				w.run(args[i:], s)
				if w.stdout = stdout; !ordinary || marker == "--" {
					return
				}
			}
		}
		if !afterFlag { // or else it may be the flag's value
			places--
		}
	}
}

// namedProgram returns the program that an argument names, or nil. An argument may be any
// text, so only the exact name counts, alone or in a system directory.
func namedProgram(arg string) *table.Command {
	dir, name := path.Split(arg)
	if name == "" || strings.Contains("$.:[", name[:1]) || dir != "" && !slices.Contains(systemDirs, dir) {
		return nil
	}
	return table.Find(name)
}

// tmux assesses each of the commands that ";" separates.
func (w *walker) tmux(entry *table.Command, args []string, s state) {
	for more := true; more; {
		one := args
		end := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, ";") && !strings.HasSuffix(arg, `\;`) })
		if more = end >= 0; more {
			if one = args[:end:end]; args[end] != ";" {
				one = append(one, strings.TrimSuffix(args[end], ";"))
			}
			args = args[end+1:]
		}
		w.limits.step(1)
		if slices.ContainsFunc(one, func(arg string) bool { return strings.Contains(arg, "#(") }) {
			w.opaque(reasonComputedCommand) // a format runs this text
		}
		w.listed(entry, one, s)
	}
}

// possible assesses the command that a listed program's arguments may hold.
func (c *command) possible(args []string) {
	if c.name == "yarn" && len(args) > 2 && args[0] == "workspace" {
		args = args[2:]
	}
	s := c.state
	if c.applyDirFlags(); c.is(table.Elsewhere) {
		c.recorder.remote++
		defer func() { c.recorder.remote-- }()
	}
	c.possibleCommand(args, c.state, c.is(table.Scripts))
	c.state = s
}
