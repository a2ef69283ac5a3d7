package assess

import (
	"errors"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// maxParserFrames is far more stack than maxDepth levels of nesting take.
const maxParserFrames = 4096

var (
	errTooDeep = errors.New("nested too deeply")
	unquote    = strings.NewReplacer(`'`, "", `"`, "", `\`, "")
	parsers    = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)) }}
)

// shallowReader stops the parser, which has no limit of its own, from recursing
// without bound. The parser reads 1 KiB at a time from wherever it has got to,
// so the depth of the stack in Read is the depth of the input. Counting
// brackets beforehand would need a second parser to distinguish code from quoted text.
type shallowReader struct {
	strings.Reader
	read int
}

func (r *shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.read >= 512 && runtime.Callers(maxParserFrames, frame[:]) > 0 {
		return 0, errTooDeep
	}
	n, err := r.Reader.Read(p)
	r.read += n
	return n, err
}

// parse returns the syntax tree of text, or the reason why it does not parse.
func parse(text string) (*syntax.File, string) {
	if !literal(text) || ambiguousLineEnds(text) {
		return nil, reasonParseError
	}
	reader := &shallowReader{}
	reader.Reset(text)
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(reader, "")
	parsers.Put(parser)
	switch {
	case errors.Is(err, errTooDeep):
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
