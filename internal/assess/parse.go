package assess

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/util/shellword"
)

var unquote = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

// parse returns the syntax tree of text, or the reason why it does not parse.
func parse(text string) (*syntax.File, string) {
	if !literal(text) || ambiguousLineEnds(text) {
		return nil, reasonParseError
	}
	file, err := shellword.Parse(text)
	switch {
	case errors.Is(err, shellword.ErrTooDeep):
		return nil, reasonTooDeep
	case err != nil, misparsed(text, file):
		return nil, reasonParseError
	}
	return file, ""
}

// ambiguousLineEnds reports whether the parser, which treats a carriage return as white
// space, could split text into different commands from bash, which treats it as an
// ordinary character.
func ambiguousLineEnds(text string) bool {
	returns := strings.Count(text, "\r")
	return returns > 0 && (strings.Contains(text, "\\\r") ||
		returns != strings.Count(text, "\r\n") || returns != strings.Count(text, "\n"))
}

// misparsed reports whether bash would run text that the parser took for a
// comment's continuation or for part of a here-document.
func misparsed(text string, file *syntax.File) (differs bool) {
	if !strings.Contains(text, "<<") && !strings.Contains(text, "\\\n") {
		return false
	}
	substitution := strings.Index(text, "(")
	depth := 0
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			depth--
			return true
		case *syntax.Comment:
			differs = differs || strings.HasSuffix(n.Text, "\\\n")
		case *syntax.Redirect:
			differs = differs || n.Hdoc != nil && endsEarlier(text, n, substitution >= 0 && substitution < spanOf(n.Word).Start)
		}
		depth++
		differs = differs || depth > 2*maxChain+4*maxDepth
		return !differs
	})
	return differs
}

// endsEarlier reports whether bash could end a here-document before the parser
// does. Bash joins continued lines before it looks for the delimiter, finds it
// inside a substitution too, and within "$(...)" lets ")" follow it on its line.
func endsEarlier(text string, r *syntax.Redirect, inParentheses bool) bool {
	at, word := spanOf(r.Hdoc), spanOf(r.Word)
	if at.Start > at.End || max(at.End, word.End) > len(text) {
		return true
	}
	body, written := text[at.Start:at.End], text[word.Start:word.End]
	delimiter := unquote.Replace(written)
	if delimiter == written {
		body = strings.ReplaceAll(body, "\\\n", "")
	}
	// The body's last line is the delimiter as the parser found it.
	for line := range strings.Lines(body[:strings.LastIndexByte(body, '\n')+1]) {
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if rest, ok := strings.CutPrefix(line, delimiter); ok && (rest == "\n" || inParentheses && strings.Contains(rest, ")")) {
			return true
		}
	}
	return false
}
