package fsm_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func seeing(o *api.Observation) func(*api.OutcomeArgs) {
	return func(a *api.OutcomeArgs) { a.Observation = o }
}

func withScope(patterns ...string) func(*api.DelegationCreateArgs) {
	return func(a *api.DelegationCreateArgs) { a.Scope = patterns }
}

func TestManyChangedPathsAreMatchedExactly(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	w.Install(w.Mission("m", usualProhibitions, fsmtest.Prohibit(fsmtest.Numbered(1000, "write:file:/**/x%d/**")...))).OK()
	for resource, seen := range map[string]*api.Observation{"file:/app": usualChanges(), fsmtest.DeepResource(): fsmtest.ManyChanges()} {
		seen.Changed[700] = "x77/y"
		id := w.Invoke("agent", "m", api.Action{Class: "file.read", Resource: resource}).ID()
		result := fsmtest.Result[api.OutcomeResult](w.Report("agent", "m", id, api.Succeeded, seeing(seen)).OK())
		if result.TooComplex || !slices.Equal(result.Violations, []string{"write:file:/**/x77/**"}) {
			t.Errorf("under %.20s: got %d violations, too complex %v", resource, len(result.Violations), result.TooComplex)
		}
	}
}

func TestAnOutcomePastTheWorkLimitCountsAsAViolation(t *testing.T) {
	t.Parallel()
	for rules, want := range map[int64]int{1: 0, 2: 1024} {
		w := fsmtest.NewUnder(t, rules)
		w.Install(w.Mission("m", fsmtest.CostlyProhibitions)).OK()
		seen := &api.Observation{Changed: fsmtest.Numbered(3, "%d"+strings.Repeat("/a", 60))}
		result := fsmtest.Result[api.OutcomeResult](w.Report("agent", "m", w.Invoke("agent", "m", spend(1)).ID(), api.Succeeded, seeing(seen)).OK())
		if len(result.Violations) != want || result.TooComplex != (want > 0) {
			t.Errorf("rules %d: got %d violations, too complex %v", rules, len(result.Violations), result.TooComplex)
		}
		w.Cancel("alice", "m").OK()
	}
}

func TestACommandPastTheWorkLimitIsRefused(t *testing.T) {
	t.Parallel()
	// Each of these is compared with every one of wide before the last pattern covers it.
	narrow := fsmtest.DeepPatterns(200, 30)
	wide := func(m *mission) {
		m.ResourceScope = append(fsmtest.CostlyPatterns(1000, 30, "z"), "file:/app", "file:/a*/a/**")
	}
	var steps, trees []contract.Step
	for i, id := range fsmtest.Numbered(1024, "s%d") {
		trees = append(trees, contract.Step{ID: id, Class: "exec", MaxUses: 1, Resource: "file:/app" + strings.Repeat("/a", 30) + "/**"})
		steps = append(steps, contract.Step{ID: id, Class: "exec", MaxUses: 1, Resource: narrow[i%len(narrow)]})
	}
	asApprovals := func(m *mission) {
		for _, p := range m.ProhibitedOutcomes {
			m.RequiredApprovals = append(m.RequiredApprovals, contract.RequiredApproval{Approver: "bob", When: p.ID})
		}
		m.ProhibitedOutcomes = nil
	}
	line := func(edits ...func(*mission)) func(*world) fsmtest.Answer {
		return func(w *world) fsmtest.Answer {
			w.Install(w.Mission("m", edits...)).OK()
			return w.Exec("agent", "m", fsmtest.CostlyLine())
		}
	}
	for _, c := range []struct {
		field string
		send  func(*world) fsmtest.Answer
	}{
		{"prohibited_outcomes", line(fsmtest.CostlyProhibitions)},
		{"required_approvals", line(fsmtest.CostlyProhibitions, asApprovals)},
		{"resource_scope", line(wide)},
		{"steps", func(w *world) fsmtest.Answer {
			w.Install(w.Mission("m"), trees...).OK()
			action := api.Action{Class: "exec", Resource: "file:/app" + strings.Repeat("/a", 30)}
			return w.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: action}, "touch f{1..200} /app/z")
		}},
		{"resource_scope", func(w *world) fsmtest.Answer {
			w.Install(w.Mission("m", wide)).OK()
			return w.Delegate("agent", "m", "d", withScope(narrow...))
		}},
		{"resource_scope", func(w *world) fsmtest.Answer { return w.Install(w.Mission("m", wide), steps...) }},
		{"resource_scope", func(w *world) fsmtest.Answer {
			w.Install(w.Mission("m", wide)).OK()
			draft := w.Draft(w.Mission("m", wide, func(m *mission) { m.ExpiresAt-- }))
			draft.Mission.ResourceScope = slices.Sorted(slices.Values(narrow))
			draft.Succession.NewDigest, _ = contract.DigestOf(contract.DomainMission, draft.Mission)
			return w.Do("authority", api.OpMissionInstall, w.Signed(draft))
		}},
		{"delegations", func(w *world) fsmtest.Answer {
			w.Install(w.Mission("m")).OK()
			w.Delegate("agent", "m", "d", withScope(narrow...)).OK()
			return w.Update("m", wide)
		}},
	} {
		w := fsmtest.New(t)
		if got := c.send(w).Is(api.CodeTooComplex).Details.Field; got != c.field {
			t.Errorf("refused for %s, want %s", got, c.field)
		}
	}
}

func TestReadersPastTheWorkLimitAreAssumedToBeMany(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	w.Install(w.Mission("m")).OK()
	write := func() *api.Record {
		note := api.Action{Class: "memory.write", Resource: "memory:" + strings.Repeat("a/", 60) + "x"}
		return w.Ask("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: note}, "The build is green.").OK().Record
	}
	before := write()
	for _, id := range fsmtest.Numbered(12, "m%d") {
		w.Install(w.Mission(id, func(m *mission) {
			m.ResourceScope = nil
			for _, pattern := range fsmtest.CostlyPatterns(1024, 60, "z") {
				m.ResourceScope = append(m.ResourceScope, strings.Replace(pattern, "file:/app/", "memory:", 1))
			}
		})).OK()
	}
	if after := write(); before.Forecast.BlastRadius.Truncated || !after.Forecast.BlastRadius.Truncated || after.Gate.SpendBP <= before.Gate.SpendBP {
		t.Errorf("the radius is %+v, and the spend went from %d to %d", after.Forecast.BlastRadius, before.Gate.SpendBP, after.Gate.SpendBP)
	}
}

func TestALargeRefusalIsJournaledByDigest(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 100_000)
	for rules := int64(1); rules <= 2; rules++ {
		w := fsmtest.NewUnder(t, rules)
		w.Install(w.Mission("m")).OK()
		invalid := w.Signed(w.Draft(w.Mission("n", addScope(long))))
		large := api.Action{Class: "http", Resource: "file:/app", Data: fsmtest.Numbered(256, "%060d")}
		for code, signed := range map[api.Code]contract.Signed{
			api.CodeMissionNotFound: w.Command("agent", api.OpOutcome, api.OutcomeArgs{MissionID: "none", AuthorizationID: "a1", Status: api.Failed, Observation: fsmtest.DeepChanges()}),
			api.CodeForbidden:       w.Command("agent", api.OpMissionInstall, invalid),
			api.CodeMissionInvalid:  w.Command("authority", api.OpMissionInstall, invalid),
			api.CodeDataNotAllowed:  w.Command("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: large}),
		} {
			r := w.Send(signed, nil).Is(code).Record
			size, records := len(w.Journal[len(w.Journal)-1]), len(w.Journal)
			digest, _ := signed.Digest()
			switch d := r.CommandDigest; {
			case rules == 1 && (d != nil || size < len(signed.Body)):
				t.Errorf("%s: rules 1 shortened the record", code)
			case rules == 2 && (r.Command != nil || d.Digest != digest || d.Sig != signed.Sig || size > 6000):
				t.Errorf("%s: a record of %d bytes, with %+v", code, size, d)
			}
			if again := w.Send(signed, nil).Is(api.CodeReplay); again.Original.Code != code || len(w.Journal) != records {
				t.Errorf("%s: the repeated command was decided again", code)
			}
		}
		if r := w.Exec("agent", "none", "touch "+strings.Repeat("a", 60)+"{1..200}").Record; r.AssessmentCut != (rules == 2) || (r.Assessment.Targets == nil) != r.AssessmentCut {
			t.Errorf("rules %d: cut is %v, with %d targets", rules, r.AssessmentCut, len(r.Assessment.Targets))
		}
	}
}

func TestLongPatternsAreNotCopiedIntoEachForecast(t *testing.T) {
	t.Parallel()
	script := api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/app"}}
	for rules, want := range map[int64]int{1: 44, 2: 4} {
		w := fsmtest.NewUnder(t, rules)
		w.Install(w.Mission("m", addScope(fsmtest.Numbered(40, "file:/srv/%d"+strings.Repeat("x", 2500))...))).OK()
		if radius := w.Ask("agent", api.OpAdmit, script, "python3 x.py").OK().Record.Forecast.BlastRadius; len(radius.Possible) != want || radius.Truncated != (rules == 2) {
			t.Errorf("rules %d: %d members, truncated %v", rules, len(radius.Possible), radius.Truncated)
		}
	}
}

func TestAnInheritedScopeIsStoredOnce(t *testing.T) {
	t.Parallel()
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("m", fsmtest.LargeScope)).OK()
	delegateMany(w, 40)
	w.Delegate("agent", "m", "own", withScope("file:/app/own/**")).OK()
	w.Delegate("own", "m", "below").OK()
	w.Update("m", addScope("file:/new/**")).OK()
	w.Delegate("agent", "m", "later").OK()
	reload := func() []byte {
		snapshot := w.State.Snapshot()
		var err error
		w.State, err = fsm.Restore(snapshot)
		if w.Must(err); !bytes.Equal(w.State.Snapshot(), snapshot) {
			t.Fatal("the restored state has another snapshot")
		}
		return snapshot
	}
	if bytes.Contains(reload(), []byte("scope_at")) {
		t.Error("the previous release could not read this snapshot")
	}
	w.Upgrade().OK()
	snapshot := reload()
	if versions, own := bytes.Count(snapshot, []byte("s0999")), bytes.Count(snapshot, []byte("/app/own/")); versions != 2 || own != 1 {
		t.Errorf("the two versions' scopes are stored %d times, and a delegate's own %d times", versions, own)
	}
	read := func(name, resource string) fsmtest.Answer {
		return w.Invoke(name, "m", api.Action{Class: "file.read", Resource: resource})
	}
	read("d1", "file:/app/x").OK()
	read("d1", "file:/new/x").Is(api.CodeOutOfScope)
	read("later", "file:/new/x").OK()
	read("below", "file:/app/own/x").OK()
	read("below", "file:/app/x").Is(api.CodeOutOfScope)
	if _, err := fsm.Restore(bytes.Replace(snapshot, []byte(`"scope_at":3`), []byte(`"scope_at":9`), 1)); err == nil {
		t.Error("a snapshot that lacks a delegation's scope was accepted")
	}

	var names []string
	for q := (api.Query{Route: api.RouteDelegations, Mission: "m", Limit: 1000}); q.After != "" || names == nil; {
		answer := w.Read("auditor", q)
		page := fsmtest.Result[api.Page[api.DelegationView]](answer)
		for _, d := range page.Items {
			names = append(names, d.Name)
		}
		if q.After = page.Next; len(answer.Result) > 1200_000 {
			t.Errorf("a page has %d bytes", len(answer.Result))
		}
	}
	if len(slices.Compact(names)) != 43 {
		t.Errorf("the pages list %q", names)
	}
}

func TestDelegatesOwnListsAreLimited(t *testing.T) {
	t.Parallel()
	// The first reaches the limit on members, and the second that on bytes.
	for pattern, members := range map[string]int{"file:/app/%d": 256, "file:/app/%d" + strings.Repeat("x", 4050): 4} {
		w := fsmtest.New(t)
		w.Install(w.Mission("m")).OK()
		delegate := func(name, list string) fsmtest.Answer {
			return w.Delegate("agent", "m", name, withScope(fsmtest.Numbered(members, pattern+list)...))
		}
		for _, name := range fsmtest.Numbered(64, "d%d") {
			delegate(name, name).OK()
		}
		delegate("new", "new").Is(api.CodeCapacityExceeded)
		delegate("same", "d1").OK()
		w.Do("agent", api.OpDelegationRevoke, api.DelegationRevokeArgs{MissionID: "m", Name: "d2"}).OK()
		delegate("new", "new").OK()
	}
}

func TestFactsArePagedAcrossMissions(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	var want, got []string
	for _, id := range []string{"", "a-b", "a", "a0", "b"} {
		if id != "" {
			w.Install(w.Mission(id)).OK()
		}
		for _, name := range fsmtest.Numbered(7, "f%d") {
			w.Do("alice", api.OpFactAssert, api.Fact{MissionID: id, Name: name}).OK()
			want = append(want, id+"/"+name)
		}
	}
	slices.Sort(want)
	for _, size := range []int{1, 3, 7} {
		got = nil
		for q := (api.Query{Route: api.RouteFacts, Limit: size}); q.After != "" || got == nil; {
			page := fsmtest.Result[api.Page[api.FactView]](w.Read("auditor", q))
			for _, f := range page.Items {
				got = append(got, f.MissionID+"/"+f.Name)
			}
			q.After = page.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d list %q", size, got)
		}
	}
}

func TestWorkIsEstimatedForAnyCommand(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	w.Install(w.Mission("gone")).OK()
	w.Delegate("agent", "gone", "ended").OK()
	w.Cancel("alice", "gone").OK()
	usual := lineCase("ls", usualProhibitions)(w)
	stranger := itemOf(w, "ended", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: spend(1)})
	small := max(w.State.ItemWork(&usual), w.State.Work(stranger.Command))
	w.Update("m", func(m *mission) { m.ProhibitedOutcomes = nil }, fsmtest.CostlyProhibitions).OK()
	if large := w.State.ItemWork(new(admitItem(w, "exec", "file:/app", fsmtest.CostlyLine()))); small > 200 || large < 10_000 {
		t.Errorf("estimated %d for a usual command, and %d for a costly one", small, large)
	}
	w.RunWide(1, 300, fsmtest.Wide{Check: func() {
		for _, item := range w.Log[max(len(w.Log)-3, 0):] {
			if item.Command != nil && w.State.ItemWork(&item) <= 0 {
				t.Fatalf("%s costs nothing", item.Command.Op())
			}
		}
	}})
}

func TestAPreviewsVariantsShareTheWorkOfOneCommand(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	w.Install(w.Mission("m", fsmtest.CostlyProhibitions)).OK()
	// The longest start of the costly line that is admitted takes over half of the limit.
	words := strings.Fields(fsmtest.CostlyLine())
	for w.Exec("agent", "m", strings.Join(words, " ")).Code == api.CodeTooComplex {
		words = words[:len(words)*2/3]
	}
	line := strings.Join(words, " ")
	var got api.Preview
	w.Must(json.Unmarshal(preview(w, w.Command("agent", api.OpPreview, previewOf("m", line)), line).Result, &got))
	equal(t, []api.Code{got.Variants[0].Code, got.Variants[6].Code}, []api.Code{api.CodeOK, api.CodeTooComplex})
}
