package audit

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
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

// fields are those of an api.Record that select it.
type fields struct {
	Kind            api.Kind    `json:"kind"`
	At              int64       `json:"at"`
	Tenant          string      `json:"tenant"`
	Actor           string      `json:"actor"`
	Agent           string      `json:"agent"`
	MissionID       string      `json:"mission_id"`
	AuthorizationID string      `json:"authorization_id"`
	Verdict         api.Verdict `json:"verdict"`
	Events          []api.Event `json:"events"`
}

// decodeFields skips the check for duplicate names, of which CJ1 has none.
func decodeFields(record []byte) (f fields, err error) {
	err = json.Unmarshal(record, &f, jsontext.AllowDuplicateNames(true))
	return f, err
}

// belongsTo reports whether a root agent or one of its delegates signed the
// record, or somebody did on behalf of its action.
func (f *fields) belongsTo(agent string) bool {
	root, _, _ := strings.Cut(f.Actor, "/")
	return f.Agent == agent || root == agent
}

func (f *fields) concernsMission(id string) bool {
	return f.MissionID == id || slices.ContainsFunc(f.Events, func(e api.Event) bool { return e.MissionID == id })
}

// concernsAuthorization ignores delegations, which an agent may name "a17".
func (f *fields) concernsAuthorization(id string) bool {
	return f.AuthorizationID == id ||
		slices.ContainsFunc(f.Events, func(e api.Event) bool { return e.ID == id && e.Type != api.EventDelegationEnded })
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
	f, err := decodeFields(record)
	return err == nil && m.visible(&f) && m.wanted(&f), err
}

func (m *matcher) visible(f *fields) bool {
	r := &m.reader
	return f.Tenant == r.tenant &&
		(r.Agent == "" || f.belongsTo(r.Agent)) &&
		(r.Actor == "" || f.Actor == r.Actor) &&
		(r.Mission == "" || f.MissionID == r.Mission)
}

func (m *matcher) wanted(f *fields) bool {
	want := &m.filter
	return (want.Kind == "" || f.Kind == want.Kind) &&
		(want.Verdict == "" || f.Verdict == want.Verdict) &&
		(want.Agent == "" || f.belongsTo(want.Agent)) &&
		(want.Mission == "" || f.concernsMission(want.Mission)) &&
		(want.Authorization == "" || f.concernsAuthorization(want.Authorization))
}
