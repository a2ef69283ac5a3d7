package hazard

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/mask"
)

// A source is how the current command is written. It shows the names of variables, which its arguments don't.
type source struct {
	text  string // its start
	piped bool
	// input is the file that it is redirected from.
	input string
	// feeder has the arguments of the command whose output it reads.
	feeder []string
}

// assignments returns the leading NAME=VALUE words.
func (s source) assignments() (words []string) {
	for word := range strings.FieldsSeq(s.text) {
		if strings.Contains(word, "=") {
			words = append(words, word)
		} else if word != "env" {
			break
		}
	}
	return words
}

func (s source) endsWith(word string) bool {
	return strings.HasSuffix(strings.TrimRight(s.text, `'" `), word)
}

// variables returns the names of the variables whose values it uses.
func (s source) variables() (names []string) {
	for _, piece := range strings.Split(s.text, "$")[1:] {
		piece = strings.TrimPrefix(piece, "{")
		n := 0
		for n < len(piece) && isWordByte(piece[n]) {
			n++
		}
		if !strings.HasPrefix(piece[n:], ":+") && !strings.HasPrefix(piece[n:], "+") && !strings.HasPrefix(piece[n:], ":0") {
			names = append(names, piece[:n])
		}
	}
	return names
}

// inProduction reports whether anything about a command names a production environment.
func (r *Reader) inProduction(c *command) bool {
	return anyIn("production", c.allTokens()) ||
		slices.ContainsFunc(r.source.assignments(), func(word string) bool { return anyIn("production", tokens(word)) })
}

// echo judges a command that prints its arguments.
func (r *Reader) echo(c *command) {
	if !r.source.piped && !strings.Contains(r.source.text, ">") && slices.ContainsFunc(c.Args, isUnknown) &&
		slices.ContainsFunc(r.source.variables(), func(name string) bool { return name == strings.ToUpper(name) && mask.SecretName(name) }) {
		r.add(reveals, one)
	}
}

// sqlFiles judges the files that a database client runs by their names.
func (r *Reader) sqlFiles(c *command) {
	production := r.inProduction(c)
	for _, file := range slices.Concat(c.values("f", "file", "i"), []string{r.source.input}, r.source.feeder) {
		words := split(path.Base(file))
		if anyIn("destroy", words) || slices.Contains(words, "reset") || anyIn("sql-dumps", words) || production && anyIn("sql-loads", words) {
			r.add(destroys, many)
		}
	}
}
