package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Effect is a set of effects. The empty set means that a command only reads.
type Effect uint8

// The effects, in the alphabetical order of their names.
const (
	Delete Effect = 1 << iota
	Interpreter
	Network
	Privilege
	Process
	Unknown
	Write
)

var effectNames = [...]string{"delete", "interpreter", "network", "privilege", "process", "unknown", "write"}

// Names returns the sorted names of the effects in e.
func (e Effect) Names() []string {
	if e == 0 {
		return []string{"read"}
	}
	var names []string
	for i, name := range effectNames {
		if e&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Trait is a set of facts about a command besides its effects.
type Trait uint64

// The traits. Those up to Recursive make a command do more; the rest say how to read it.
const (
	Here         Trait = 1 << iota // writes in its directory
	Tree                           // may overwrite anything below its directory
	Wipe                           // may delete anything below its directory
	Anywhere                       // writes to a place that the line does not show
	AnyHost                        // contacts a host that the line does not show
	Opaque                         // runs programs that the line does not show
	Recursive                      // changes operands with everything below them
	Irreversible                   // changes something on another machine
	Outside                        // what it would write in its directory goes to the user's or system's files
	Runner                         // it finds its own programs, so it reads none from standard input
	RemoteShell                    // given no command, it hands standard input to a shell elsewhere
	Dry                            // only reports what it would do
	Query                          // operands select what to print: "1+" and "2+" do not apply
	Long                           // "-abc" is one flag, not three
	Bundled                        // the first argument is flags even without a dash
	Stop                           // flags end at the first operand
	Shared                         // the flags also apply after a subcommand
	Assigns                        // NAME=value operands precede the wrapped command
	Elsewhere                      // the wrapped command runs on another machine or in a container
	NewEnv                         // the wrapped command gets other environment variables
	Shell                          // its program is shell text
	Stdin                          // given no program, it reads one from standard input
	Filter                         // with only its declared flags, prints a subset of its input lines
	Lists                          // prints paths at or below its operands
	Plain                          // its output is never a flag or code
	Setup                          // it prints shell text that sets up an environment, which is taken as a sourced file is
	Packages                       // the wrapped command is named by its package, as in "@scope/name@1"
	Direct                         // several operands are run as a command, and only a single one as shell text
	Subdirs                        // the wrapped command runs in folders below its directory
	Possible                       // its arguments may hold a command, as those of a program that is not listed
	Scripts                        // it runs a project's scripts by name, and passes on what follows "--"
	Words                          // it has no flags that matter: every argument is text
	Strict                         // a flag that is not declared makes it unknown
	Fetches                        // a path may be a URL, and the role "file" also HOST:PATH
	Mode                           // of the flags with this trait, only the last one counts
)

var traitNames = map[string]Trait{
	"here": Here, "tree": Tree, "wipe": Wipe, "anywhere": Anywhere, "anyhost": AnyHost, "opaque": Opaque, "recursive": Recursive,
	"irreversible": Irreversible, "dry": Dry, "query": Query, "long": Long, "bundled": Bundled, "stop": Stop,
	"shared": Shared, "assigns": Assigns, "elsewhere": Elsewhere, "newenv": NewEnv, "shell": Shell, "stdin": Stdin,
	"filter": Filter, "lists": Lists, "plain": Plain, "outside": Outside, "runner": Runner, "remote-shell": RemoteShell,
	"packages": Packages, "direct": Direct, "subdirs": Subdirs, "possible": Possible, "scripts": Scripts,
	"setup": Setup, "words": Words, "strict": Strict, "fetches": Fetches, "mode": Mode,
}

// Role says what an operand or a flag's value is.
type Role string

// The roles.
const (
	Text      Role = "text"      // neither a file nor a host
	Path      Role = "path"      // read or merely named
	Name      Role = "name"      // only its existence or attributes matter
	Listed    Role = "listed"    // as name, but a folder's entries are shown
	Out       Role = "out"       // written
	OutTree   Role = "outtree"   // written, with everything below it
	Del       Role = "del"       // deleted
	Dest      Role = "dest"      // where the other operands are copied to
	File      Role = "file"      // read, unless a flag sets file=ROLE
	Dir       Role = "dir"       // the command's working directory
	AlsoDir   Role = "alsodir"   // a second place that the command works in
	Into      Role = "into"      // where here, tree and wipe apply
	Suffix    Role = "suffix"    // appended to an operand to name its backup
	Pathspec  Role = "pathspec"  // a git pathspec whose files are deleted or overwritten
	Package   Role = "package"   // a directory or Go package pattern whose files are rewritten
	Packed    Role = "packed"    // a file that is packed or unpacked beside itself, and deleted if file=del
	Proxies   Role = "proxies"   // a list of URLs in the format of GOPROXY
	GitKey    Role = "gitkey"    // a key of git's configuration, which is set to the next operand
	Paged     Role = "paged"     // a file to show, or "+" and keys for the pager
	Mount     Role = "mount"     // a container's HOST:GUEST[:ro]
	Keyed     Role = "keyed"     // if=FILE or of=FILE
	URL       Role = "url"       // a URL or host that is contacted
	Link      Role = "link"      // contacted if it is a URL or HOST:PATH, else a name
	Report    Role = "report"    // curl's --write-out, which can name a file to write
	Method    Role = "method"    // an HTTP method
	Data      Role = "data"      // a request body, which may name @FILE
	Run       Role = "command"   // this operand and the rest are a command
	Line      Role = "line"      // this operand and the rest are joined into shell text
	Script    Role = "script"    // shell text
	Later     Role = "later"     // shell text that runs at another time or place
	Code      Role = "code"      // a program in another language
	Program   Role = "program"   // a file of code
	Module    Role = "module"    // a program to run, with the remaining arguments
	Sed       Role = "sed"       // a sed script
	Awk       Role = "awk"       // an awk program
	Variable  Role = "variable"  // a shell variable that is set or unset
	GitConfig Role = "gitconfig" // KEY=VALUE of git's configuration
	SSHOption Role = "sshoption" // KEY=VALUE of ssh's configuration
	Git       Role = "git"       // this operand and the rest are a command, or else arguments for git
	Number    Role = "number"    // a flag's value only if it is a number
	Clock     Role = "clock"     // a format, or a time that the clock is set to
	GoModule  Role = "gomodule"  // a Go package, or a query for a module that the network answers
	GoMode    Role = "gomode"    // the value of go's -mod
)

var roles = map[Role]bool{
	Text: true, Path: true, Name: true, Listed: true, Out: true, OutTree: true, Del: true, Dest: true, File: true, Dir: true, AlsoDir: true,
	Into: true, Suffix: true, Pathspec: true, Package: true, Packed: true, Proxies: true, GitKey: true, Report: true,
	Paged: true, Mount: true, Keyed: true, URL: true, Link: true, Method: true,
	Data: true, Run: true, Line: true, Script: true, Later: true, Code: true, Program: true, Module: true,
	Sed: true, Awk: true, Variable: true, GitConfig: true, SSHOption: true,
	Git: true, Number: true, Clock: true, GoModule: true, GoMode: true,
}

// Operands gives roles to a command's operands: First to the leading ones,
// Last to the final one, and Rest to the others.
type Operands struct {
	First      []Role
	Rest, Last Role
}

// Role returns the role of operand i of n. Without a better one, it is Path.
func (o *Operands) Role(i, n int) Role {
	switch {
	case o == nil:
		return Path
	case i < len(o.First):
		return o.First[i]
	case i == n-1 && o.Last != "":
		return o.Last
	case o.Rest != "":
		return o.Rest
	}
	return Path
}

// Wraps reports whether the operands end in a command.
func (o *Operands) Wraps() bool { return o != nil && slices.ContainsFunc(o.First, Role.Wraps) }

// Wraps reports whether an operand with this role starts a command.
func (r Role) Wraps() bool { return r == Run || r == Line || r == Git }

// An Action is what a command does, or what a flag adds to that.
type Action struct {
	Effects Effect
	Traits  Trait
	Args    *Operands
	File    Role
	// Only is the ending of the files that it changes in a tree, if it leaves the others unchanged.
	Only string
	// Place is where here, tree and wipe apply by default, if not in the directory itself.
	Place string
	// Shows is a file in the home directory that it prints.
	Shows string
}

// Add extends a by b, whose roles win.
func (a *Action) Add(b *Action) {
	a.Effects |= b.Effects
	a.Traits |= b.Traits
	if b.Args != nil {
		a.Args = b.Args
	}
	if b.File != "" {
		a.File = b.File
	}
	a.Only, a.Place, a.Shows = cmp.Or(b.Only, a.Only), cmp.Or(b.Place, a.Place), cmp.Or(b.Shows, a.Shows)
}

// A Flag is one option of a command.
type Flag struct {
	Action
	Name string
	// Value is the role of the flag's value, if it takes one.
	Value Role
	// Attached says that the value is optional, and so never the next argument.
	Attached bool
}

// Escalates reports whether the flag can make a command do more on this machine.
func (f *Flag) Escalates() bool {
	switch f.Value {
	case "", Text, Path, Name, Listed, File, Method, Data, Report, Number:
		return f.Effects != 0 || f.Traits&(Recursive<<1-1) != 0 || f.File != ""
	}
	return true
}

// A Rule is one entry of the table.
type Rule struct {
	Action
	Flags []Flag
	// AtLeast[n] applies when the command has more than n operands.
	AtLeast [2]Action
	// Sensitive says that an argument known only at run time could add an effect.
	Sensitive bool
}

// Flag returns the flag with exactly this name, or nil.
func (r *Rule) Flag(name string) *Flag {
	for i := range r.Flags {
		if r.Flags[i].Name == name {
			return &r.Flags[i]
		}
	}
	return nil
}

// Abbreviated returns the flag that name is short for, if it escalates or gives roles:
// getopt_long and git both take "--out" for "--output".
func (r *Rule) Abbreviated(name string) *Flag {
	for i := range r.Flags {
		if f := &r.Flags[i]; strings.HasPrefix(f.Name, name) && f.Escalates() {
			return f
		}
	}
	for i := range r.Flags {
		if f := &r.Flags[i]; strings.HasPrefix(f.Name, name) && f.Args != nil {
			return f
		}
	}
	return nil
}

func parseRule(text string) (*Rule, error) {
	r := &Rule{}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		end := strings.IndexAny(text, " {")
		if end < 0 {
			end = len(text)
		}
		head, body := text[:end], ""
		if text = text[end:]; strings.HasPrefix(text, "{") {
			var closed bool
			if body, text, closed = strings.Cut(text[1:], "}"); !closed || head == "" {
				return nil, errors.New("misplaced {")
			}
		}
		if err := r.addItem(head, body); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Rule) addItem(head, body string) error {
	if head == "1+" || head == "2+" {
		r.Sensitive = true
		return r.AtLeast[head[0]-'1'].parse(body)
	}
	if head[0] != '-' {
		if body != "" {
			return fmt.Errorf("%s takes no {}", head)
		}
		return r.parse(head)
	}
	names, role, _ := strings.Cut(head, "=")
	role, attached := strings.CutPrefix(role, "?")
	f := Flag{Value: Role(role), Attached: attached}
	if role != "" && !roles[f.Value] {
		return fmt.Errorf("no role %q", role)
	}
	if err := f.parse(body); err != nil {
		return err
	}
	r.Sensitive = r.Sensitive || f.Escalates()
	for name := range strings.SplitSeq(names, ",") {
		if r.Flag(name) != nil || !strings.HasPrefix(name, "-") {
			return fmt.Errorf("flag %q is repeated or has no dash", name)
		}
		f.Name = name
		r.Flags = append(r.Flags, f)
	}
	return nil
}

func (a *Action) parse(text string) error {
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		switch {
		case key == "args":
			var err error
			if a.Args, err = parseOperands(value); err != nil {
				return err
			}
		case key == "file" && roles[Role(value)]:
			a.File = Role(value)
		case key == "only":
			a.Only = value
		case key == "shows":
			a.Shows = value
		case key == "place":
			a.Place = value
		case traitNames[word] != 0:
			a.Traits |= traitNames[word]
		case effectNamed(word) != 0:
			a.Effects |= effectNamed(word)
		case word != "read":
			return fmt.Errorf("no effect or trait %q", word)
		}
	}
	return nil
}

func effectNamed(word string) Effect {
	for i, name := range effectNames {
		if name == word {
			return 1 << i
		}
	}
	return 0
}

func parseOperands(text string) (*Operands, error) {
	o := &Operands{}
	for word := range strings.SplitSeq(text, ",") {
		name, repeated := strings.CutSuffix(word, "*")
		switch role := Role(name); {
		case !roles[role] || o.Last != "" || repeated && o.Rest != "":
			return nil, fmt.Errorf("bad operand %q in args=%s", word, text)
		case repeated:
			o.Rest = role
		case o.Rest != "":
			o.Last = role
		default:
			o.First = append(o.First, role)
		}
	}
	return o, nil
}
