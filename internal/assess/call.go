package assess

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/mask"
	"github.com/cain42/cain/internal/assess/table"
)

var (
	// systemDirs contain the programs that the table describes. A file elsewhere with the
	// same name may be any program.
	systemDirs       = []string{"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/usr/local/go/bin/", "/opt/homebrew/bin/"}
	scriptExtensions = []string{".sh", ".bash", ".zsh", ".py", ".rb", ".pl", ".js", ".mjs", ".ts", ".php"}
	// stateBuiltins change the shell's state, and are calls although the table does not describe them.
	stateBuiltins = []string{"cd", "pushd", "popd", "eval", "command", "builtin", "export", "declare", "typeset", "local", "readonly"}
)

// call assesses a simple command whose words expand to args.
func (w *walker) call(c *syntax.CallExpr, args []string, s state) (ok, failed state) {
	for _, a := range c.Assigns {
		name, value := a.Name.Value, w.assigned(a, &s)
		if len(args) == 0 {
			w.assign(name, value, &s)
			continue
		}
		w.environment(name, value, s)
		if name != "IFS" || args[0] != "read" {
			// The assignment is visible inside a function or eval, and persists after some builtins.
			w.tracker.distrustVars = w.tracker.distrustVars || name == "IFS"
			w.tracker.changed(name)
			s = s.set(name, computed)
		}
	}
	if len(args) == 0 {
		w.stdout = stream{kind: piped}
		return s, s
	}
	w.textRuns = w.textRuns || c.Args[0].Lit() == ""
	if f := w.tracker.lookup(s, args[0]+"()"); f != nil {
		if f.body != nil {
			s = w.function(f.body, args[1:], s)
			return s, s
		}
		w.opaque(reasonComputedCommand)
	}
	return w.builtin(args, s)
}

func (w *walker) function(body *syntax.Stmt, args []string, s state) state {
	w.limits.step(len(w.uncalled))
	w.uncalled = slices.DeleteFunc(w.uncalled, func(d declaration) bool { return d.body == body })
	w.nested++ // the body may come from other text than the line
	outer := w.usesAllParameters
	w.usesAllParameters = false
	after := w.body(w.tracker.withParameters(s, args), func(s state) state { return w.tracker.merge(w.stmt(body, s)) })
	if w.usesAllParameters { // which is not followed word by word, so any of them may be read
		w.recorder.mention(s.dirs, args)
	}
	w.usesAllParameters = outer
	w.nested--
	// A variable that it set may have been local.
	s.dirs = after.dirs
	return w.tracker.merge(s, after)
}

// builtin assesses a command that may change the shell's own state.
func (w *walker) builtin(args []string, s state) (ok, failed state) {
	w.limits.enter()
	defer w.limits.exit()
	name, rest := args[0], args[1:]
	w.stdout = stream{kind: piped}
	if slices.Contains(stateBuiltins, name) {
		w.noteCall(args, s)
	}
	switch name {
	case "cd", "pushd", "popd":
		ok, failed = w.cd(name, rest, s), s
	case "eval":
		w.program(name)
		if len(rest) > 0 && rest[0] == "--" {
			rest = rest[1:]
		}
		return w.script(strings.Join(rest, " "), s)
	case "command", "builtin":
		w.program(name)
		for len(rest) > 0 && (rest[0] == "-p" || rest[0] == "--") {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0] == "-v" || rest[0] == "-V" {
			return s, s
		}
		return w.builtin(rest, s)
	case "exit":
		s.ended = s.ended || len(rest) == 0 || len(rest) == 1 && numeric(rest[0])
		ok, failed = s, s
	case "break", "continue", "return":
		w.jumps = append(w.jumps, s)
		ok, failed = s, s
	case "export", "declare", "typeset", "local", "readonly":
		w.tracker.distrustVars = w.tracker.distrustVars || name == "readonly"
		for _, word := range rest {
			w.declareWord(name, word, &s)
		}
		ok, failed = s, s
	default:
		s = w.invalidate(name, rest, w.run(args, s))
		return s, s
	}
	w.program(name)
	return ok, failed
}

// invalidate removes from s whatever a builtin may have changed.
func (w *walker) invalidate(name string, args []string, s state) state {
	switch name {
	case "set", "shift":
		if slices.Contains(args, "-k") || slices.Contains(args, "keyword") {
			w.unknown(reasonEnvironment) // any later argument may be an assignment
		}
		return w.tracker.withParameters(s, nil)
	case "source", ".":
		// A sourced file is code like any script, and is assumed not to change directory.
		w.tracker.distrustVars = true
	case "shopt":
		w.tracker.distrustCd = w.tracker.distrustCd || slices.Contains(args, "cdable_vars")
	case "trap":
		// A handler can run between any two commands.
		if slices.ContainsFunc(args, func(arg string) bool {
			return strings.Contains("DEBUG ERR RETURN", strings.ToUpper(arg)) && len(arg) > 2
		}) {
			w.tracker.distrustVars, s.dirs = true, union(s.dirs, unknownDirs)
		}
	case "unset":
		for _, arg := range args {
			if w.tracker.lookup(s, arg+"()") != nil {
				s = s.set(arg+"()", computed)
			}
			if arg == "PATH" {
				w.unknown(reasonEnvironment) // bash then looks for programs in the working directory
			}
			if syntax.ValidName(arg) {
				w.tracker.changed(arg)
				s = s.set(arg, computed)
			} else if !strings.HasPrefix(arg, "-") {
				w.setUnknown(arg, &s)
			}
		}
	}
	return s
}

func (w *walker) cd(name string, args []string, s state) state {
	for len(args) > 0 && slices.Contains([]string{"-L", "-P", "-e", "--"}, args[0]) {
		args = args[1:]
	}
	// $OLDPWD and the stack's top are kept as variables. Each remembers only one directory.
	from, to := computed, computed
	if len(s.dirs) == 1 {
		from = s.dirs[0]
	}
	switch {
	case name == "popd" && len(args) == 0:
		to = w.tracker.variable("pushd stack", s)
	case name == "cd" && len(args) == 0:
		to = w.home(s)
	case name == "cd" && len(args) == 1 && args[0] == "-":
		to = w.tracker.variable("OLDPWD", s)
	case name != "popd" && len(args) == 1 && !strings.HasPrefix(args[0], "-") && !strings.HasPrefix(args[0], "+"):
		w.recorder.touch(s.dirs, args[0], forecast.AccessRead, false)
		// If a search finds nothing, cd has no operand and changes to the home directory.
		if (!w.tracker.distrustCd || strings.HasPrefix(args[0], "/")) && !strings.Contains(args[0], below) {
			to = args[0]
		}
	}
	switch name {
	case "pushd":
		s = s.set("pushd stack", from)
	case "popd":
		s = s.set("pushd stack", computed)
	}
	s = s.set("OLDPWD", from)
	s.dirs = w.chdir(s.dirs, to)
	return s
}

// run assesses a program and its arguments. It returns s with the variables that a builtin set.
func (w *walker) run(args []string, s state) state {
	w.limits.enter()
	defer w.limits.exit()
	w.limits.step(len(args) / 4)
	w.stdout = stream{kind: piped}
	dir, name := path.Split(w.recorder.runner.hide(args[0]))
	if !literal(name) || name == "" || strings.Contains(dir, anyWords) {
		w.opaque(reasonComputedCommand)
		w.recorder.mention(s.dirs, args[1:])
		return s
	}
	if sub, ok := strings.CutPrefix(name, "git-"); ok && table.Find("git").Sub(sub) != nil {
		w.program(name)
		return w.run(append([]string{dir + "git", sub}, args[1:]...), s)
	}
	if mask.Find(name) != nil {
		w.opaque(reasonUnknownProgram) // its name is a credential, which must not be listed
		return s
	}
	w.program(name)
	w.noteCall(args, s)
	defer w.recorder.tracer.enter(len(w.calls)-1, false)()
	entry := findProgram(name)
	if dir != "" && (entry == nil || !slices.Contains(systemDirs, dir)) {
		w.effect(table.Interpreter)
		w.recorder.touch(s.dirs, args[0], forecast.AccessRead, false)
		if entry != nil { // it may read what the table's program only names
			defer w.readNamedFrom(len(w.named))
		}
		if entry == nil && slices.Contains(scriptExtensions, path.Ext(name)) {
			w.unlisted(args[1:], s)
			return s
		}
		w.unknown(reasonUnknownProgram)
	}
	if entry == nil {
		w.unknown(reasonUnknownProgram)
		w.unlisted(args[1:], s)
		return s
	}
	w.program(entry.Name)
	if (entry.Name == "shopt" || entry.Rule().Traits&table.Shell != 0) && slices.Contains(args, "dotglob") ||
		entry.Name == "shopt" && slices.ContainsFunc(args, arbitrary) {
		w.opaque(reasonEnvironment) // "*" then matches hidden files
	}
	switch entry.Name {
	case "find":
		w.find(args[1:], s)
	case "xargs":
		w.xargs(entry, args[1:], s)
	case "tmux":
		w.tmux(entry, args[1:], s)
		w.stdout = stream{kind: piped}
	default:
		c := w.listed(entry, args[1:], s)
		if c.is(table.Possible) {
			c.possible(args[1:])
		}
		printed := c.printed(args[1:])
		w.stdout = c.output(args[1:])
		w.stdout.text = printed
		return c.state
	}
	return s
}

// findProgram also recognises a program by a versioned name, such as python3.12 or gcc-14,
// and on a file system that ignores case.
func findProgram(name string) *table.Command {
	if name == "" || name[0] == '$' {
		return nil
	}
	if entry := table.Find(name); entry != nil {
		return entry
	}
	entry := table.Find(strings.ToLower(strings.TrimRight(name, "0123456789.-")))
	if entry == nil || entry.Rule().Effects == 0 && entry.Rule().Args == nil {
		return nil // a guessed name may add effects, but never makes a program read-only
	}
	return entry
}
