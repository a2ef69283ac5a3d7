package hook

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
	"github.com/tailscale/hujson"

	"github.com/cain42/cain/internal/util/lazy"
	"github.com/cain42/cain/internal/util/realpath"
)

const (
	maxSettingsBytes = 4 << 20
	bom              = "\uFEFF"
	space            = " \t\r\n"
)

// A document is a settings file that can be edited without disturbing the rest of it.
type document struct {
	path                 string
	original             []byte
	root                 hujson.Value
	bom, newline, indent string
}

var firstIndent = lazy.Regexp(`(?m)^[ \t]+"`)

// openDocument treats a missing or empty file as an empty object.
func openDocument(path string) (*document, error) {
	real, err := realpath.Resolve(path)
	if err != nil {
		return nil, err
	}
	text, err := readSettings(real)
	if err != nil {
		return nil, err
	}
	d := &document{path: real, newline: "\n", indent: "  "}
	if rest, found := bytes.CutPrefix(text, []byte(bom)); found {
		d.bom, text = bom, rest
	}
	if bytes.Contains(text, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	if found := firstIndent().Find(text); found != nil {
		d.indent = string(found[:len(found)-1])
	}
	if len(bytes.Trim(text, space)) == 0 {
		text = []byte("{}" + d.newline)
	}
	d.original = bytes.Clone(text)
	if d.root, err = ParseSettings(text); errors.Is(err, ErrSettingsTooDeep) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if d.root.Value.Kind() != '{' || !standard(d.root).IsValid() {
		return nil, errors.New("it is not one JSON object in UTF-8, with each key once")
	}
	return d, nil
}

func readSettings(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSettingsBytes {
		return nil, errors.New("it is not a plain file of at most 4 MiB")
	}
	return os.ReadFile(path)
}

// standard returns a value as canonical JSON, or as close to that as it can.
func standard(v hujson.Value) jsontext.Value {
	v = v.Clone()
	v.Minimize()
	text := jsontext.Value(v.Pack())
	_ = text.Canonicalize() // callers check validity, or compare
	return text
}

// save replaces the file atomically and keeps its mode, if anything changed.
func (d *document) save() (changed bool, err error) {
	text := d.root.Pack()
	if bytes.Equal(text, d.original) {
		return false, nil
	}
	dir := filepath.Dir(d.path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return false, err
	}
	return true, renameio.WriteFile(d.path, append([]byte(d.bom), text...), 0o644, renameio.WithTempDir(dir))
}

func (d *document) line(depth int) string { return d.newline + strings.Repeat(d.indent, depth) }

// value lays x out as the rest of the file is, for use at a depth of nesting.
func (d *document) value(x any, depth int) (hujson.Value, error) {
	text, err := json.Marshal(x, jsontext.WithIndent(d.indent))
	if err != nil {
		return hujson.Value{}, err
	}
	return hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(d.line(depth))))
}

// member returns nil unless v is an object with that key.
func member(v *hujson.Value, key string) *hujson.Value {
	if v == nil || v.Value.Kind() != '{' {
		return nil
	}
	return v.Find("/" + key)
}

// ensure returns an object's member, after adding it as empty if it is absent.
func (d *document) ensure(v *hujson.Value, key string, empty hujson.ValueTrimmed, depth int) (*hujson.Value, error) {
	if member(v, key) == nil {
		o := v.Value.(*hujson.Object)
		members(o).add(d, depth, hujson.ObjectMember{
			Name: hujson.Value{Value: hujson.String(key)}, Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: empty}})
	}
	found := member(v, key)
	if found.Value.Kind() != empty.Kind() {
		return nil, fmt.Errorf("its %q does not start with %c", key, empty.Kind())
	}
	return found, nil
}

// A sequence is the members of an object or the elements of an array, with the
// space and comments around each and before the closing bracket. A last item
// whose after is not nil has a trailing comma.
type sequence[T any] struct {
	items   *[]T
	closing *hujson.Extra
	around  func(*T) (before, after *hujson.Extra)
}

func members(o *hujson.Object) sequence[hujson.ObjectMember] {
	return sequence[hujson.ObjectMember]{&o.Members, &o.AfterExtra, func(m *hujson.ObjectMember) (_, _ *hujson.Extra) {
		return &m.Name.BeforeExtra, &m.Value.AfterExtra
	}}
}

func elements(a *hujson.Array) sequence[hujson.Value] {
	return sequence[hujson.Value]{&a.Elements, &a.AfterExtra, func(v *hujson.Value) (_, _ *hujson.Extra) {
		return &v.BeforeExtra, &v.AfterExtra
	}}
}

// add appends an item, after any comment that ends the sequence.
func (s sequence[T]) add(d *document, depth int, item T) {
	comments := bytes.TrimRight(*s.closing, space)
	before, after := s.around(&item)
	*before = slices.Concat(comments, []byte(d.line(depth)))
	if n := len(*s.items); n == 0 {
		*s.closing = hujson.Extra(d.line(depth - 1))
	} else {
		*s.closing = (*s.closing)[len(comments):]
		if _, comma := s.around(&(*s.items)[n-1]); *comma != nil {
			*after = hujson.Extra{}
		}
	}
	*s.items = append(*s.items, item)
}

// removeIf reports whether it removed the sequence's last remaining item, and
// left no comment.
func (s sequence[T]) removeIf(unwanted func(*T) bool) (emptied bool) {
	for i := len(*s.items) - 1; i >= 0; i-- {
		if unwanted(&(*s.items)[i]) {
			s.remove(i)
			emptied = len(*s.items) == 0 && len(bytes.Trim(*s.closing, space)) == 0
		}
	}
	if emptied {
		*s.closing = nil
	}
	return emptied
}

// remove keeps the comments around the item, which may be about its neighbours.
func (s sequence[T]) remove(i int) {
	items := *s.items
	before, after := s.around(&items[i])
	next := s.closing
	if i+1 < len(items) {
		next, _ = s.around(&items[i+1])
	}
	keepComments(*after, next)
	keepComments(*before, next)
	if i > 0 && i+1 == len(items) { // the new last item takes over the trailing comma, or its lack
		if _, previous := s.around(&items[i-1]); *after == nil {
			keepComments(*previous, next)
			*previous = nil
		} else if *previous == nil {
			*previous = hujson.Extra{}
		}
	}
	*s.items = slices.Delete(items, i, i+1)
}

func keepComments(from hujson.Extra, next *hujson.Extra) {
	comments := bytes.TrimRight(from, space)
	if len(comments) > 0 && !bytes.HasPrefix(bytes.TrimLeft(*next, " \t\r"), []byte("\n")) {
		comments = from // a line comment needs its line's end
	}
	*next = slices.Concat(comments, *next)
}
