package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/linearizability"
)

func failed(audit func(*violations)) (checks []check) {
	f := &violations{}
	audit(f)
	for _, found := range f.all() {
		checks = append(checks, found.check)
	}
	return checks
}

func wantChecks(t *testing.T, name string, audit func(*violations), want ...check) {
	t.Helper()
	if got := failed(audit); !slices.Equal(got, want) {
		t.Errorf("%s: %v failed, want %v", name, got, want)
	}
}

func journalOf(records ...api.Record) (entries []entry) {
	for i, r := range records {
		r.MissionID = "m"
		entries = append(entries, entry{*receiptOf(int64(i), must(json.Marshal(r))), r})
	}
	return entries
}

func version(seq int64, prev, digest string, limit int64, approval *contract.Signed) api.Record {
	var mission contract.Mission
	mission.Budget[contract.MaxCostMicros] = limit
	args := api.InstallArgs{Approval: approval, Mission: contract.Signed{Body: must(json.Marshal(mission))},
		Succession: contract.Signed{Body: must(json.Marshal(contract.Succession{Seq: seq, PrevDigest: prev, NewDigest: digest}))}}
	return api.Record{Kind: api.KindVersion, Command: &contract.Signed{Body: must(json.Marshal(map[string]any{"args": args}))}}
}

func TestEachViolatedGuaranteeIsReported(t *testing.T) {
	allow := func(id string, cost int64) api.Record {
		return api.Record{Kind: api.KindDecision, Verdict: api.Allow, AuthorizationID: id, Charge: map[string]int64{contract.MaxCostMicros.String(): cost}}
	}
	approval := &contract.Signed{}
	voided := api.Record{Kind: api.KindExpiry, Events: []api.Event{{Type: api.EventAdmissionExpired, MissionID: "m", ID: "a1"}}}
	dispatch, cancel := api.Record{Kind: api.KindIntent}, api.Record{Kind: api.KindCancellation}
	for name, c := range map[string]struct {
		records []api.Record
		want    []check
	}{
		"valid":     {[]api.Record{allow("a1", 6), voided, allow("a2", 10), dispatch, version(2, "a", "b", 11, approval), cancel}, nil},
		"overspend": {[]api.Record{allow("a1", 6), allow("a2", 5)}, []check{checkOverspend}},
		"late":      {[]api.Record{allow("a1", 6), cancel, dispatch}, []check{checkCancel}},
		"wider":     {[]api.Record{version(2, "a", "b", 11, nil)}, []check{checkWidening}},
		"rollback":  {[]api.Record{version(2, "a", "b", 9, nil), version(3, "b", "a", 10, approval)}, []check{checkWidening}},
		"fork":      {[]api.Record{version(2, "a", "b", 9, nil), version(2, "a", "c", 8, nil)}, []check{checkWidening}},
	} {
		entries := journalOf(slices.Insert(c.records, 0, version(1, "", "a", 10, approval))...)
		wantChecks(t, name, func(f *violations) { auditGuarantees(f, entries) }, c.want...)
	}
}

func TestChargesMustFitTheLimitOfTheirHour(t *testing.T) {
	charge := func(hour, total int64) api.Record {
		return api.Record{Kind: api.KindCharge, Code: api.CodeOK, At: hour * 3_600_000, Charge: map[string]int64{bytesEgress.String(): total}}
	}
	wantChecks(t, "two hours", func(f *violations) {
		auditEgress(f, journalOf(charge(1, 5), charge(1, egressLimit), charge(2, 2*egressLimit)))
	})
	wantChecks(t, "one hour", func(f *violations) { auditEgress(f, journalOf(charge(1, 5), charge(1, egressLimit+1))) }, checkOverspend)
}

func TestReceiptsMustBeInTheJournalOnce(t *testing.T) {
	command := &contract.Signed{Sig: "s"}
	decision, intent := api.Record{Kind: api.KindDecision, Verdict: api.Allow, Command: command}, api.Record{Kind: api.KindIntent, Command: command}
	once, twice := journalOf(decision, intent), journalOf(decision, intent, decision, intent)
	audit := func(entries []entry, s sent) func(*violations) {
		s.signature = command.Sig
		return func(f *violations) { auditReceipts(f, entries, []sent{s}) }
	}
	acknowledged := sent{code: linearizability.OK, receipt: &once[1].receipt}
	wantChecks(t, "valid", audit(once, acknowledged))
	wantChecks(t, "unknown", audit(once, sent{code: linearizability.Unknown}))
	wantChecks(t, "twice", audit(twice, acknowledged), checkReceipts)
	wantChecks(t, "lost", audit(nil, acknowledged), checkReceipts)
	wantChecks(t, "changed", audit(once, sent{receipt: receiptOf(1, []byte("{}"))}), checkReceipts)
	wantChecks(t, "said not to be applied", audit(once, sent{code: linearizability.Unavailable}), checkReceipts)
}

func TestAnEmptyHistoryAndAPanicFailARun(t *testing.T) {
	if gap := new(workload).coverageGap(0); gap == "" {
		t.Error("a run in which nothing happened could end")
	}
	path := filepath.Join(t.TempDir(), "n1.log")
	if err := os.WriteFile(path, []byte("started\nhttp: panic serving 127.0.0.1:1: oops\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantChecks(t, "panic", func(f *violations) { _ = auditLog(f, path, false) }, checkPanic)
}

func TestAForkFailsARunUnlessTheHarnessCausedIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "n1.log")
	if err := os.WriteFile(path, []byte("started\nthe cluster has certified two histories; see\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantChecks(t, "no cause", func(f *violations) { _ = auditLog(f, path, false) }, checkFork)
	wantChecks(t, "caused", func(f *violations) { _ = auditLog(f, path, true) })
}
