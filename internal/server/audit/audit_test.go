package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func openJournal(t *testing.T, records [][]byte) *journal.Journal {
	t.Helper()
	j, err := journal.Open(t.TempDir())
	if err == nil {
		t.Cleanup(func() { j.Close() })
		_, err = j.Append(0, records)
	}
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func serve(w *fsmtest.World, j *journal.Journal) *Service {
	return New(Config{
		Journal:    j,
		OpenToken:  func(contract.Signed) (string, *api.Reply) { return w.Tenant, nil },
		Sync:       func(context.Context) error { return nil },
		View:       func(read func(*fsm.State)) error { read(w.State); return nil },
		ReadFailed: w.Must,
	})
}

func tokenOf(name string) contract.Signed { return contract.Signed{Key: fsmtest.Key(name)} }

func TestPageWithoutAMatchStopsAtItsBound(t *testing.T) {
	records := make([][]byte, 2*maxScanRecords)
	for i := range records {
		records[i] = fmt.Appendf(nil, `{"at":%d,"tenant":"other"}`, i)
	}
	s, whole := New(Config{Journal: openJournal(t, records)}), journal.Range{To: int64(len(records))}
	for newest, want := range map[bool]journal.Range{false: {From: maxScanRecords, To: whole.To}, true: {To: maxScanRecords}} {
		entries, rest, err := s.scan(newMatcher(reader{tenant: "dev"}, api.JournalFilter{Newest: newest}), whole, maxPageBytes)
		if len(entries) != 0 || rest != want || err != nil {
			t.Errorf("newest %v: %d entries, and %v is left: %v", newest, len(entries), rest, err)
		}
	}
}

func TestDelegateListsOnlyWhatItSigned(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m")).OK()
	w.Delegate("agent", "m", "child").OK()
	for _, name := range []string{"agent", "agent2", "child"} {
		w.Admit(name, "m", fsmtest.Spend(1)).OK()
	}
	s := serve(w, openJournal(t, w.Journal))
	for name, want := range map[string]string{"child": "[agent/child]", "agent": "[agent agent agent/child]", "agent2": "[agent2]"} {
		var page api.Page[api.JournalEntry]
		w.Must(json.Unmarshal(s.Page(t.Context(), tokenOf(name), api.JournalFilter{}).Result, &page))
		var actors []string
		for _, e := range page.Items {
			actors = append(actors, e.Record.Actor)
		}
		if fmt.Sprint(actors) != want {
			t.Errorf("%s lists records of %v, want %s", name, actors, want)
		}
	}
}

func TestAuthorizationFilterIgnoresADelegationOfTheSameName(t *testing.T) {
	m := newMatcher(reader{tenant: "dev"}, api.JournalFilter{Authorization: "a17"})
	for event, want := range map[api.EventType]bool{api.EventDelegationEnded: false, api.EventAdmissionVoid: true} {
		if got, err := m.matches(fmt.Appendf(nil, `{"events":[{"id":"a17","type":%q}],"tenant":"dev"}`, event)); got != want || err != nil {
			t.Errorf("%s: %v, %v", event, got, err)
		}
	}
}

func TestJournalWithAHoleSendsReadersElsewhere(t *testing.T) {
	w := fsmtest.New(t)
	w.Do("auditor", api.OpAuditMark, api.MarkArgs{}).OK()
	mark := int64(len(w.Journal) - 1)
	frontier, err := openJournal(t, w.Journal).Frontier(mark)
	w.Must(err)
	holed := openJournal(t, nil)
	w.Must(holed.Restore(mark, frontier))
	_, err = holed.Append(mark, w.Journal[mark:])
	w.Must(err)
	s, token := serve(w, holed), tokenOf("auditor")
	for name, reply := range map[string]api.Reply{
		"export": s.Export(t.Context(), token, backend.ExportRange{Mark: mark, Size: mark + 1}, nil),
		"page":   s.Page(t.Context(), token, api.JournalFilter{}),
		"record": s.Record(t.Context(), token, 2),
	} {
		if reply.Code != api.CodeUnavailable {
			t.Errorf("%s: %s", name, reply.Code)
		}
	}
}
