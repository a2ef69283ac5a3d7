// Package yamlfile reads the YAML files that people write, strictly and within
// limits. Scalars stay text until the caller says what it expects, so YAML's
// guesses ("no" as false, "010" as eight, numbers as floats) never apply.
// Problems are collected with their lines, so that all are reported at once.
//
//	doc, err := yamlfile.Read("limits.yaml")
//	fields := doc.Root.Fields("tokens", "window")
//	tokens := yamlfile.Value(fields["tokens"], yamlfile.ParseCount, 0)
//	err = doc.Err()
package yamlfile

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file. MaxBytes and MaxValues also apply with aliases expanded.
const (
	MaxBytes  = 256 << 10
	MaxValues = 20_000
	MaxDepth  = 16

	maxKeyBytes = 256
	maxShown    = 100
)

// A Problem is an error or a warning. Line is 0 if it concerns the whole file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	if p.Line == 0 {
		return fmt.Sprintf("%s: %s", p.File, p.Message)
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems is the error for an invalid file: a line of text for each.
type Problems []Problem

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps[:min(len(ps), maxShown)] {
		lines = append(lines, p.String())
	}
	if len(ps) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(ps)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// A Document is a parsed file, with the problems found in it so far.
type Document struct {
	Root *Node

	name             string
	errors, warnings Problems
}

// Read parses the file at path. See Parse.
func Read(path string) (*Document, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// ReadAnyEncoding is Read for a file whose comments need not be UTF-8. Bytes
// that are not become U+FFFD, which the caller should refuse in a value.
func ReadAnyEncoding(path string) (*Document, error) {
	data, err := readLimited(path)
	if err != nil {
		return nil, err
	}
	text, err := decode(path, data)
	if err != nil {
		return nil, err
	}
	return Parse(path, strings.ToValidUTF8(text, "\uFFFD"))
}

// ReadText returns a file as UTF-8 with "\n" line ends and no byte order mark.
func ReadText(path string) (string, error) {
	data, err := readLimited(path)
	if err != nil {
		return "", err
	}
	return Text(path, data)
}

// Text is ReadText for the bytes of a file.
func Text(path string, data []byte) (string, error) {
	text, err := decode(path, data)
	if err != nil {
		return "", err
	}
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", Problems{{path, i + 1, "this line is not UTF-8 text; save the file with the UTF-8 encoding"}}
		}
	}
	return text, nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

func decode(path string, data []byte) (_ string, err error) {
	if len(data) > MaxBytes {
		return "", Problems{{path, 0, fmt.Sprintf("the file is larger than the limit of %d KiB", MaxBytes>>10)}}
	}
	if data, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), data); err != nil {
		return "", Problems{{path, 0, "the file is not text: " + err.Error()}}
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

// Errorf records a problem that makes the file invalid.
func (d *Document) Errorf(line int, format string, args ...any) {
	d.errors = append(d.errors, d.problem(line, format, args))
}

// Warnf records something that is valid but probably not what was meant.
func (d *Document) Warnf(line int, format string, args ...any) {
	d.warnings = append(d.warnings, d.problem(line, format, args))
}

// problem escapes what a terminal would act on, since messages quote the file.
func (d *Document) problem(line int, format string, args []any) Problem {
	var message strings.Builder
	for _, r := range fmt.Sprintf(format, args...) {
		if unicode.IsPrint(r) {
			message.WriteRune(r)
		} else {
			message.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return Problem{d.name, line, message.String()}
}

// Err returns the errors as Problems, in the order of their lines, or nil.
func (d *Document) Err() error {
	if len(d.errors) == 0 {
		return nil
	}
	return inOrder(d.errors)
}

// Warnings returns the warnings in the order of their lines.
func (d *Document) Warnings() Problems { return inOrder(d.warnings) }

// inOrder also drops repeats, which a value that is aliased twice produces.
func inOrder(ps Problems) Problems {
	sorted := append(Problems{}, ps...)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(sorted)
}
