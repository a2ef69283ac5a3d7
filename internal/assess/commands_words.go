package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/table"
)

// callWords are the arguments of one call, in every spelling that a "command:" rule may use for them.
type callWords struct {
	program string
	entry   *table.Command // nil for an unknown program
	subs    []*table.Command
	// subInDoubt says that the first of subs may be the value of a flag instead.
	subInDoubt bool
	rules      []*table.Rule // of the program and of subs
	long       bool          // "-abc" is one flag

	spellings map[string]bool
	// abbreviations are the long flags that the table does not know.
	abbreviations []string
	globs         []string
	computed      bool
}

// conventionalFlags hold for a short flag unless the table gives it another long name, or a value.
var conventionalFlags = map[string]string{
	"-a": "--all", "-A": "--all", "-d": "--delete", "-f": "--force", "-g": "--global", "-i": "--interactive",
	"-q": "--quiet", "-r": "--recursive", "-R": "--recursive", "-v": "--verbose", "-y": "--yes",
}

// shorthands are flags that stand for other, long ones in one subcommand.
var shorthands = map[string]map[string][]string{
	"git branch": {"-D": {"--delete", "--force"}, "-M": {"--move", "--force"}},
	"git commit": {"-n": {"--no-verify"}},
	"git push":   {"-u": {"--set-upstream"}, "--mirror": {"--force"}},

	"docker compose": {"-v": {"--volumes"}},
}

func readWords(program string, args []string, home string) *callWords {
	c := &callWords{program: program, entry: table.Find(program), spellings: map[string]bool{}, long: program == "find"}
	c.enter(c.entry)
	if len(args) > 0 && len(c.rules) > 0 && c.rules[0].Traits&table.Bundled != 0 && !strings.HasPrefix(args[0], "-") {
		c.addFlags("-" + args[0])
	}
	parent, isValue := c.entry, false
	for _, arg := range args {
		switch {
		case len(arg) > 1 && arg[0] == '-':
			isValue = c.addFlags(arg)
		case isValue:
			isValue = false
		case parent != nil && !isModifier(arg):
			if parent = parent.Sub(arg); parent != nil {
				c.subs, c.spellings[parent.Name] = append(c.subs, parent), true
				c.enter(parent)
			}
		}
		c.addWord(arg, home)
	}
	if len(c.subs) > 0 {
		c.addShorthands(program+" "+c.subs[0].Name, args)
	}
	return c
}

func (c *callWords) enter(command *table.Command) {
	if command != nil && command.Rule() != nil {
		c.rules, c.long = append(c.rules, command.Rule()), c.long || command.Rule().Traits&table.Long != 0
	}
}

func (c *callWords) addWord(word, home string) {
	if strings.Contains(word, argv.Unknown) {
		c.computed = true
		return
	}
	if strings.Contains(word, argv.Wildcard) {
		c.globs, word = append(c.globs, word), strings.ReplaceAll(word, argv.Wildcard, "*")
	}
	c.spellings[cleanWord(word)] = true
	if rest, ok := strings.CutPrefix(word, home); ok && home != "" && (rest == "" || rest[0] == '/') {
		c.spellings[cleanWord("~"+rest)] = true
	}
}

// cleanWord gives "./build/" and "build" one spelling.
func cleanWord(word string) string {
	if strings.Contains(word, "/") {
		return path.Clean(word)
	}
	return word
}

// declared returns the innermost rule that has the flag, and its position there.
func (c *callWords) declared(name string) (flags []table.Flag, at int) {
	for _, rule := range slices.Backward(c.rules) {
		if at := slices.IndexFunc(rule.Flags, func(f table.Flag) bool { return f.Name == name }); at >= 0 {
			return rule.Flags, at
		}
	}
	return nil, 0
}

// addFlags reads an argument that starts with a dash, and reports whether the next one is its value.
func (c *callWords) addFlags(arg string) (takesNext bool) {
	name, value, attached := strings.Cut(arg, "=")
	if attached {
		c.addWord(value, "")
	}
	if flags, _ := c.declared(name); flags != nil || c.long || strings.HasPrefix(name, "--") {
		return c.addFlag(name) && !attached
	}
	c.spellings[name] = true
	for i := 1; i < len(name); i++ {
		if c.addFlag("-" + name[i:i+1]) {
			c.addWord(arg[i+1:], "")
			return i+1 == len(arg)
		}
	}
	return false
}

// addFlag adds one flag under all its names, and reports whether it takes a value.
func (c *callWords) addFlag(name string) (takesValue bool) {
	flags, at := c.declared(name)
	takesValue = flags != nil && flags[at].Value != "" && !flags[at].Attached
	c.subInDoubt = c.subInDoubt || flags == nil && len(c.subs) == 0
	if flags == nil && len(name) > 2 && strings.HasPrefix(name, "--") && !c.spellings[name] {
		c.abbreviations = append(c.abbreviations, name)
	}
	c.spellings[name] = true
	if long := c.longName(name); long != "" {
		c.spellings[long] = true
	}
	return takesValue
}

// longName returns the long flag that a short one stands for, or "".
func (c *callWords) longName(short string) string {
	if len(short) != 2 {
		return ""
	}
	flags, at := c.declared(short)
	if flags == nil {
		return conventionalFlags[short]
	}
	// The table lists flags that act alike together, short ones first, whether or not they mean the same.
	alike := func(i int) bool {
		return 0 <= i && i < len(flags) && flags[i].Action == flags[at].Action && flags[i].Value == flags[at].Value
	}
	isShort := func(i int) bool { return alike(i) && len(flags[i].Name) == 2 }
	next := at + 1
	for isShort(next) {
		next++
	}
	if alike(next) && next == at+1 && !isShort(at-1) {
		return flags[next].Name
	}
	for ; alike(next) && !isShort(next); next++ {
		if strings.HasPrefix(flags[next].Name, "-"+strings.ToLower(short)) {
			return flags[next].Name
		}
	}
	if flags[at].Value != "" {
		return ""
	}
	return conventionalFlags[short]
}

func (c *callWords) addShorthands(command string, args []string) {
	for short, long := range shorthands[command] {
		if c.spellings[short] {
			for _, name := range long {
				c.spellings[name] = true
			}
		}
	}
	for _, arg := range args { // a refspec can say what a flag does, and names a branch
		if command == "git push" && len(arg) > 1 {
			c.spellings["--force"] = c.spellings["--force"] || arg[0] == '+'
			c.spellings["--delete"] = c.spellings["--delete"] || arg[0] == ':'
			if arg[0] != '-' {
				c.spellings[strings.TrimPrefix(arg[strings.LastIndexAny(arg, "+:")+1:], "refs/heads/")] = true
			}
		}
	}
}

// has reports whether the call has a rule's word, in some spelling.
func (c *callWords) has(word string) bool {
	if c.spellings[cleanWord(word)] {
		return true
	}
	if len(word) < 2 || word[0] != '-' {
		return c.hasSubcommand(word)
	}
	name, value, attached := strings.Cut(word, "=")
	if attached && !c.spellings[cleanWord(value)] {
		return false
	}
	if c.hasFlag(name) {
		return true
	}
	if flags, _ := c.declared(name); flags != nil || c.long || len(name) < 3 || name[1] == '-' {
		return false
	}
	return !strings.ContainsFunc(name[1:], func(letter rune) bool { return !c.hasFlag("-" + string(letter)) })
}

func (c *callWords) hasSubcommand(alias string) bool {
	parent := c.entry
	for _, sub := range c.subs {
		if parent.Sub(alias) == sub && !strings.Contains(sub.Name, "*") {
			return true
		}
		parent = sub
	}
	return false
}

func (c *callWords) hasFlag(name string) bool {
	if c.spellings[name] {
		return true
	}
	if len(name) > 2 { // some programs take a long flag with one dash or two
		bare := strings.TrimLeft(name, "-")
		return len(bare) > 1 && (c.spellings["-"+bare] || c.spellings["--"+bare]) ||
			slices.ContainsFunc(c.abbreviations, func(short string) bool { return strings.HasPrefix(name, short) })
	}
	if len(c.subs) > 0 {
		if long := shorthands[c.program+" "+c.subs[0].Name][name]; long != nil {
			return !slices.ContainsFunc(long, func(flag string) bool { return !c.hasFlag(flag) })
		}
	}
	long := c.longName(name)
	return len(long) > 2 && c.hasFlag(long)
}

// mayHave reports whether a computed word or a glob could turn out to be a rule's word.
func (c *callWords) mayHave(word string) bool {
	return c.computed || slices.ContainsFunc(c.globs, func(glob string) bool {
		first, last := strings.Index(glob, argv.Wildcard), strings.LastIndex(glob, argv.Wildcard)
		return strings.HasPrefix(word, strings.TrimPrefix(glob[:first], "./")) && strings.HasSuffix(word, glob[last+1:]) &&
			(word[0] != '-' || !strings.HasPrefix(glob, "./"))
	})
}
