package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/table"
)

// find assesses find(1), whose arguments are an expression rather than flags.
func (w *walker) find(args []string, s state) {
	rule := table.Find("find").Rule()
	for len(args) > 0 && (slices.Contains([]string{"-H", "-L", "-P", "-E", "-X", "-x", "-s", "-d", "--"}, args[0]) || strings.HasPrefix(args[0], "-O")) {
		args = args[1:]
	}
	var found []string
	for ; len(args) > 0 && !strings.HasPrefix(args[0], "-") && args[0] != "(" && args[0] != "!"; args = args[1:] {
		if mayHideFlag(args[0]) {
			w.unknown(reasonComputedArg)
		}
		w.recorder.touch(s.dirs, args[0], forecast.AccessRead, false)
		found = append(found, args[0]+below)
	}
	options := args // "-f" and "-D" come before any command
	if i := slices.IndexFunc(args, startsCommand); i >= 0 {
		options = args[:i]
	}
	if slices.Contains(args, "-files0-from") || slices.Contains(options, "-f") || slices.Contains(options, "-D") {
		found = append(found, computed)
	} else if found == nil {
		found = []string{"." + below}
	}

	// A -name narrows what follows it, as long as the expression is a plain sequence of tests.
	narrows := !slices.ContainsFunc(args, func(arg string) bool {
		return arbitrary(arg) || slices.Contains([]string{"-o", "-or", ",", "(", "-execdir", "-okdir"}, arg)
	})
	printsPaths, arg := true, ""
	for len(args) > 0 {
		negated := arg == "!" || arg == "-not"
		arg, args = args[0], args[1:]
		if arg == "-name" && narrows && !negated && len(args) > 0 {
			for i, item := range found {
				found[i] = foundIn(strings.TrimSuffix(item, below), args[0])
			}
			narrows = false
		}
		narrows = narrows && !strings.HasPrefix(arg, "-print")
		switch f := rule.Flag(arg); {
		case arg == "-delete":
			for _, tree := range found {
				w.recorder.touch(s.dirs, tree, forecast.AccessDelete, false)
			}
		case startsCommand(arg):
			end := 0
			for end < len(args) && args[end] != ";" && (args[end] != "+" || end == 0 || args[end-1] != "{}") {
				end++
			}
			w.usesOutput = true
			w.findExec(args[:end], found, strings.HasSuffix(arg, "dir"), s)
			args, printsPaths = args[min(end+1, len(args)):], false
		case arg == "-ls" || arg == "-printf":
			printsPaths = false
			if arg == "-printf" && len(args) > 0 && !strings.Contains(args[0], anyWords) {
				args = args[1:]
			}
		case f != nil && f.Value != "" && len(args) > 0 && !strings.Contains(args[0], anyWords):
			if f.Value == table.Out {
				w.recorder.touch(s.dirs, args[0], forecast.AccessWrite, false)
			} else if f.Value == table.Path && !strings.ContainsAny(args[0], "*?["+wildcard) && w.recorder.remote == 0 {
				w.sought = append(w.sought, soughtName{s.dirs, args[0], w.part})
			}
			args = args[1:]
		case mayHideFlag(arg):
			w.unknown(reasonComputedArg)
		}
	}
	if w.stdout = (stream{kind: piped}); printsPaths {
		w.stdout = stream{kind: fromItems, items: found}
	}
}

func startsCommand(arg string) bool {
	return arg == "-exec" || arg == "-ok" || arg == "-execdir" || arg == "-okdir"
}

// A soughtName is a name that find looks for.
type soughtName struct {
	dirs []string
	name string
	part span
}

// recordSought counts the names that find looks for as read, unless the line only shows what is found.
func (w *walker) recordSought() {
	if len(w.sought) == 0 || w.effects == 0 && !w.usesOutput && !slices.ContainsFunc(w.calls, func(c argv.Call) bool { return !showsInput(c) }) {
		return
	}
	for _, s := range w.sought {
		w.part = s.part
		w.recorder.touch(s.dirs, s.name, forecast.AccessRead, false)
	}
}

func (w *walker) findExec(args, found []string, inFoundDir bool, s state) {
	if len(args) == 0 {
		return
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, anyWords) }) {
		w.unknown(reasonComputedArg) // it could end the command and go on with the expression
	}
	for _, item := range found {
		inner := s
		if inFoundDir {
			// The starting point itself is handled from its parent.
			root := strings.TrimSuffix(item, below)
			inner.dirs = union(w.chdir(s.dirs, item), w.chdir(s.dirs, path.Dir(root)))
			if item = computed; len(s.dirs) == 1 {
				item = join(s.dirs[0], root) + below
			}
		}
		w.run(replaced(&w.limits, args, "{}", item), inner)
	}
}

func replaced(l *limits, args []string, placeholder, item string) []string {
	out := make([]string, len(args))
	for i, arg := range args {
		l.spend(len(arg) + strings.Count(arg, placeholder)*len(item))
		out[i] = strings.ReplaceAll(arg, placeholder, item)
	}
	return out
}

// xargs assesses the command that xargs(1) builds from its input.
func (w *walker) xargs(entry *table.Command, args []string, s state) {
	c := command{walker: w, state: s}
	c.read(entry, args)
	items, placeholder := []string{anyWords}, ""
	if w.stdin.kind == fromItems {
		items = w.stdin.items
	}
	for _, v := range c.values {
		switch v.flag {
		case "-I", "-J", "-i", "--replace":
			if placeholder = v.text; placeholder == "" {
				placeholder = "{}"
			}
		case "-a", "--arg-file", "-d", "--delimiter":
			c.argument(v.role, v.text)
			if v.text != `\n` && v.text != "\n" {
				items = []string{anyWords}
			}
		}
	}
	outer := w.stdin
	w.stdin = stream{kind: piped}
	switch {
	case len(c.operands) == 0:
	case placeholder == "" && outer.certain && literal(items[0]):
		w.run(slices.Concat(c.operands, items), s)
	case placeholder == "":
		// Twice, as there may be many: the last is the destination of "xargs cp".
		w.run(slices.Concat(c.operands, items, items), s)
	default:
		for _, item := range items {
			w.run(replaced(&w.limits, c.operands, placeholder, strings.ReplaceAll(item, anyWords, computed)), s)
		}
	}
	w.stdout.certain = false // it runs once, many times or never
	if w.stdin = outer; placeholder != "" && len(items) > 1 {
		w.stdout = stream{kind: piped}
	}
}
