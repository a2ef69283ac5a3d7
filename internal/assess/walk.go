package assess

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/hazard"
)

// A walker follows the syntax and control flow of one command line, and adds
// what each command does to the findings.
type walker struct {
	findings
	limits   limits
	tracker  tracker
	recorder recorder

	line string
	// file is nil if the line did not parse, or the walk gave up.
	file *syntax.File
	// start is the directory that the line starts in.
	start string

	stdin  stream
	stdout stream // of the command just assessed
	// nested counts the enclosing texts that were parsed again, as by "sh -c".
	// Offsets in them are not offsets in the line.
	nested int
	// textRuns says that quoted text or a variable's value is run as a command.
	textRuns bool
	// jumps are the states at each break, continue and return in the enclosing bodies.
	jumps     []state
	uncalled  []declaration
	traps     []trap
	calls     []argv.Call
	callBytes int
	sought    []soughtName
	// named are the files whose contents nothing reads, unless passesNames says that a program is given their names.
	named       []soughtName
	passesNames bool
	// usesAllParameters says that the function being assessed expands "$@" or "$*".
	usesAllParameters bool
	// usesOutput says that what a command prints or finds becomes an argument.
	usesOutput bool
	uses       []hazard.Use
	// redirection is the operator of the redirection whose file is being recorded.
	redirection string
	// hazardParts has the part of the line for each hazard of the result.
	hazardParts []span
	// simple, if it is set, collects the line's simple commands. Those in leftOut are skipped.
	simple  map[*syntax.CallExpr]*simpleCommand
	leftOut map[span]bool
}

func newWalker(line string, paths forecast.Paths) *walker {
	w := &walker{line: line}
	w.tracker = tracker{limits: &w.limits}
	w.recorder = recorder{findings: &w.findings, limits: &w.limits, line: line, runner: newRunnerPaths(paths)}
	w.recorder.onUse = w.noteUse
	return w
}

// result returns the assessment of a finished walk.
func (w *walker) result(r Request) forecast.Assessment {
	s := summarizer{findings: &w.findings, line: w.line, file: w.file, textRuns: w.textRuns, visible: w.recorder.visible}
	a := s.assessment()
	if w.hazardParts = findHazards(&a, r, w); r.Summaries {
		s.quote(&a, w.hazardParts)
	}
	return a
}

// A stream is what is known about a command's standard input or output.
type stream struct {
	kind streamKind
	// text is what the line shows of it. That is all of it only if kind is fromText.
	text  string
	items []string
	// certain says that exactly the items are printed, and not some or none of them.
	certain bool
}

type streamKind int

const (
	inherited  streamKind = iota // nothing on the line supplies it
	piped                        // anything
	fromFile                     // a named file
	fromText                     // text, from a here-document
	fromItems                    // items, a line each
	plainWords                   // unknown, but never a flag or code
)

type declaration struct {
	body   *syntax.Stmt
	state  state
	nested int
	part   span
}

func (w *walker) walk(resource string) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case giveUp:
			w.file = nil
			w.opaque(string(r))
		default:
			panic(r)
		}
	}()
	if len(w.line) > maxLineBytes {
		w.opaque(reasonTooLarge)
		return
	}
	var reason string
	if w.file, reason = parse(w.line); w.file == nil {
		w.opaque(reason)
		return
	}
	s := state{dirs: unknownDirs}
	if dir, ok := strings.CutPrefix(resource, "file:"); ok && strings.HasPrefix(dir, "/") {
		s.dirs = []string{join("/", dir)}
	}
	w.start = s.dirs[0]
	w.list(w.file.Stmts, s)
	// A function that the line never calls is still there for a trap or a later line.
	for len(w.uncalled)+len(w.traps) > 0 {
		if len(w.uncalled) == 0 {
			w.assessTrap()
			continue
		}
		d := w.uncalled[0]
		w.uncalled, w.nested, w.part = w.uncalled[1:], d.nested, d.part
		w.stmt(d.body, w.tracker.withParameters(d.state, nil))
	}
	w.recordSought()
	w.recordNamed()
	w.recorder.checkReopened()
}

// script assesses text that a command hands to a shell.
func (w *walker) script(text string, s state) (ok, failed state) {
	w.textRuns = true
	if !literal(w.recorder.runner.hideSpaced(text)) {
		w.opaque(reasonComputedCommand)
		return s, s
	}
	w.limits.spend(4 * len(text))
	file, reason := parse(text)
	if file == nil {
		w.opaque(reason)
		return s, s
	}
	w.nested++
	ok, failed = w.list(file.Stmts, s)
	w.nested--
	return ok, failed
}

// list assesses statements in order. Like stmt, it returns the state after
// success and the state after failure.
func (w *walker) list(stmts []*syntax.Stmt, s state) (ok, failed state) {
	ok, failed = s, s
	var text string
	for _, stmt := range stmts {
		ok, failed = w.stmt(stmt, w.tracker.merge(ok, failed))
		text = joined(text, w.stdout.text)
	}
	if len(stmts) != 1 {
		w.stdout = stream{kind: piped, text: text}
	}
	return ok, failed
}

func (w *walker) stmt(stmt *syntax.Stmt, s state) (ok, failed state) {
	w.limits.enter()
	defer w.limits.exit()
	outerPart, outerCounter, outerStdin := w.part, w.partCounter, w.stdin
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	if _, isList := stmt.Cmd.(*syntax.BinaryCmd); !isList {
		w.beginPart(stmt)
	}

	before := s
	var args []string
	if simple {
		args = w.fields(call.Args, &s)
	}
	for _, r := range stmt.Redirs {
		w.redirect(r, &s)
	}
	if simple {
		ok, failed = w.observedCall(call, args, s)
	} else {
		ok, failed = w.compound(stmt.Cmd, s)
	}
	if len(stmt.Redirs) > 0 {
		failed = w.tracker.merge(failed, before) // a command whose redirection fails does not run
		w.stdout.certain = false
	}
	if w.stdout.kind == fromItems && slices.ContainsFunc(stmt.Redirs, joinsOutput) {
		w.stdout = stream{kind: piped, text: w.stdout.text}
	}
	// "exec <file" redirects the shell itself.
	if len(args) != 1 || args[0] != "exec" {
		w.stdin = outerStdin
	}
	w.part, w.partCounter = outerPart, outerCounter
	switch {
	case stmt.Background:
		w.recorder.tracer.noteBackground()
		return before, before
	case stmt.Negated:
		return failed, ok
	}
	return ok, failed
}

func (w *walker) beginPart(stmt *syntax.Stmt) {
	w.parts++
	w.partCounter = w.parts
	if w.nested > 0 {
		return
	}
	w.part = spanOf(stmt)
	if stmt.Semicolon.IsValid() && !stmt.Background {
		w.part.End = int(stmt.Semicolon.Offset())
	}
	w.part.End = min(w.part.End, len(w.line))
}

func (w *walker) compound(cmd syntax.Command, s state) (ok, failed state) {
	switch c := cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		return w.chain(c, s)
	case *syntax.Block:
		return w.list(c.Stmts, s)
	case *syntax.Subshell:
		w.list(c.Stmts, s)
		w.stdout = stream{kind: piped, text: w.stdout.text}
		return s, s
	case *syntax.IfClause:
		s = w.conditional(c, s)
	case *syntax.CaseClause:
		s = w.cases(c, s)
	case *syntax.WhileClause:
		s = w.repeat(s, func(s state) state {
			s = w.tracker.merge(w.list(c.Cond, s))
			return w.tracker.merge(s, w.tracker.merge(w.list(c.Do, s)))
		})
	case *syntax.ForClause:
		s = w.body(s, func(s state) state { return w.loop(c, s) })
	case *syntax.FuncDecl:
		if c.Name == nil {
			panic(giveUp(reasonParseError)) // zsh runs "() body" at once
		}
		s.vars = &binding{name: c.Name.Value + "()", body: c.Body, next: s.vars}
		w.uncalled = append(w.uncalled, declaration{c.Body, s, w.nested, w.part})
	case *syntax.DeclClause:
		w.declare(c, &s)
	case *syntax.TimeClause:
		w.program("time")
		if c.Stmt != nil {
			return w.stmt(c.Stmt, s)
		}
	case *syntax.CoprocClause:
		w.stdin, w.tracker.distrustVars = stream{kind: piped}, true
		w.stmt(c.Stmt, s)
	case *syntax.TestClause:
		w.test(c.X, &s)
	case *syntax.ArithmCmd, *syntax.LetClause:
		w.arithmetic(c, &s)
	default:
		w.opaque(reasonParseError)
	}
	w.stdout = stream{kind: piped}
	return s, s
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// chain assesses "a && b || c" or "a | b | c". The parser nests either to the
// left, so the chain is flattened and its length does not count towards maxDepth.
func (w *walker) chain(c *syntax.BinaryCmd, s state) (ok, failed state) {
	links := []*syntax.BinaryCmd{c}
	for {
		first := links[len(links)-1].X
		left, more := first.Cmd.(*syntax.BinaryCmd)
		if !more || isPipe(left.Op) != isPipe(c.Op) || first.Negated || len(first.Redirs) > 0 {
			break
		}
		if links = append(links, left); len(links) > maxChain {
			panic(giveUp(reasonTooComplex))
		}
	}
	ok, failed = w.stmt(links[len(links)-1].X, s)
	text := w.stdout.text
	for _, link := range slices.Backward(links) {
		switch link.Op {
		case syntax.AndStmt:
			nextOK, nextFailed := w.stmt(link.Y, ok)
			ok, failed = nextOK, w.tracker.merge(failed, nextFailed)
		case syntax.OrStmt:
			nextOK, nextFailed := w.stmt(link.Y, failed)
			ok, failed = w.tracker.merge(ok, nextOK), nextFailed
		default:
			if w.stdin = w.stdout; w.stdin.kind != fromItems {
				w.stdin = stream{kind: piped, text: w.stdout.text}
			}
			// zsh, and bash with lastpipe, run the last stage in the shell itself.
			ok = w.tracker.merge(s, w.tracker.merge(w.stmt(link.Y, s)))
			failed = ok
		}
		text = joined(text, w.stdout.text)
	}
	if !isPipe(c.Op) {
		w.stdout = stream{kind: piped, text: text}
	}
	return ok, failed
}

func (w *walker) conditional(c *syntax.IfClause, s state) state {
	out := s
	out.ended = true
	for ; c != nil; c = c.Else {
		ok, failed := w.list(c.Cond, s)
		out = w.tracker.merge(out, w.tracker.merge(w.list(c.Then, ok)))
		if len(c.Cond) == 0 {
			return out
		}
		s = failed
	}
	return w.tracker.merge(out, s)
}

func (w *walker) cases(c *syntax.CaseClause, s state) state {
	w.text(c.Word, &s)
	out := s
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			w.text(pattern, &s)
		}
		if out = w.tracker.merge(out, w.tracker.merge(w.list(item.Stmts, s))); item.Op != syntax.Break {
			s = out
		}
	}
	return w.tracker.merge(out, s)
}

// body assesses a loop's or function's body, which a jump may leave early.
// The jumps stay listed, since "break 2" and "return" leave outer bodies too.
func (w *walker) body(s state, run func(state) state) state {
	before := len(w.jumps)
	s = run(s)
	for _, jump := range w.jumps[before:] {
		w.limits.step(1)
		s = w.tracker.merge(s, jump)
	}
	return s
}

// repeat assesses a body that runs any number of times, until nothing new can happen.
func (w *walker) repeat(s state, run func(state) state) state {
	for {
		next := w.tracker.merge(s, w.body(s, run))
		if !slices.Equal(next.dirs, s.dirs) {
			if slices.Contains(s.dirs, computed) {
				next.dirs = s.dirs
			} else {
				next.dirs = union(next.dirs, unknownDirs)
			}
		}
		if next.vars == s.vars && slices.Equal(next.dirs, s.dirs) {
			return s
		}
		s = next
	}
}

func (w *walker) loop(c *syntax.ForClause, s state) state {
	do := func(s state) state { return w.tracker.merge(w.list(c.Do, s)) }
	if counted, ok := c.Loop.(*syntax.CStyleLoop); ok {
		w.arithmetic(counted.Init, &s)
		return w.repeat(s, func(s state) state {
			w.arithmetic(counted.Cond, &s)
			s = w.tracker.merge(s, w.body(s, do))
			w.arithmetic(counted.Post, &s)
			return s
		})
	}
	iter := c.Loop.(*syntax.WordIter)
	items := w.fields(iter.Items, &s)
	if !iter.InPos.IsValid() || c.Select {
		items = []string{computed}
	}
	for _, item := range items {
		once := func(s state) state {
			w.assign(iter.Name.Value, item, &s)
			return do(s)
		}
		if literal(item) {
			s = w.body(s, once)
		} else {
			s = w.repeat(s, once)
		}
	}
	return s
}

func (w *walker) redirect(r *syntax.Redirect, s *state) {
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		w.setUnknown(strings.Trim(r.N.Value, "{}"), s)
	}
	input := stream{kind: fromText}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		input.text = w.document(r, s)
	case syntax.WordHdoc:
		input.text = w.text(r.Word, s)
	default:
		input.kind = piped
		for _, name := range w.fields([]*syntax.Word{r.Word}, s) {
			w.recorder.descriptors.note(r, name)
			w.redirection = r.Op.String()
			switch {
			case r.Op == syntax.DplIn, r.Op == syntax.DplOut && strings.Trim(name, "0123456789-") == "":
			case r.Op == syntax.RdrIn:
				w.recorder.open(s.dirs, name, forecast.AccessRead)
				if !isDevice(name) {
					input.kind = fromFile
				}
			default:
				leave := w.recorder.tracer.enter(-1, r.Op == syntax.AppOut || r.Op == syntax.AppAll)
				w.recorder.open(s.dirs, name, forecast.AccessWrite)
				leave()
			}
			w.redirection = ""
		}
		if r.Op != syntax.RdrIn && r.Op != syntax.DplIn && r.Op != syntax.RdrInOut {
			return
		}
	}
	if r.N == nil || r.N.Value == "0" {
		w.stdin = input
	}
}
