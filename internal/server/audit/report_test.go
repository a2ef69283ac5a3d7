package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/report"
	"github.com/cain42/cain/internal/server/index"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const testSegment = 16

func serveIndexed(w *fsmtest.World, j *journal.Journal, dir string) *Service {
	s := serve(w, j)
	s.config.Index = index.New(dir, j, testSegment)
	return s
}

// served returns all pages of a report, which are short.
func served(t *testing.T, s *Service, name string, q api.ReportQuery) (whole api.Report) {
	t.Helper()
	r, refusal := s.authenticate(t.Context(), tokenOf(name))
	for refusal == nil {
		var page api.Report
		page, refusal = s.report(t.Context(), r, q, 7)
		whole.Actions, whole.Groups = append(whole.Actions, page.Actions...), page.Groups
		if q.After, q.Size = page.Next, page.Size; page.Next == 0 && refusal == nil {
			return whole
		}
	}
	t.Fatal(refusal.Message)
	return whole
}

// fromRecords makes a report as from an export: from every record that is not archived, without an index.
func fromRecords(w *fsmtest.World, q api.ReportQuery) api.Report {
	return fromRecordsAt(w, q, w.State.Archived().Before)
}

func fromRecordsAt(w *fsmtest.World, q api.ReportQuery, first int64) api.Report {
	b, err := report.NewBuilder(w.Tenant, q)
	w.Must(err)
	for i, record := range w.Journal[first:] {
		s, err := report.Summarize(record)
		w.Must(err)
		s.Index = first + int64(i)
		b.Add(&s)
	}
	r, err := b.Finish()
	w.Must(err)
	return r
}

func listed(t *testing.T, s *Service, name string, f api.JournalFilter) (indexes []int64) {
	t.Helper()
	for {
		var page api.Page[struct{ Index int64 }]
		if reply := s.Page(t.Context(), tokenOf(name), f); !reply.OK || json.Unmarshal(reply.Result, &page) != nil {
			t.Fatal(reply.Message)
		}
		for _, e := range page.Items {
			indexes = append(indexes, e.Index)
		}
		if _, err := fmt.Sscan(page.Next, &f.After); err != nil {
			return indexes
		}
	}
}

func wantEqual(t *testing.T, what, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%+v (-want +got):\n%s", what, diff)
	}
}

func wantLedgers(t *testing.T, w *fsmtest.World) {
	t.Helper()
	for _, g := range fromRecordsAt(w, api.ReportQuery{By: []string{"mission"}}, 0).Groups {
		answer := w.Read("auditor", api.Query{Route: api.RouteMission, Mission: g.Keys[0]})
		if answer.Code != api.CodeOK { // only a tombstone is left
			continue
		}
		var used, held map[string]int64
		for into, amounts := range map[*map[string]int64]api.ReportAmounts{&used: g.Used, &held: g.Held} {
			text, _ := json.Marshal(amounts)
			w.Must(json.Unmarshal(text, into))
		}
		for d := range contract.MaxConcurrency {
			ledger, name := fsmtest.Result[api.MissionView](answer).Budget[d.String()], d.CostName()
			// A total that has once saturated stays there.
			if ledger.Used != contract.Unlimited && (ledger.Used != used[name] || ledger.Held != held[name]) {
				t.Errorf("%s of %s: the ledger has %+v, and the report %d used and %d held", name, g.Keys[0], ledger, used[name], held[name])
			}
		}
	}
}

func TestIndexAgreesWithTheRecordsAndTheLedgers(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		w := fsmtest.NewUnder(t, 1+int64(seed%2))
		tenants := w.RunWide(seed*4, 400, fsmtest.Wide{Upgrade: seed%2 == 0, Restore: seed%3 == 0})
		j := openJournal(t, w.Journal)
		s, scanning := serveIndexed(w, j, t.TempDir()), serve(w, j)
		early, late := w.Records[len(w.Records)/3].At, w.Records[len(w.Records)*2/3].At+1
		for _, w.Tenant = range tenants[:min(len(tenants), 2)] {
			if _, refusal := s.authenticate(t.Context(), tokenOf("auditor")); refusal != nil {
				continue
			}
			wantLedgers(t, w)
			for _, q := range []api.ReportQuery{{}, {Since: early, Until: late}, {Status: report.Denied, Since: late}, {MinCostMicros: 1, Agent: "agent"},
				{Approver: "alice", Since: early}, {By: report.Keys(), Zone: "Asia/Kolkata"}, {Totals: true, Until: late}} {
				wantEqual(t, q, fromRecords(w, q), served(t, s, "auditor", q))
			}
			filters := []api.JournalFilter{{Agent: "agent", Newest: true}, {Kind: api.KindExpiry}, {Verdict: api.Deny, Since: early, Until: late, Limit: 5}}
			if rows := fromRecords(w, api.ReportQuery{}).Actions; len(rows) > 0 {
				filters = append(filters, api.JournalFilter{Mission: rows[0].MissionID, Newest: true, Limit: 9}, api.JournalFilter{Authorization: fmt.Sprint("a", rows[0].Index)})
			}
			for _, f := range filters {
				wantEqual(t, f, listed(t, scanning, "auditor", f), listed(t, s, "auditor", f))
			}
		}
	}
}

func refund(order string, dollars int64) api.Action {
	return api.Action{Class: "refund", Resource: "order:" + order, Cost: contract.Cost{"cost_micros": dollars * 1e6}}
}

func TestEveryWayThatAnActionEnds(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	w.Install(w.Mission("m", fsmtest.CallsModels)).OK()
	w.Install(w.Mission("cancelled")).OK()
	w.Admit("agent", "m", refund("expired", 1)).OK()
	w.Invoke("agent", "m", refund("unknown", 2)).OK()
	lost := w.Invoke("agent", "m", refund("reconciled", 3)).ID()
	w.CallModel("agent", "m", "openai/a", 4e6).OK()
	w.SettleCall("m", w.CallModel("agent", "m", "openai/b", 50e6).ID(), api.Succeeded, 5e6).OK()
	for range 2 {
		w.Wait(24 * 3_600_000)
	}
	w.Do("alice", api.OpReconcile, api.ReconcileArgs{MissionID: "m", AuthorizationID: lost, Status: api.Failed, Cost: contract.Cost{"cost_micros": 1e6}}).OK()
	w.Admit("agent", "cancelled", refund("void", 6)).OK()
	w.Cancel("alice", "cancelled").OK()
	w.Admit("agent", "m", refund("held", 7)).OK()
	w.Charge("agent", "m", w.Invoke("agent", "m", refund("charged", 8)).ID(), 900).OK()

	s := serveIndexed(w, openJournal(t, w.Journal), t.TempDir())
	var got []string
	for _, a := range served(t, s, "auditor", api.ReportQuery{}).Actions {
		got = append(got, fmt.Sprint(a.Status, " ", a.Used.CostMicros/1e6, a.Held.CostMicros/1e6, a.Used.BytesEgress))
	}
	wantEqual(t, "status, used, held and egress", []string{"EXPIRED 0 0 0", "UNKNOWN 2 0 0", "FAILED 1 0 0", "WRITTEN_OFF 4 0 0",
		"SUCCEEDED 5 0 0", "VOID 0 0 0", "ADMITTED 0 7 0", "DISPATCHED 8 0 900"}, got)
	wantLedgers(t, w)
}

func TestApproversAreThoseOfTheConsumedRequest(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	w.Install(w.Mission("m", func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{When: "class:refund", AnyOf: contract.GroupOf("alice", "bob")}}
	})).OK()
	var starts []int64
	for _, name := range []string{"alice", "bob"} { // the same request, twice
		id := fsmtest.Result[api.AdmitResult](w.Invoke("agent", "m", refund("1", 150))).RequestID
		w.Do(name, api.OpActionApprove, api.RequestArgs{MissionID: "m", RequestID: id}).OK()
		for range testSegment {
			w.Admit("agent2", "m", fsmtest.Spend(1))
		}
		w.Wait(1000)
		starts = append(starts, w.Now)
		w.Invoke("agent", "m", refund("1", 150)).OK()
	}
	s := serveIndexed(w, openJournal(t, w.Journal), t.TempDir())
	for since, want := range map[int64][]string{0: {"alice", "bob"}, starts[0]: {"alice", "bob"}, starts[1]: {"bob"}} {
		var got []string
		for _, a := range served(t, s, "auditor", api.ReportQuery{Class: "refund", MinCostMicros: 100e6, Since: since}).Actions {
			got = append(got, strings.Join(a.Approvers, "+"))
		}
		wantEqual(t, since, want, got)
	}
}

func TestReportShowsOnlyWhatTheJournalWould(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	for _, tenant := range []string{w.Tenant, "other"} {
		if tenant != w.Tenant {
			w.AddTenant(tenant)
		}
		w.Install(w.Mission("m")).OK()
		w.Delegate("agent", "m", "child").OK()
		for _, name := range []string{"agent", "agent2", "child"} {
			w.Admit(name, "m", fsmtest.Spend(1)).OK()
		}
	}
	s := serveIndexed(w, openJournal(t, w.Journal), t.TempDir())
	for name, count := range map[string]int{"child": 1, "agent": 2, "agent2": 1, "auditor": 3} {
		var got []int64
		for _, a := range served(t, s, name, api.ReportQuery{}).Actions {
			got = append(got, a.Index)
		}
		if want := listed(t, s, name, api.JournalFilter{Verdict: api.Allow}); len(got) != count || !slices.Equal(got, want) {
			t.Errorf("%s has a report on %v, and lists %v", name, got, want)
		}
	}
}

func busyWorld(t *testing.T, dollars int64) *fsmtest.World {
	w := fsmtest.New(t)
	w.Install(w.Mission("m")).OK()
	for i := range 2 * testSegment {
		w.Wait(60_000)
		w.Report("agent", "m", w.Invoke("agent", "m", refund(fmt.Sprint(i), dollars)).ID(), api.Succeeded).OK()
	}
	return w
}

func TestDamagedOrForeignIndexIsRebuilt(t *testing.T) {
	t.Parallel()
	w, other, dir, otherDir := busyWorld(t, 1), busyWorld(t, 2), t.TempDir(), t.TempDir()
	s := serveIndexed(w, openJournal(t, w.Journal), dir)
	for _, x := range []*index.Index{s.config.Index, index.New(otherDir, openJournal(t, other.Journal), testSegment)} {
		_, err := x.Update(t.Context(), 0)
		w.Must(err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		w.Must(err)
		return data
	}
	path, intact := files[2], read(files[2])
	flipped := slices.Clone(intact)
	flipped[len(flipped)-9] ^= 1
	for how, data := range map[string][]byte{"empty": {}, "cut": intact[:len(intact)/2], "flipped": flipped,
		"misplaced": read(files[3]), "of another history": read(filepath.Join(otherDir, filepath.Base(path)))} {
		w.Must(os.WriteFile(path, data, 0o600))
		wantEqual(t, how, fromRecords(w, api.ReportQuery{}), served(t, s, "auditor", api.ReportQuery{}))
		wantEqual(t, how, intact, read(path))
	}
	s.config.Index = index.New(filepath.Join(path, "unwritable"), s.config.Journal, testSegment)
	wantEqual(t, "unwritable", fromRecords(w, api.ReportQuery{}), served(t, s, "auditor", api.ReportQuery{}))
}

func TestFilteredPageReadsOnlyItsRecords(t *testing.T) {
	t.Parallel()
	w, dir := busyWorld(t, 1), t.TempDir()
	for len(w.Journal)%testSegment != 0 {
		w.Admit("agent", "m", fsmtest.Spend(1))
	}
	j, err := journal.Open(dir)
	w.Must(err)
	defer j.Close()
	_, err = j.Append(0, w.Journal)
	w.Must(err)
	s := serveIndexed(w, j, t.TempDir())
	_, err = s.config.Index.Update(t.Context(), 0)
	w.Must(err)
	w.Must(os.Truncate(filepath.Join(dir, "records"), 0))
	for _, f := range []api.JournalFilter{{Agent: "agent2"}, {Mission: "other"}, {Verdict: api.Deny}, {Kind: api.KindFact}} {
		wantEqual(t, f, []int64(nil), listed(t, s, "auditor", f))
	}
}

func TestReportWaitsForAHoleThatItNeeds(t *testing.T) {
	t.Parallel()
	w := busyWorld(t, 1)
	const snapshot = 2*testSegment + 3
	frontier, err := openJournal(t, w.Journal).Frontier(snapshot)
	w.Must(err)
	j := openJournal(t, nil)
	w.Must(j.Restore(snapshot, frontier))
	_, err = j.Append(snapshot, w.Journal[snapshot:])
	w.Must(err)
	s := serveIndexed(w, j, t.TempDir())
	if next, err := s.config.Index.Update(t.Context(), 0); next != 0 || err != nil || s.config.Index.Stored(3*testSegment) == nil {
		t.Errorf("the update goes on at %d: %v", next, err)
	}
	if reply := s.Report(t.Context(), tokenOf("auditor"), api.ReportQuery{}); reply.Code != api.CodeUnavailable {
		t.Errorf("a report over the hole: %s", reply.Code)
	}
	if got := listed(t, s, "auditor", api.JournalFilter{After: snapshot - 1}); len(got) != len(w.Journal)-snapshot {
		t.Errorf("above the hole: %v", got)
	}
}

func TestArchivedRecordsAreLeftOutAndNamed(t *testing.T) {
	t.Parallel()
	w, dir := busyWorld(t, 1), t.TempDir()
	const before = 3*testSegment + 1
	w.Wait(3_600_000)
	w.Tenant = ""
	w.Do("admin", api.OpJournalArchive, api.ArchiveArgs{Before: before}).OK()
	w.Tenant = w.Records[before].Tenant
	s := serveIndexed(w, openJournal(t, w.Journal), dir)
	_, err := s.config.Index.Update(t.Context(), 0)
	w.Must(err)
	w.Must(s.config.Index.Drop(before))
	if s.config.Index.Stored(before-testSegment) != nil || s.config.Index.Stored(before) == nil {
		t.Error("the wrong segments were dropped")
	}
	wantEqual(t, "rows", fromRecords(w, api.ReportQuery{}), served(t, s, "auditor", api.ReportQuery{}))
	at := w.Records[before].At
	for since, want := range map[int64]int64{0: at, at: at, at + 1: 0} {
		var r api.Report
		w.Must(json.Unmarshal(s.Report(t.Context(), tokenOf("auditor"), api.ReportQuery{Since: since}).Result, &r))
		wantEqual(t, since, want, r.CompleteFrom)
	}

	s.config.Now, s.config.Applied, s.config.WhileLeaderKnown = func() int64 { return 0 }, func() <-chan struct{} { return nil }, context.WithCancel
	token := w.Sign("auditor", contract.DomainReadToken, api.ReadToken{ExpiresAt: 1})
	if reply := s.Follow(t.Context(), token, api.JournalFilter{After: before - 2}, nil); reply.Code != api.CodeRecordArchived {
		t.Errorf("a stream from an archived position: %s", reply.Code)
	}
}

func TestIndexIsSmallAndQuotesNoInput(t *testing.T) {
	t.Parallel()
	const actions = 40
	w, dir := fsmtest.New(t), t.TempDir()
	w.Install(w.Mission("m")).OK()
	for i := range actions {
		w.Wait(60_000)
		w.Report("agent", "m", w.Exec("agent", "m", fmt.Sprintf("grep private-%d private.txt", i)).ID(), api.Succeeded).OK()
	}
	_, err := index.New(dir, openJournal(t, w.Journal), int64(len(w.Journal))).Update(t.Context(), 0)
	w.Must(err)
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	data, err := os.ReadFile(files[0])
	w.Must(err)
	if len(data) > 100*actions || strings.Contains(string(data), "private") || strings.Contains(string(data), "grep") {
		t.Errorf("%d bytes for %d actions: %q", len(data), actions, data)
	}
}

func TestSegmentsFromMemoryAreThoseOfTheJournal(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		w := fsmtest.NewUnder(t, 1+int64(seed))
		w.RunWide(seed*4, 300, fsmtest.Wide{Upgrade: seed == 0})
		j, read, told := openJournal(t, w.Journal), t.TempDir(), t.TempDir()
		_, err := index.New(read, j, testSegment).Update(t.Context(), 0)
		w.Must(err)
		x := index.New(told, j, testSegment)
		for first := 3; first+5 <= len(w.Records); first += 5 {
			if first%35 != 8 { // else the node has skipped them, as by a snapshot
				x.Appended(int64(first), w.Records[first:first+5])
			}
			if end := first + 5; end >= testSegment {
				_, err := x.Build(int64(end - testSegment))
				w.Must(err)
			}
		}
		files, _ := os.ReadDir(told)
		if len(files) < 10 {
			t.Fatalf("only %d segments", len(files))
		}
		for _, file := range files {
			want, err := os.ReadFile(filepath.Join(read, file.Name()))
			got, gotErr := os.ReadFile(filepath.Join(told, file.Name()))
			w.Must(errors.Join(err, gotErr))
			wantEqual(t, file.Name(), want, got)
		}
	}
}
