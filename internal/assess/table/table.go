// Package table contains what is known about programs: their effects, subcommands,
// flags and operands. The knowledge is in data/*.txt, whose format
// docs/reference/assessment.md describes. Loading only indexes the programs, since
// cainctl does it for each command; the rest is parsed when it is first needed.
package table

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

//go:embed data/*.txt
var data embed.FS

const programsHint = 1200

// A Command is a program or one of its subcommands.
type Command struct {
	// Name is the usual name of the command, whichever alias found it.
	Name string

	entry *entry
	subs  *subcommands
}

// subcommands are indexed from their lines when one is first asked for.
type subcommands struct {
	lines    []line
	once     sync.Once
	err      error
	byName   map[string]*Command
	patterns []*Command // those whose name contains a "*", in the order written
}

// A line is an entry with the words that lead to it.
type line struct {
	words string
	entry *entry
}

type entry struct {
	text string
	once sync.Once
	rule *Rule
}

// Find returns the named program, or nil.
func Find(name string) *Command { return root().byName[name] }

// Sub returns the named subcommand, or nil. An exact name wins over a pattern.
func (c *Command) Sub(name string) *Command {
	if c.subs == nil {
		return nil
	}
	if err := c.subs.index(); err != nil {
		panic(err) // the tests index every entry
	}
	if sub := c.subs.byName[name]; sub != nil {
		return sub
	}
	for _, sub := range c.subs.patterns {
		prefix, suffix, _ := strings.Cut(sub.Name, "*")
		if strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix) {
			return sub
		}
	}
	return nil
}

// SubNames returns the names of the command's subcommands, sorted, without the patterns.
func (c *Command) SubNames() []string {
	if c.subs == nil || c.subs.index() != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.subs.byName)), func(name string) bool { return strings.Contains(name, "*") })
}

// HasSubs reports whether the command's first operand is a subcommand.
func (c *Command) HasSubs() bool { return c.subs != nil }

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
			// The tests parse every entry; an invalid one must still not pass as harmless.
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

var root = sync.OnceValue(func() *subcommands {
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
		text, _ := data.ReadFile(name)                              // embedded, and just listed
		texts[i] = unsafe.String(unsafe.SliceData(text), len(text)) // ReadFile made this copy for us alone
	}
	return texts
}

// index reads entries of the form "words = rule", continued on indented lines.
func index(texts []string) (*subcommands, error) {
	top := &subcommands{byName: make(map[string]*Command, programsHint)}
	for _, text := range texts {
		var last *entry
		for row := range strings.Lines(text) {
			trimmed := strings.TrimSpace(row)
			if trimmed == "" || trimmed[0] == '#' {
				continue
			}
			if (row[0] == ' ' || row[0] == '\t') && last != nil {
				last.text += " " + trimmed
				continue
			}
			words, rule, ok := strings.Cut(trimmed, " = ")
			if !ok {
				return nil, fmt.Errorf("table: no \" = \" in %q", trimmed)
			}
			last = &entry{text: rule}
			if err := top.add(line{words, last}); err != nil {
				return nil, err
			}
		}
	}
	return top, nil
}

func (s *subcommands) index() error {
	s.once.Do(func() {
		s.byName = map[string]*Command{}
		for _, l := range s.lines {
			s.err = cmp.Or(s.err, s.add(l))
		}
	})
	return s.err
}

func (s *subcommands) add(l line) error {
	word, rest, _ := strings.Cut(l.words, " ")
	for aliases := range strings.SplitSeq(word, ",") {
		switch c := s.command(aliases); {
		case rest != "":
			if c.subs == nil {
				c.subs = new(subcommands)
			}
			c.subs.lines = append(c.subs.lines, line{rest, l.entry})
		case c.entry != nil:
			return fmt.Errorf("table: %s is defined twice", c.Name)
		default:
			c.entry = l.entry
		}
	}
	return nil
}

// command finds or creates the command written "name|alias|alias".
func (s *subcommands) command(aliases string) *Command {
	name, _, _ := strings.Cut(aliases, "|")
	c := s.byName[name]
	if c == nil {
		c = &Command{Name: name}
		if strings.Contains(name, "*") {
			s.patterns = append(s.patterns, c)
		}
	}
	for alias := range strings.SplitSeq(aliases, "|") {
		s.byName[alias] = c
	}
	return c
}
