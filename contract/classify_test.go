package contract

import (
	"crypto/ed25519"
	"reflect"
	"slices"
	"testing"
)

func sample(edit func(*Mission)) *Mission {
	m := &Mission{MissionID: "m", Tenant: "dev", Principal: "alice", Objective: "x", SuccessCriteria: []string{"done"},
		ProhibitedOutcomes: []Prohibition{{"effect:delete", SeverityMedium}}, ResourceScope: []string{"file:/app/**"},
		FailurePolicy: FailurePause, ExpiresAt: 1000}
	edit(m)
	m.Normalize()
	return m
}

func TestClassifyEveryRow(t *testing.T) {
	type row struct {
		edit func(*Mission)
		// The entries for the edit and for undoing it: "+" widens, "-" narrows.
		forward, reverse []string
	}
	rows := []row{
		{func(*Mission) {}, nil, nil},
		{func(m *Mission) { m.ResourceScope = append(m.ResourceScope, "file:/app/src/*.go") }, nil, nil},
		{func(m *Mission) { m.ResourceScope = []string{"file:/**"} }, []string{"+resource_scope:added:file:/**"}, []string{"-resource_scope:removed:file:/**"}},
		{func(m *Mission) { m.ResourceScope = []string{"read:file:/**"} },
			[]string{"+resource_scope:added:read:file:/**", "-resource_scope:removed:file:/app/**"},
			[]string{"+resource_scope:added:file:/app/**", "-resource_scope:removed:read:file:/**"}},
		{func(m *Mission) { m.RequiredApprovals = []RequiredApproval{{Approver: "bob", When: "*"}} }, []string{"-required_approvals:added:bob:*"}, []string{"+required_approvals:removed:bob:*"}},
		{func(m *Mission) { m.ExpiresAt++ }, []string{"+expires_at:later"}, []string{"-expires_at:earlier"}},
		{func(m *Mission) { m.ProhibitedOutcomes = nil }, []string{"+prohibited_outcomes:removed:effect:delete"}, []string{"-prohibited_outcomes:added:effect:delete"}},
		{func(m *Mission) { m.ProhibitedOutcomes[0].Severity = SeverityLow }, []string{"+prohibited_outcomes:lowered:effect:delete"}, []string{"-prohibited_outcomes:raised:effect:delete"}},
		{func(m *Mission) { m.Objective = "y" }, []string{"+objective:changed"}, []string{"+objective:changed"}},
		{func(m *Mission) { m.SuccessCriteria = nil }, []string{"+success_criteria:changed"}, []string{"+success_criteria:changed"}},
		{func(m *Mission) { m.FailurePolicy = FailureAbort }, []string{"-failure_policy:changed"}, []string{"+failure_policy:changed"}},
		{func(m *Mission) { m.FailurePolicy = FailureContinue }, []string{"+failure_policy:changed"}, []string{"+failure_policy:changed"}},
	}
	for _, set := range []struct{ member, field, added, removed string }{
		{"AllowedActionClasses", "allowed_action_classes", "+", "-"}, {"DataClassifications", "data_classifications", "+", "-"},
		{"ParticipatingAgents", "participating_agents", "+", "-"}, {"PolicyVersions", "policy_versions", "+", "-"},
		{"RequiredEvidence", "required_evidence", "-", "+"}, {"CancellationConditions", "cancellation_conditions", "-", "+"},
		{"EnvironmentalAssumptions", "environmental_assumptions", "-", "+"}, {"Dependencies", "dependencies", "-", "+"},
	} {
		add := func(m *Mission) {
			reflect.ValueOf(m).Elem().FieldByName(set.member).Set(reflect.ValueOf([]string{"x"}))
		}
		rows = append(rows, row{add, []string{set.added + set.field + ":added:x"}, []string{set.removed + set.field + ":removed:x"}})
	}
	for d := range Dimensions {
		rows = append(rows, row{func(m *Mission) { m.Budget[d]++ }, []string{"+budget." + d.String() + ":raised"}, []string{"-budget." + d.String() + ":lowered"}})
	}
	check := func(old, next *Mission, entries []string) {
		want := Change{Neutral, []string{}, []string{}}
		for _, entry := range slices.Backward(entries) {
			if entry[0] == '+' {
				want.Classification, want.Widened = Expanding, append(want.Widened, entry[1:])
			} else {
				want.Classification, want.Narrowed = Restricting, append(want.Narrowed, entry[1:])
			}
		}
		if got := Classify(old, next); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	base := sample(func(*Mission) {})
	for _, r := range rows {
		check(base, sample(r.edit), r.forward)
		check(sample(r.edit), base, r.reverse)
	}
}

func TestValidate(t *testing.T) {
	isHuman := func(name string) bool { return name == "alice" }
	for want, edit := range map[Problem]func(*Mission){
		{"principal", "bob", faultNotHuman}:                     func(m *Mission) { m.Principal = "bob" },
		{"required_approvals", "bob", faultNotHuman}:            func(m *Mission) { m.RequiredApprovals = []RequiredApproval{{Approver: "bob", When: "*"}} },
		{"required_approvals", "push", faultSelector}:           func(m *Mission) { m.RequiredApprovals = []RequiredApproval{{Approver: "alice", When: "push"}} },
		{"dependencies", "a", faultOrder}:                       func(m *Mission) { m.Dependencies = []string{"b", "a"} },
		{"dependencies", "m", faultSelf}:                        func(m *Mission) { m.Dependencies = []string{"m"} },
		{"participating_agents", "A", faultName}:                func(m *Mission) { m.ParticipatingAgents = []string{"A"} },
		{"prohibited_outcomes", "x", faultRepeated}:             func(m *Mission) { m.ProhibitedOutcomes = []Prohibition{{"x", "LOW"}, {"x", "HIGH"}} },
		{"prohibited_outcomes", "low", faultSeverity}:           func(m *Mission) { m.ProhibitedOutcomes[0].Severity = "low" },
		{"prohibited_outcomes", "efect:write", faultSelector}:   func(m *Mission) { m.ProhibitedOutcomes[0].ID = "efect:write" },
		{"success_criteria", "done", faultProhibited}:           func(m *Mission) { m.ProhibitedOutcomes[0].ID = "done" },
		{"budget.max_tokens", "", faultRange}:                   func(m *Mission) { m.Budget[MaxTokens] = -1 },
		{"failure_policy", "RETRY", faultFailurePolicy}:         func(m *Mission) { m.FailurePolicy = "RETRY" },
		{"resource_scope", "file:relative/path", faultRelative}: func(m *Mission) { m.ResourceScope = []string{"file:relative/path"} },
	} {
		m := sample(func(*Mission) {})
		edit(m)
		if got := m.Validate(isHuman); !slices.Equal(got, []Problem{want}) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	plan := Plan{MissionID: "m", MissionDigest: Digest(nil), Steps: []Step{
		{ID: "a", Class: "x", After: []string{"b"}}, {ID: "b", Class: "x", After: []string{"a"}}, {ID: "c", Class: "x"}, {ID: "d", Class: "x", After: []string{"c", "e"}}}}
	want := []Problem{{"steps.after", "b", faultStepOrder}, {"steps.after", "a", faultStepOrder}, {"steps.after", "e", faultStepOrder}}
	if got := plan.Validate(nil); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSignedRecords(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, 32))
	signer := NewSigner(private)
	signed := must(Sign(signer, DomainPlanApproval, PlanApproval{"alice", "d"}))
	message := []byte(DomainPlanApproval + "\n" + `{"approver":"alice","plan_digest":"d"}`)
	if !ed25519.Verify(private.Public().(ed25519.PublicKey), message, signed.Signature()) || must(signed.Digest()) != Digest(message) {
		t.Fatal("the signed bytes are not the domain, a newline and the canonical body")
	}
	signed.Body = []byte(`{ "plan_digest": "d", "approver": "\u0061lice" }`)
	must(Open[PlanApproval](signed, DomainPlanApproval, signer.Key()))

	// Under plain ZIP-215, this signature is valid for any message.
	identity := append([]byte{1}, make([]byte, 31)...)
	if weak := KeyOf(identity); weak.Valid() || weak.Verify(message, append(identity, make([]byte, 32)...)) {
		t.Error("a key of small order was accepted")
	}
	for name, corrupt := range map[string]func(*Signed){
		"body":   func(s *Signed) { s.Body = []byte(`{"approver":"bob","plan_digest":"d"}`) },
		"domain": func(s *Signed) { s.Domain = DomainCancellation },
		"base64": func(s *Signed) { s.Sig += "\n" },
	} {
		corrupted := signed
		if corrupt(&corrupted); corrupted.Verify(corrupted.Domain, signer.Key()) == nil {
			t.Errorf("a record with another %s verifies", name)
		}
	}
}
