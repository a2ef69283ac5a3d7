package exec

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/enforce/confine"
)

// A Command is a program to run, together with the command line that the cluster assesses.
type Command struct {
	// Dir is the working directory; by default, the current one.
	Dir                   string
	Stdin, Stdout, Stderr *os.File

	line string
	argv []string
	// keepCredentials leaves the environment as it is.
	keepCredentials bool
	// policy, if set, confines it.
	policy *confine.Policy
}

// Argv returns the command that runs argv as it is, with no shell, on the
// process's standard streams.
func Argv(argv ...string) (Command, error) {
	if len(argv) == 0 {
		return Command{}, errors.New("the command is empty")
	}
	words := make([]string, len(argv))
	for i, arg := range argv {
		var err error
		if words[i], err = syntax.Quote(arg, syntax.LangBash); err != nil {
			return Command{}, fmt.Errorf("argument %d: %w", i, err)
		}
	}
	return newCommand(strings.Join(words, " "), argv), nil
}

// Shell returns the command that runs a line with bash, the language that the
// cluster parses.
func Shell(line string) (Command, error) {
	switch {
	case strings.TrimSpace(line) == "":
		return Command{}, errors.New("the command is empty")
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return Command{}, errors.New("the command line is not UTF-8 text")
	}
	// With -p, bash ignores BASH_ENV, CDPATH and inherited functions and options,
	// any of which would make the line mean something that the cluster never saw.
	return newCommand(line, []string{"bash", "--norc", "-p", "-c", "--", line}), nil
}

func newCommand(line string, argv []string) Command {
	return Command{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, line: line, argv: argv}
}

func (c Command) streams() [3]*os.File { return [3]*os.File{c.Stdin, c.Stdout, c.Stderr} }

func (c Command) descriptors() []uintptr {
	return []uintptr{c.Stdin.Fd(), c.Stdout.Fd(), c.Stderr.Fd()}
}

// Line returns the command as bash would read it.
func (c Command) Line() string { return c.line }
