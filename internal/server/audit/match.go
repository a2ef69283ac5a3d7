package audit

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/report"
)

// An entry is an api.JournalEntry whose record is still the journal's bytes.
type entry struct {
	index  int64
	record []byte
}

func (e entry) appendTo(text []byte) []byte {
	text = strconv.AppendInt(append(text, `{"index":`...), e.index, 10)
	return append(append(append(text, `,"record":`...), e.record...), '}')
}

// belongsTo reports whether a root agent or one of its delegates signed the
// record, or somebody did on behalf of its action.
func belongsTo(s *report.Summary, agent string) bool {
	root, _, _ := strings.Cut(s.Actor, "/")
	return s.Agent == agent || root == agent
}

func concernsMission(s *report.Summary, id string) bool {
	return s.Mission == id || slices.ContainsFunc(s.Events, func(e report.Event) bool { return e.Mission == id })
}

func concernsAction(s *report.Summary, index int64) bool {
	return index != 0 && (s.Action == index || slices.ContainsFunc(s.Events, func(e report.Event) bool { return e.Action == index }))
}

// A matcher selects what a reader may see and asked for. It ignores times, which
// bound the range that is scanned.
type matcher struct {
	reader reader
	filter api.JournalFilter
	// needles must all be in a record's bytes. They only save decoding: an agent
	// can put any of them in its command, so they never make a match.
	needles [][]byte
}

func newMatcher(r reader, f api.JournalFilter) *matcher {
	m := &matcher{reader: r, filter: f}
	// CJ1 has one spelling for each of these, and none needs an escape.
	for _, n := range []struct{ before, value, after string }{
		{`:"`, f.Authorization, `"`},
		{`"verdict":"`, string(f.Verdict), `"`},
		{`"kind":"`, string(f.Kind), `"`},
		{`"mission_id":"`, cmp.Or(f.Mission, r.Mission), `"`},
		{`:"`, cmp.Or(f.Agent, r.Agent), ``},
		{`"tenant":"`, r.tenant, `"`},
	} {
		if n.value != "" {
			m.needles = append(m.needles, []byte(n.before+n.value+n.after))
		}
	}
	return m
}

func (m *matcher) matches(record []byte) (bool, error) {
	for _, needle := range m.needles {
		if !bytes.Contains(record, needle) {
			return false, nil
		}
	}
	s, err := report.Summarize(record)
	return err == nil && m.reader.sees(&s) && m.wanted(&s), err
}

func (r *reader) sees(s *report.Summary) bool {
	return s.Tenant == r.tenant &&
		(r.Agent == "" || belongsTo(s, r.Agent)) &&
		(r.Actor == "" || s.Actor == r.Actor) &&
		(r.Mission == "" || s.Mission == r.Mission)
}

func (m *matcher) wanted(s *report.Summary) bool {
	want := &m.filter
	return (want.Kind == "" || s.Kind == want.Kind) &&
		(want.Verdict == "" || s.Verdict == want.Verdict) &&
		(want.Agent == "" || belongsTo(s, want.Agent)) &&
		(want.Mission == "" || concernsMission(s, want.Mission)) &&
		(want.Authorization == "" || concernsAction(s, report.ActionIndex(want.Authorization)))
}
