package assess

import (
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/mask"
	"github.com/cain42/cain/internal/assess/table"
)

// A command is one run of a program that the table knows, with its arguments classified.
type command struct {
	*walker
	state state
	name  string // the program's usual name

	rule   *table.Rule
	shared []*table.Rule // the parents' rules whose flags still apply
	does   table.Action

	values   []flagValue
	operands []string
	// inner is the command that follows a flag, as in "nix develop -c".
	inner []string
	// doubts are the words that may or may not be a flag's value, by their distance from the end.
	// switched are those that this reading takes the other way.
	doubts, switched []int
	// parent is the command whose subcommand may still follow, and otherSub says that this reading skipped a word before it.
	parent   *table.Command
	otherSub bool
	mode     *table.Flag // the last flag with the trait Mode
	// mayAct says that an undeclared flag may write or run something, and mayNotQuery that one may end a query.
	mayAct, mayNotQuery bool
	// undeclared says that a flag is not in the table, and mayTakeNext that such a flag may have a value.
	undeclared, mayTakeNext bool
	// mayNotBeDry says that an argument could switch a dry run off again.
	mayNotBeDry bool
	// hasProgram says that a flag or operand gave an interpreter its program.
	hasProgram bool
}

type flagValue struct {
	role table.Role
	text string
	flag string
}

// read classifies args as subcommands, flags and operands.
func (c *command) read(entry *table.Command, args []string) {
	c.rule = entry.Rule()
	c.does = c.rule.Action
	if c.does.Traits&table.Bundled != 0 && len(args) > 0 && !strings.HasPrefix(args[0], "-") && literal(args[0]) {
		args = c.unbundle(args)
	}
	if c.is(table.Words) {
		c.operands = args
		return
	}
	name, total := entry.Name, len(args)
	var added table.Action // by flags
	onlyWords, flagsEnded := true, false
	for len(args) > 0 {
		arg := args[0]
		c.parent = entry
		switch {
		case onlyWords && len(args) == 1 && c.asksForHelp(arg, total == 1):
			c.does, c.rule = table.Action{}, &table.Rule{}
			return
		case arg == "--" && !flagsEnded:
			args, flagsEnded, onlyWords = args[1:], true, false
			if f := c.rule.Flag(arg); f != nil && f.Value == table.Run {
				c.inner, args = args, nil
			} else if f != nil && len(args) > 0 && literal(args[0]) {
				added.Add(&f.Action)
			}
		case len(arg) > 1 && arg[0] == '-' && !flagsEnded:
			args, onlyWords = c.flag(arg, args[1:], &added), false
		case len(arg) > 1 && arg[0] == '+' && !flagsEnded && c.is(table.Shell):
			args, onlyWords = c.flag("-"+arg[1:], args[1:], &added), false
		case entry != nil && entry.HasSubs() && !isModifier(arg):
			if entry, name = c.descend(entry, name, args); entry != nil {
				args = args[1:]
			} else if onlyWords && len(args) == 2 && literal(arg) && c.does.Effects != 0 && c.asksForHelp(args[1], false) {
				args = args[1:]
			}
		case c.wraps(&added):
			if c.undeclared && c.does.Effects&table.Interpreter != 0 {
				c.unknown(reasonUnknownUse)
			} else if c.undeclared {
				c.opaque(reasonUnknownUse) // the flag may itself name what runs
			}
			c.operands, args = append(c.operands, args...), nil
		default:
			if !flagsEnded || strings.Contains(arg, anyWords) && c.does.Args.Role(len(c.operands)+1, 0) == table.Run {
				c.noteSuspect(mayHideFlag(arg))
			}
			if f := c.rule.Flag("--"); f != nil && f.Value == table.Run && mayHideFlag(arg) {
				c.opaque(reasonComputedCommand) // it may be the "--" that a command follows
			}
			c.operands, args, onlyWords = append(c.operands, arg), args[1:], false
			flagsEnded = flagsEnded || c.does.Traits&table.Stop != 0
		}
	}
	if c.mode != nil {
		added.Add(&c.mode.Action)
	}
	if added.Traits&table.Query == 0 || c.mayNotQuery {
		for n := range min(len(c.operands), len(c.rule.AtLeast)) {
			c.does.Add(&c.rule.AtLeast[n])
		}
	}
	const acts = table.Here | table.Tree | table.Wipe | table.Anywhere | table.AnyHost | table.Opaque
	if added.Traits&(table.Dry|acts) == table.Dry && !c.mayNotBeDry {
		c.does = table.Action{Effects: c.does.Effects & table.Network}
		added.Args, added.Traits = nil, 0
	}
	c.does.Add(&added)
	if c.mayAct && c.does.Effects == 0 && !c.is(acts) {
		c.unknown(reasonUnknownUse)
	}
}

// asksForHelp reports whether a lone argument only prints usage. A script that
// a subcommand runs would be handed the argument instead.
func (c *command) asksForHelp(arg string, first bool) bool {
	if first {
		return arg == "--help" || arg == "--version"
	}
	return arg == "--help" && c.does.Effects&(table.Interpreter|table.Unknown) == 0
}

// wraps reports whether the next operand starts a wrapped command.
func (c *command) wraps(added *table.Action) bool {
	args := c.does.Args
	if added.Args != nil {
		args = added.Args
	}
	return args.Role(len(c.operands), 0).Wraps()
}

// noteSuspect notes an argument that could turn out to be a flag.
func (c *command) noteSuspect(suspect bool) {
	if !suspect {
		return
	}
	c.mayNotBeDry = true
	if c.rule.Sensitive || c.does.Args.Wraps() || c.is(table.Strict) {
		c.unknown(reasonComputedArg)
	}
}

// descend follows args[0] as a subcommand. It returns a nil entry when there are no more to follow.
func (c *command) descend(entry *table.Command, name string, args []string) (*table.Command, string) {
	word := args[0]
	if !literal(word) {
		// A glob or found path is an operand of a program that takes files too, as in "bun *.ts".
		// Nor does a subcommand start like the key in "git config branch.$name.remote".
		start := word[:strings.IndexAny(word+computed, unresolvable)]
		if !strings.ContainsAny(start, "./") || start != word && name != "git.config" {
			c.opaque(reasonComputedCommand)
		}
		return nil, name
	}
	sub := entry.Sub(word)
	if c.mayTakeNext {
		c.mayTakeNext = false
		// Another reading takes this word as a flag's value, but none takes the next one too.
		if sub == nil && holdsSubcommand(entry, args[1:]) && !strings.HasPrefix(args[1], "-") && entry.Sub(args[1]) == nil {
			c.opaque(reasonUnknownUse)
		}
	}
	if len(name)+len(word) < maxProgramBytes && isName(word) {
		c.program(name + "." + word)
	}
	if sub == nil {
		return nil, name
	}
	if strings.Contains(sub.Name, "*") {
		name += "." + word
	} else {
		name += "." + sub.Name
		c.program(name)
	}
	if rule := sub.Rule(); rule != nil {
		if c.rule.Traits&table.Shared != 0 {
			c.shared = append(c.shared, c.rule)
		}
		c.rule, c.does, c.undeclared = rule, rule.Action, false
	}
	return sub, name
}

func holdsSubcommand(entry *table.Command, args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return arg != "" && arg[0] != '-' && entry.Sub(arg) != nil })
}

// isModifier reports whether word may come before a subcommand, as in
// "make CC=clang install" and "cargo +nightly build".
func isModifier(word string) bool {
	name, _, assigns := strings.Cut(word, "=")
	return literal(name) && (assigns || strings.HasPrefix(word, "+"))
}

func isName(word string) bool {
	return word != "" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789-_:") == "" && mask.Find(word) == nil
}

// unbundle rewrites tar's "xfC a b" as "-x -f a -C b".
func (c *command) unbundle(args []string) []string {
	var out []string
	rest := args[1:]
	for _, letter := range args[0] {
		c.limits.step(1)
		name := "-" + string(letter)
		out = append(out, name)
		if f := c.rule.Flag(name); f != nil && f.Value != "" && len(rest) > 0 {
			out, rest = append(out, rest[0]), rest[1:]
		}
	}
	return append(out, rest...)
}

func (c *command) declared(name string) *table.Flag {
	f := c.rule.Flag(name)
	for i := 0; f == nil && i < len(c.shared); i++ {
		f = c.shared[i].Flag(name)
	}
	return f
}

// flag reads one argument that starts with a dash, and returns the arguments that remain.
func (c *command) flag(arg string, rest []string, added *table.Action) []string {
	c.noteSuspect(strings.Contains(arg, anyWords))
	name, value, attached := strings.Cut(arg, "=")
	long := strings.HasPrefix(name, "--")
	f := c.declared(name)
	if c.does.Traits&table.Long != 0 {
		if f == nil && long {
			f = c.declared(name[1:])
		}
	} else if !long && (f == nil || attached && len(name) == 2) {
		return c.cluster(arg, rest, added)
	} else if f == nil && len(name) > 2 {
		f = c.rule.Abbreviated(name)
	}
	if f != nil {
		c.mayNotBeDry = c.mayNotBeDry || f.Traits&table.Dry != 0 && (attached || !long && len(c.operands) > 0)
		return c.take(f, value, attached, rest, added)
	}
	c.noteSuspect(mayHideFlag(arg))
	c.mayNotBeDry = true
	if !attached && len(rest) > 0 {
		value = rest[0]
	}
	c.mayAct = c.mayAct || c.is(table.Strict) || soundsActive(name, value)
	if negated, ok := strings.CutPrefix(name, "--no-"); ok {
		c.mayNotQuery = c.mayNotQuery || slices.ContainsFunc(c.rule.Flags, func(f table.Flag) bool {
			return f.Traits&table.Query != 0 && strings.HasPrefix(f.Name, "--"+negated)
		})
	}
	switch {
	case excludes(name) && attached:
	case excludes(name) && c.does.Args == nil && value != "" && literal(value) && value[0] != '-':
		return rest[1:]
	case attached:
		if !mask.SecretName(name) {
			c.values = append(c.values, flagValue{table.Link, value, name})
		}
	case mask.SecretName(name) && len(rest) > 0 && c.does.Args == nil && !strings.HasPrefix(rest[0], "-") && !strings.ContainsAny(rest[0], "./"):
		return rest[1:] // a password is not a path
	default:
		if c.undeclared, c.mayTakeNext = true, true; c.otherWay(rest, added) {
			return rest[1:]
		}
	}
	return rest
}

// cluster reads short flags such as "-rf" or "-ofile".
func (c *command) cluster(arg string, rest []string, added *table.Action) []string {
	c.limits.step(len(arg) / 4)
	undeclared := false // a letter so far
	for i := 1; i < len(arg); i++ {
		f := c.declared(string([]byte{'-', arg[i]}))
		switch {
		case f == nil:
			c.noteSuspect(arg[i] == computed[0] || arg[i] == wildcard[0])
			if arg[i] < '0' || arg[i] > '9' {
				c.undeclared, c.mayTakeNext, undeclared = true, true, true
				if c.mayAct = c.mayAct || c.is(table.Strict); i == len(arg)-1 && c.otherWay(rest, added) {
					return rest[1:]
				}
			}
		case f.Value != "" && !f.Attached && undeclared && i == len(arg)-1 && c.otherWay(rest, added):
			return rest // this letter is the value of an earlier one
		case f.Value != "":
			return c.take(f, arg[i+1:], i+1 < len(arg), rest, added)
		default:
			// Not every program still takes flags after an operand.
			c.mayNotBeDry = c.mayNotBeDry || f.Traits&table.Dry != 0 && len(c.operands) > 0
			c.add(f, added)
		}
	}
	return rest
}

func (c *command) add(f *table.Flag, added *table.Action) {
	if f.Traits&table.Mode != 0 {
		c.mode = f
	} else {
		added.Add(&f.Action)
	}
}

func (c *command) take(f *table.Flag, value string, attached bool, rest []string, added *table.Action) []string {
	c.add(f, added)
	if f.Value == "" || f.Value == table.Number && (attached || len(rest) == 0 || !numeric(rest[0])) {
		return rest
	}
	if !attached && !f.Attached {
		if len(rest) == 0 {
			return nil
		}
		value = rest[0]
		c.noteSuspect(strings.Contains(value, anyWords))
		// If the table is wrong that f takes a value, a harmful flag after it is still seen.
		name, _, _ := strings.Cut(value, "=")
		if next := c.declared(name); f.Value != table.Text || next == nil || !next.Escalates() {
			rest = rest[1:]
		}
	}
	if f.Value == table.Run {
		c.inner = slices.Concat([]string{value}, rest)
		return nil
	}
	c.values = append(c.values, flagValue{f.Value, value, f.Name})
	if f.Value == table.Module {
		c.operands = rest
		return nil
	}
	return rest
}
