package shellword

import (
	"errors"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// maxParserFrames allows some hundreds of levels of nesting.
const maxParserFrames = 4096

// ErrTooDeep is the error of Parse for text that could overflow the stack.
var ErrTooDeep = errors.New("nested too deeply")

var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)) }}

// Parse returns the syntax tree of any text as bash reads it, with its comments.
func Parse(text string) (*syntax.File, error) {
	reader := &shallowReader{}
	reader.Reset(text)
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(reader, "")
	parsers.Put(parser)
	return file, err
}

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
		return 0, ErrTooDeep
	}
	n, err := r.Reader.Read(p)
	r.read += n
	return n, err
}
