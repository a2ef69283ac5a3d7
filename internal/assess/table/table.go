// Package table holds what is known about programs: their effects, subcommands,
// flags and operands. The knowledge is in data/*.txt, whose format
// docs/command-effects.md describes. Loading only indexes the entries; each is
// parsed when a command first needs it.
package table

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"
)

//go:embed data/*.txt
var data embed.FS

// A Command is a program or one of its subcommands.
type Command struct {
	// Name is the usual name of the command, whichever alias found it.
	Name string

	entry    *entry
	children map[string]*Command
	patterns []*Command // children whose name holds a "*", in the order written
}

type entry struct {
	text string
	once sync.Once
	rule *Rule
}

// Find returns the named program, or nil.
func Find(name string) *Command { return root().children[name] }

// Sub returns the named subcommand, or nil. An exact name wins over a pattern.
func (c *Command) Sub(name string) *Command {
	if sub := c.children[name]; sub != nil {
		return sub
	}
	for _, sub := range c.patterns {
		prefix, suffix, _ := strings.Cut(sub.Name, "*")
		if strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix) {
			return sub
		}
	}
	return nil
}

// HasSubs reports whether the command's first operand is a subcommand.
func (c *Command) HasSubs() bool { return len(c.children) > 0 }

// Rule returns the command's rule, or nil for a mere group of subcommands,
// which behaves as its parent does.
func (c *Command) Rule() *Rule {
	e := c.entry
	if e == nil {
		return nil
	}
	e.once.Do(func() {
		var err error
		if e.rule, err = parseRule(e.text); err != nil {
			// The tests parse every entry; a faulty one must still not pass as harmless.
			e.rule = &Rule{Action: Action{Effects: Unknown, Traits: Opaque}}
		}
	})
	return e.rule
}

// Digest identifies the table's data.
var Digest = sync.OnceValue(func() string {
	h := sha256.New()
	for _, text := range files() {
		fmt.Fprintf(h, "%d\n%s", len(text), text)
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
})

var root = sync.OnceValue(func() *Command {
	top, err := index(files())
	if err != nil {
		panic(err)
	}
	return top
})

func files() []string {
	names, _ := fs.Glob(data, "data/*.txt") // the pattern is well formed
	texts := make([]string, len(names))
	for i, name := range names {
		text, _ := data.ReadFile(name) // embedded, and just listed
		texts[i] = string(text)
	}
	return texts
}

// index reads entries of the form "words = rule", continued on indented lines.
func index(texts []string) (*Command, error) {
	top := &Command{children: make(map[string]*Command, 2048)}
	for _, text := range texts {
		var last *entry
		for line := range strings.Lines(text) {
			trimmed := strings.TrimSpace(line)
			if trimmed == "" || trimmed[0] == '#' {
				continue
			}
			if (line[0] == ' ' || line[0] == '\t') && last != nil {
				last.text += " " + trimmed
				continue
			}
			words, rule, ok := strings.Cut(trimmed, " = ")
			if !ok {
				return nil, fmt.Errorf("table: no \" = \" in %q", trimmed)
			}
			last = &entry{text: rule}
			if err := top.add(words, last); err != nil {
				return nil, fmt.Errorf("table: %s: %w", words, err)
			}
		}
	}
	return top, nil
}

func (c *Command) add(words string, e *entry) error {
	word, rest, _ := strings.Cut(words, " ")
	for aliases := range strings.SplitSeq(word, ",") {
		sub := c.child(aliases)
		switch {
		case rest != "":
			if err := sub.add(rest, e); err != nil {
				return err
			}
		case sub.entry != nil:
			return fmt.Errorf("%s is defined twice", sub.Name)
		default:
			sub.entry = e
		}
	}
	return nil
}

// child finds or creates the subcommand written "name|alias|alias".
func (c *Command) child(aliases string) *Command {
	if c.children == nil {
		c.children = map[string]*Command{}
	}
	name, _, _ := strings.Cut(aliases, "|")
	sub := c.children[name]
	if sub == nil {
		sub = &Command{Name: name}
		if strings.Contains(name, "*") {
			c.patterns = append(c.patterns, sub)
		}
	}
	for alias := range strings.SplitSeq(aliases, "|") {
		c.children[alias] = sub
	}
	return sub
}
