package yamlfile

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/cain42/cain/internal/util/lazy"
)

var (
	lineEnd = lazy.Regexp(`\r\n|\r|\n`)
	// beforeValue is what may stand between a colon and its value: space, comments, an anchor and a tag.
	beforeValue = lazy.Regexp(`^(?:\s+|#[^\r\n]*|[&!][^\s\[{]*)*`)
	// beforeRoot also has directives and the start of the document.
	beforeRoot  = lazy.Regexp(`^(?:\s+|[#%][^\r\n]*|---)*`)
	singleValue = lazy.Regexp(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|\S+(?:[ \t]+[^\s#]\S*)*)`)
)

// Append returns a file's bytes with value added to the list under a top-level key, which is
// added if it is missing. Everything else stays: comments, line ends and the encoding.
//
// It edits text, since printing the library's tree would lay the whole file out again. An unusual
// layout can defeat that, so the caller must check that the result means what it should.
func Append(data []byte, key, value string) ([]byte, error) {
	codec := textunicode.UTF8
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		codec = textunicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		codec = textunicode.UTF16(textunicode.LittleEndian, textunicode.ExpectBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		codec = textunicode.UTF16(textunicode.BigEndian, textunicode.ExpectBOM)
	}
	data, err := codec.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	text, err := appendItem(string(data), key, strconv.Quote(value))
	if err != nil {
		return nil, err
	}
	return codec.NewEncoder().Bytes([]byte(text))
}

// A source is a file's text, with its own line ends.
type source struct {
	text, eol string
	starts    []int // of each line
}

func newSource(text string) *source {
	s := &source{text: text, eol: "\n", starts: []int{0}}
	for _, end := range lineEnd().FindAllStringIndex(text, -1) {
		s.eol, s.starts = text[end[0]:end[1]], append(s.starts, end[1])
	}
	return s
}

// line counts from 1, and leaves the line end out.
func (s *source) line(n int) string {
	text := s.text[s.starts[n-1]:]
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

func (s *source) lineAt(offset int) int {
	n, _ := slices.BinarySearch(s.starts, offset+1)
	return n
}

func (s *source) insert(at int, text string) string { return s.text[:at] + text + s.text[at:] }

func (s *source) insertAfter(n int, lines ...string) string {
	return s.insert(s.starts[n-1]+len(s.line(n)), s.eol+strings.Join(lines, s.eol))
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }

func appendItem(text, key, item string) (string, error) {
	doc, err := Parse("", lineEnd().ReplaceAllString(text, "\n"))
	if err != nil {
		return "", err
	}
	s, list := newSource(text), doc.Root.Entries()[key]
	if list == nil {
		return s.addList(key, item), nil
	}
	from := s.starts[list.keyLine-1]
	colon := regexp.MustCompile(`(?:^|[\s{,])["']?` + regexp.QuoteMeta(key) + `["']?[ \t]*:`).FindStringIndex(s.line(list.keyLine))
	if colon == nil {
		return "", errors.New("its key is not written plainly")
	}
	at := from + colon[1]
	at += len(beforeValue().FindString(text[at:]))
	switch rest, indent := text[at:], indentOf(s.line(list.keyLine)); {
	case list.IsNull() && (rest == "" || s.lineAt(at) > list.keyLine):
		return s.insertAfter(list.keyLine, indent+"  - "+item), nil
	case list.IsNull():
		return text[:at] + "[" + item + "]" + strings.TrimLeft(rest, "~nulNUL"), nil
	case strings.HasPrefix(rest, "*"):
		return "", errors.New("the list is an alias of another")
	case strings.HasPrefix(rest, "[") && len(list.children) == 0:
		return s.insert(at+1, item), nil
	case strings.HasPrefix(rest, "["):
		return s.insert(at+1, item+", "), nil
	case list.kind == kindList:
		return s.addToBlock(s.lineAt(at), item), nil
	default:
		return text[:at] + "[" + strconv.Quote(list.verbatim) + ", " + item + "]" + rest[len(singleValue().FindString(rest)):], nil
	}
}

// addToBlock adds an item after the last of the list whose first dash is on the line first.
func (s *source) addToBlock(first int, item string) string {
	indent, last := indentOf(s.line(first)), first
	for n := first; n <= len(s.starts); n++ {
		line := s.line(n)
		if content := strings.TrimSpace(line); content == "" || content[0] == '#' {
			continue
		}
		if !strings.HasPrefix(line, indent+"- ") && line != indent+"-" && !strings.HasPrefix(line, indent+" ") {
			break
		}
		last = n
	}
	return s.insertAfter(last, indent+"- "+item)
}

func (s *source) addList(key, item string) string {
	root := len(beforeRoot().FindString(s.text))
	if strings.HasPrefix(s.text[root:], "{") {
		return s.insert(root+1, strconv.Quote(key)+": ["+item+"], ")
	}
	first := s.lineAt(root)
	indent, last := indentOf(s.line(first)), first
	for n := first; n <= len(s.starts) && !strings.HasPrefix(s.line(n), "...") && !strings.HasPrefix(s.line(n), "---"); n++ {
		if strings.TrimSpace(s.line(n)) != "" {
			last = n
		}
	}
	return s.insertAfter(last, "", indent+key+":", indent+"  - "+item)
}
