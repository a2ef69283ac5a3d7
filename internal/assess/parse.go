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
	parsers    = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)) }}
)

// shallowReader stops the parser, which has no limit of its own, from recursing
// without bound. The parser reads 1 KiB at a time from wherever it has got to,
// so the depth of the stack in Read is the depth of the input. Counting
// brackets beforehand would take a second parser to tell code from quoted text.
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

// parse returns the syntax of text, or the reason why there is none.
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
	case err != nil:
		return nil, reasonParseError
	}
	return file, ""
}

// ambiguousLineEnds reports whether the parser, to which a carriage return is
// white space, could split text into other commands than bash, to which it is a letter.
func ambiguousLineEnds(text string) bool {
	returns := strings.Count(text, "\r")
	return returns > 0 && (strings.Contains(text, "\\\r") ||
		returns != strings.Count(text, "\r\n") || returns != strings.Count(text, "\n"))
}
