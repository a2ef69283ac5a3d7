package assess

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/mask"
	"github.com/cain42/cain/internal/util/shellword"
)

// An ExemptablePart is a command of a line that an exemption with its words would match.
type ExemptablePart struct {
	// Words are spelled as after "command:" or "line:".
	Words string
	// Only says that the line has no other command, apart from a cd to the folder that it starts in.
	Only bool
}

// ExemptableParts lists those of the command line r.Input, in order. A command with a credential
// in it is left out, because a contract is journaled.
func ExemptableParts(r Request) (parts []ExemptablePart) {
	defer func() { _ = recover() }() // the leader then finds the line opaque
	w := newWalker(*r.Input, r.Paths)
	w.simple = map[*syntax.CallExpr]*simpleCommand{}
	if w.walk(r.Resource); w.result(r).Opaque {
		return nil
	}
	for _, c := range w.exemptable().found {
		if mask.Find(c.Words) == nil && contract.CheckExemption(string(contract.ExemptCommand)+":"+c.Words) == nil {
			parts = append(parts, c.ExemptablePart)
		}
	}
	return parts
}

// A simpleCommand is what the walker saw of one that is written in the line itself.
type simpleCommand struct {
	args []string
	// hasEffects and setsVariables leave out what its words and redirections do.
	hasEffects, setsVariables bool
	// computes says that it, or a command that it runs, has a word that is only known at run time.
	computes bool
	// endsAtStart says that the shell is afterwards in the folder that the line started in.
	endsAtStart bool
}

// observedCall is call, and keeps what exemptions need to know.
func (w *walker) observedCall(c *syntax.CallExpr, args []string, s state) (ok, failed state) {
	if w.leftOut != nil && w.nested == 0 && w.leftOut[spanOf(c)] {
		w.stdout = stream{kind: piped}
		return s, s
	}
	if w.simple == nil || w.nested > 0 {
		return w.call(c, args, s)
	}
	changes, calls := w.changes, len(w.calls)
	ok, failed = w.call(c, args, s)
	unknown := func(word string) bool { return strings.Contains(word, argv.Unknown) }
	w.simple[c] = &simpleCommand{args: args, hasEffects: w.changes != changes, setsVariables: ok.vars != s.vars,
		computes:    slices.ContainsFunc(w.calls[calls:], func(call argv.Call) bool { return slices.ContainsFunc(call.Args, unknown) }),
		endsAtStart: literal(w.start) && slices.Equal(ok.dirs, []string{w.start})}
	return ok, failed
}

type exemptableCall struct {
	ExemptablePart
	at span
}

// An exemptableSearch goes through a line in order, for as long as nothing can have changed what a command's words mean.
type exemptableSearch struct {
	*walker
	found []exemptableCall
	// commands counts all but those that change to the folder that the line is in already.
	commands int
	// stopped says that no later command is exemptable, and onlyGit that only git is.
	stopped, onlyGit bool
	// earlier has the programs so far. One of them may have chosen a context or a workspace for its own later runs.
	earlier map[string]bool
}

// exemptable needs a finished walk that kept its simple commands.
func (w *walker) exemptable() *exemptableSearch {
	s := &exemptableSearch{walker: w, earlier: map[string]bool{}}
	if w.file == nil || strings.Contains(w.line, "\r") { // bash, unlike the parser, keeps it in a word
		return s
	}
	s.list(w.file.Stmts)
	if len(s.found) == 1 && s.commands == 1 {
		s.found[0].Only = true
	}
	return s
}

func (s *exemptableSearch) list(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		s.stmt(stmt)
	}
}

func (s *exemptableSearch) stmt(stmt *syntax.Stmt) {
	if !plainStmt(stmt) {
		s.commands++
		s.pass(stmt)
		return
	}
	switch c := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		if !s.staysInFolder(c) {
			s.commands++
			s.try(c)
		}
		s.pass(stmt)
	case *syntax.BinaryCmd:
		if isPipe(c.Op) {
			s.pipeline(c)
		} else {
			s.list([]*syntax.Stmt{c.X, c.Y})
		}
	case *syntax.Block:
		s.list(c.Stmts)
	case *syntax.Subshell:
		s.list(c.Stmts)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			s.list(slices.Concat(c.Cond, c.Then))
		}
	default:
		s.commands++
		s.pass(stmt)
	}
}

// pipeline considers only the first stage, because the others get their input from the line. They
// run at the same time and may act on its output, so they must only read.
func (s *exemptableSearch) pipeline(c *syntax.BinaryCmd) {
	s.commands += 2
	if s.pass(c.Y); s.anyCall(c.Y, func(seen *simpleCommand) bool { return seen.hasEffects }) {
		s.pass(c.X)
	} else {
		s.stmt(c.X)
	}
}

func (s *exemptableSearch) anyCall(stmt *syntax.Stmt, is func(*simpleCommand) bool) (found bool) {
	syntax.Walk(stmt, func(n syntax.Node) bool {
		if c, ok := n.(*syntax.CallExpr); ok {
			found = found || s.simple[c] == nil || is(s.simple[c])
		}
		return !found
	})
	return found
}

// try adds a command if it certainly does what its words say.
func (s *exemptableSearch) try(c *syntax.CallExpr) {
	seen := s.simple[c]
	if s.stopped || seen == nil || seen.computes || seen.setsVariables || len(c.Assigns) > 0 || len(seen.args) != len(c.Args) ||
		slices.ContainsFunc(c.Args, shellword.Expands) || slices.Contains(shellBuiltins, seen.args[0]) {
		return
	}
	if program := seen.args[0]; program == "git" || !s.onlyGit && !s.earlier[usualName(path.Base(program))] {
		s.found = append(s.found, exemptableCall{ExemptablePart{Words: contract.JoinWords(seen.args)}, spanOf(c)})
	}
}

// pass notes what a statement may change for the commands after it.
func (s *exemptableSearch) pass(stmt *syntax.Stmt) {
	syntax.Walk(stmt, func(n syntax.Node) bool {
		harmless := true
		switch n := n.(type) {
		case nil, *syntax.Comment, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.CmdSubst,
			*syntax.BinaryCmd, *syntax.Block, *syntax.Subshell, *syntax.IfClause:
		case *syntax.Stmt:
			harmless = !n.Background && !n.Coprocess
		case *syntax.Redirect:
			harmless = discardsOrJoins(n) || n.N == nil && slices.Contains(inputOperators, n.Op)
		case *syntax.ParamExp:
			harmless = n.Exp == nil && n.Index == nil && n.Slice == nil && !n.Excl
		case *syntax.CallExpr:
			harmless = s.passCall(n)
		default:
			harmless = false
		}
		s.stopped = s.stopped || !harmless
		return !s.stopped
	})
}

func (s *exemptableSearch) passCall(c *syntax.CallExpr) (harmless bool) {
	seen := s.simple[c]
	if seen == nil || len(seen.args) == 0 || len(c.Args) == 0 || shellword.Expands(c.Args[0]) {
		return false
	}
	program, args := seen.args[0], seen.args[1:]
	s.earlier[usualName(path.Base(program))] = true
	switch {
	case program == "set":
		return !slices.ContainsFunc(args, func(arg string) bool {
			return arg != "pipefail" && (arg == "" || arg[0] != '-' || strings.Trim(arg[1:], "euxo") != "")
		})
	case slices.Contains(shellBuiltins, program):
		return s.staysInFolder(c)
	case program == "git" && seen.hasEffects && len(args) > 0:
		return s.passGit(args[0], args[1:])
	}
	return !seen.hasEffects && !seen.setsVariables
}

// passGit accepts what records or exchanges commits, and changes neither the current branch nor a setting.
func (s *exemptableSearch) passGit(subcommand string, args []string) (harmless bool) {
	switch subcommand {
	case "add", "commit", "tag":
		return true
	case "fetch", "pull", "push":
		s.onlyGit = s.onlyGit || subcommand == "pull" // which changes the files that other programs read
		return !slices.ContainsFunc(args, func(arg string) bool {
			return !literal(arg) || strings.HasPrefix(arg, "-") && !slices.Contains(plainGitFlags, arg)
		})
	}
	return false
}

// staysInFolder reports whether a command is a cd to the folder that the line starts in. A ".." may lead through a link.
func (s *exemptableSearch) staysInFolder(c *syntax.CallExpr) bool {
	seen := s.simple[c]
	return seen != nil && len(c.Assigns) == 0 && len(c.Args) == 2 && len(seen.args) == 2 && seen.args[0] == "cd" && seen.endsAtStart &&
		!slices.ContainsFunc(c.Args, shellword.Expands) && (seen.args[1] == "." || path.IsAbs(seen.args[1]) && !strings.Contains(seen.args[1], ".."))
}

var (
	// shellBuiltins change the shell itself, or can run a command that does.
	shellBuiltins = []string{".", "alias", "bind", "builtin", "cd", "command", "declare", "enable", "eval", "exec", "exit", "export", "getopts", "hash",
		"let", "local", "mapfile", "nocorrect", "noglob", "popd", "pushd", "read", "readarray", "readonly", "return", "set", "setopt", "shift", "shopt",
		"source", "trap", "typeset", "ulimit", "umask", "unalias", "unset", "unsetopt", "wait"}
	// plainGitFlags leave out --set-upstream, which changes where a later push goes.
	plainGitFlags  = []string{"--all", "--ff-only", "--no-edit", "--prune", "--quiet", "--rebase", "--tags", "-q"}
	inputOperators = []syntax.RedirOperator{syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}
)

// plainStmt reports whether a statement runs in turn, gets no input from the line, and writes no file by a redirection.
func plainStmt(stmt *syntax.Stmt) bool {
	return !stmt.Background && !stmt.Coprocess && !slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool { return !discardsOrJoins(r) })
}

// discardsOrJoins reports whether a redirection is like ">/dev/null" or "2>&1".
func discardsOrJoins(r *syntax.Redirect) bool {
	if r.N != nil && r.N.Value != "1" && r.N.Value != "2" {
		return false
	}
	switch to := r.Word.Lit(); r.Op {
	case syntax.DplOut:
		return to == "1" || to == "2"
	case syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll:
		return to == "/dev/null"
	}
	return false
}
