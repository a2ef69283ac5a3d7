// Package schema knows which rules version introduced each op, argument, contract
// field, selector kind and assessment field. The table is versions.txt.
//
// A name belongs to a subject: "op", "selector", a signed document such as
// "contract", or the arguments of an op, such as "args:admit". A field's name is
// its JSON path, with dots, and without array indexes.
package schema

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cain42/cain/internal/signing/cj1"
)

// The subjects, apart from the arguments of ops.
const (
	Ops          = "op"
	Selectors    = "selector"
	Assessment   = "assessment"
	Contract     = "contract"
	Plan         = "plan"
	Succession   = "succession"
	Approval     = "approval"
	PlanApproval = "plan-approval"
	Cancellation = "cancellation"
	Roster       = "roster"
)

// Args returns the subject of an op's arguments.
func Args(op string) string { return "args:" + op }

// Source is the table's text.
//
//go:embed versions.txt
var Source string

// Table returns the table. Only a test replaces it.
var Table = sync.OnceValue(func() Subjects { return Parse(Source) })

// Subjects are the names of each subject.
type Subjects map[string]*Names

// Names are one subject's names, each with its version.
type Names struct {
	Since   map[string]int64
	parents map[string]bool // the fields that have fields of their own
	newest  int64
}

// Parse reads a table. Each line is a version, subjects with commas between, and
// names. A line that starts with a space has more names for the line before.
func Parse(text string) Subjects {
	table := Subjects{}
	for line := range strings.Lines(strings.ReplaceAll(text, "\n ", " ")) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		version, err := strconv.ParseInt(words[0], 10, 64)
		if err != nil || len(words) < 3 {
			panic("schema: a line needs a version, a subject and a name: " + line)
		}
		for subject := range strings.SplitSeq(words[1], ",") {
			if table[subject] == nil {
				table[subject] = &Names{Since: map[string]int64{}, parents: map[string]bool{}}
			}
			table[subject].add(version, words[2:])
		}
	}
	return table
}

func (n *Names) add(version int64, names []string) {
	n.newest = max(n.newest, version)
	for _, name := range names {
		n.Since[name] = version
		if dot := strings.LastIndexByte(name, '.'); dot > 0 {
			n.parents[name[:dot]] = true
		}
	}
}

// Of returns a subject's names.
func Of(subject string) *Names { return Table()[subject] }

// Knows reports whether the name exists under a rules version.
func (n *Names) Knows(name string, rules int64) bool {
	since, listed := n.Since[name]
	return listed && since <= rules
}

// Unknown returns, sorted, the fields of a JSON text that do not exist under a
// rules version, whether or not a later one has them.
func (n *Names) Unknown(text []byte, rules int64) (paths []string) {
	n.filter(text, "", rules, func(path string) { paths = append(paths, path) })
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Newer returns a field of a JSON text that only a version after rules has, and
// that version. The version is 0 if there is none.
func (n *Names) Newer(text []byte, rules int64) (path string, since int64) {
	if n.newest <= rules {
		return "", 0
	}
	for _, unknown := range n.Unknown(text, rules) {
		if n.Since[unknown] > since {
			path, since = unknown, n.Since[unknown]
		}
	}
	return path, since
}

// Trim returns a JSON text without the fields that are newer than rules, and
// whether it had any.
func (n *Names) Trim(text []byte, rules int64) (_ []byte, trimmed bool) {
	if n.newest <= rules {
		return text, false
	}
	kept := n.filter(text, "", rules, func(string) { trimmed = true })
	return cj1.MustMarshal(kept), trimmed
}

// filter returns a value without its unknown fields, each of which it reports.
func (n *Names) filter(text json.RawMessage, prefix string, rules int64, unknown func(path string)) any {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case cj1.UnmarshalLoose(text, &object) == nil && object != nil:
		kept := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(object)) {
			switch path := prefix + name; {
			case !n.Knows(path, rules) || strings.Contains(name, "."):
				unknown(path)
			case n.parents[path]:
				kept[name] = n.filter(object[name], path+".", rules, unknown)
			default:
				kept[name] = object[name]
			}
		}
		return kept
	case prefix != "" && cj1.UnmarshalLoose(text, &list) == nil && list != nil:
		kept := make([]any, len(list))
		for i, member := range list {
			kept[i] = n.filter(member, prefix, rules, unknown)
		}
		return kept
	}
	return text
}
