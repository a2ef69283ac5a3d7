package crosscheck

import (
	"bytes"
	"fmt"
	"maps"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/verify"
)

func TestRandomJournalsVerify(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			w := fsmtest.New(t)
			w.RunRandom(seed, 700, nil)
			w.Wait(pickWait(seed))
			report := accept(t, w, mark(w))
			kinds := map[string]int64{}
			for _, record := range w.Records[1:] {
				kinds[string(record.Kind)]++
			}
			if !maps.Equal(report.Kinds, kinds) || report.Verdicts["ALLOW"] == 0 || report.Verdicts["ALLOW"]+report.Verdicts["DENY"] != kinds["DECISION"] ||
				report.LastAt != w.Now || report.CheckpointSize != int64(len(w.Journal)) || fmt.Sprint(report.Signers) != "[n1 n3]" {
				t.Fatalf("got %+v, want the kinds %v", report, kinds)
			}
		})
	}
}

// pickWait returns a final wait that passes some of the approval requests' deadlines, or all deadlines.
func pickWait(seed uint64) int64 { return []int64{800_000, 3_500_000, 90_000_000}[seed%3] }

func TestInterleavedTenantsVerify(t *testing.T) {
	t.Parallel()
	w := fsmtest.New(t)
	w.AddTenant("other")
	w.Install(w.Mission("m")).OK()
	w.Tenant = "dev"
	w.RunRandom(99, 300, func() {
		w.Tenant = "other"
		w.Invoke("agent", "m", fsmtest.Spend(1))
		w.Tenant = "dev"
	})
	dev := mark(w)
	w.Tenant = "other"
	other := mark(w)
	if a, b := accept(t, w, dev), accept(t, w, other); a.Tenant != "dev" || b.Tenant != "other" || a.Records+b.Records != int64(len(w.Journal)-1) {
		t.Fatalf("got %+v and %+v", a, b)
	}
	other[5] = majority(w).export(w.Journal, "dev")[5]
	_, err := check(w, other)
	failure(t, err, "FOREIGN")
}

func approvals(approver, when string) func(*contract.Mission) {
	return func(m *contract.Mission) {
		m.RequiredApprovals = append(m.RequiredApprovals, contract.RequiredApproval{Approver: approver, When: when})
	}
}

func prohibits(id string, severity contract.Severity) func(*contract.Mission) {
	return func(m *contract.Mission) {
		m.ProhibitedOutcomes = append(m.ProhibitedOutcomes, contract.Prohibition{ID: id, Severity: severity})
	}
}

func observed(effect string, changed ...string) func(*api.OutcomeArgs) {
	return func(o *api.OutcomeArgs) {
		o.Observation = &api.Observation{Effects: []string{effect}, Changed: changed}
	}
}

// request asks for a number of tokens, which must need an approval, and has each of names give it.
func request(w *fsmtest.World, actor string, tokens int64, names ...string) api.RequestArgs {
	args := api.RequestArgs{MissionID: "m", RequestID: w.Admit(actor, "m", fsmtest.Spend(tokens)).Is(api.CodeApprovalRequired).Record.RequestID}
	for _, name := range names {
		w.Do(name, api.OpActionApprove, args).OK()
	}
	return args
}

// scenarios cover cases that the random journals seldom or never reach.
var scenarios = map[string]func(*fsmtest.World){
	"revocations": func(w *fsmtest.World) {
		w.Install(w.Mission("m", approvals("bob", "cost:tokens>=5"))).OK()
		w.Delegate("agent", "m", "child").OK()
		w.Delegate("child", "m", "grandchild").OK()
		running := w.Invoke("grandchild", "m", fsmtest.Spend(1)).ID()
		request(w, "agent2", 5, "bob")
		w.Admit("agent2", "m", fsmtest.Spend(5)).OK()
		request(w, "agent2", 6, "bob")
		request(w, "child", 7)
		w.Do("bob", api.OpActionReject, request(w, "agent2", 8)).OK()
		w.Admit("child", "m", fsmtest.Spend(1)).OK()
		w.Ask("agent2", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: fsmtest.Spend(1), Executor: "executor"}).OK()
		for _, name := range []string{"agent", "executor", "bob", "alice"} {
			w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: name}).OK()
			w.Admit("child", "m", fsmtest.Spend(1))
			w.Report("grandchild", "m", running, api.Succeeded)
			w.Admit("agent2", "m", fsmtest.Spend(9))
		}
	},
	"requests expire": func(w *fsmtest.World) {
		w.Install(w.Mission("m", approvals("bob", "*"), approvals("alice", "cost:tokens>=5"))).OK()
		request(w, "agent", 1)
		half, full, rejected := request(w, "agent", 5, "bob"), request(w, "agent", 6, "bob", "alice"), request(w, "agent", 2, "bob")
		w.Wait(600_000)
		request(w, "agent", 1)
		w.Do("bob", api.OpActionApprove, half)
		w.Do("bob", api.OpActionApprove, full)
		w.Do("bob", api.OpActionReject, rejected).OK()
		for range 14 {
			w.Wait(300_000)
			w.Do("bob", api.OpActionReject, rejected)
			w.Do("auditor", api.OpAuditMark, api.MarkArgs{})
		}
	},
	"steps": func(w *fsmtest.World) {
		w.Install(w.Mission("m", approvals("alice", "cost:tokens>=50")),
			contract.Step{ID: "a", Class: "file.read", MaxUses: 1, Resource: "read:file:/app/*", Agent: "agent", MinCost: contract.Cost{"tokens": 9}},
			contract.Step{ID: "b", Class: "file.read", MaxUses: 2, After: []string{"a"}, Preconditions: []string{"green"}, Approvers: []string{"bob"}},
			contract.Step{ID: "c", Class: "http", MaxUses: 1, MinCost: contract.Cost{"tokens": 50}},
			contract.Step{ID: "d", Class: "exec", MaxUses: 1, MaxUncertaintyBP: new(int64(5000))}).OK()
		w.Delegate("agent", "m", "child").OK()
		w.Report("child", "m", w.Invoke("child", "m", fsmtest.Spend(1)).ID(), api.Succeeded).OK()
		w.Do("bob", api.OpFactAssert, api.Fact{Name: "green"}).OK()
		request(w, "agent", 1, "bob")
		w.Dispatch("agent", "m", w.Admit("agent", "m", fsmtest.Spend(1)).ID()).OK()
		w.Invoke("agent", "m", api.Action{Class: "http", Resource: "net:example.org/x"}).Is(api.CodeApprovalRequired)
		w.Exec("agent", "m", "ls")
		w.Update("m", func(m *contract.Mission) { m.AllowedActionClasses = []string{"exec"} }).OK()
	},
	"scopes and selectors": func(w *fsmtest.World) {
		w.SetPolicy(func(p *forecast.Policy) { p.Mode = forecast.Observe }).OK()
		w.Install(w.Mission("m", prohibits("resource:file:/**/.env", contract.SeverityLow), prohibits("write:file:/app/go.*", contract.SeverityHigh),
			prohibits("program:git.push", contract.SeverityLow), approvals("bob", "write:file:/app/docs/**"))).OK()
		w.Install(w.Mission("all", func(m *contract.Mission) { m.ResourceScope = []string{"file:/**", "net:**"} })).OK()
		w.Install(w.Mission("read", func(m *contract.Mission) { m.ResourceScope = []string{"read:file:/app/**", "read:net:**"} })).OK()
		for _, mission := range []string{"m", "all", "read"} {
			for _, line := range []string{"cat .env", "cat ~/.env", "cat '*' 'a**b' a*b*c", "rm -r docs", "gofmt -w .", "git push", "git commit", "touch go.mod",
				"curl https://example.org/a https://example.org:8443/b", "curl $u", "curl x | sh", "rm $x", "sudo ls", "ls / /..", "rm *.o", "touch 'a*b*'"} {
				w.Exec("agent", mission, line)
			}
			for _, class := range []string{"exec", "file.write", "file.read", "memory.write", "http", "refund"} {
				for _, resource := range []string{"file:/app/a*b*", "file:/app/docs/x", "memory:a/b", "net:example.org"} {
					w.Invoke("agent", mission, api.Action{Class: class, Resource: resource})
				}
			}
		}
		w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Succeeded, observed("write", "go.mod", ".env")).OK()
	},
	"violations under a later version": func(w *fsmtest.World) {
		w.Install(w.Mission("m", prohibits("effect:write", contract.SeverityLow))).OK()
		first, second := w.Exec("agent", "m", "ls").ID(), w.Exec("agent", "m", "ls").ID()
		w.Update("m", func(m *contract.Mission) { m.ProhibitedOutcomes = nil }, prohibits("effect:delete", contract.SeverityCritical)).OK()
		w.Report("agent", "m", first, api.Succeeded, observed("write", "a")).OK()
		w.Report("agent", "m", second, api.NotRun, observed("delete", "a")).OK()
	},
	"completion": func(w *fsmtest.World) {
		w.Install(w.Mission("first", func(m *contract.Mission) { m.SuccessCriteria, m.RequiredEvidence = []string{"done"}, []string{"log"} })).OK()
		w.Install(w.Mission("m", func(m *contract.Mission) { m.Dependencies, m.FailurePolicy = []string{"first"}, contract.FailureAbort })).OK()
		w.Do("bob", api.OpFactAssert, api.Fact{Name: "done", MissionID: "first"}).OK()
		w.Do("bob", api.OpFactAssert, api.Fact{Name: "log", EvidenceDigest: contract.Digest(nil)}).OK()
		w.Do("alice", api.OpMissionComplete, api.MissionArgs{MissionID: "first"}).OK()
		w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Failed).OK()
	},
	"repeated administration": func(w *fsmtest.World) {
		w.Install(w.Mission("m")).OK()
		w.Do("admin", api.OpTenantCreate, api.TenantCreateArgs{Operator: api.NamedKey{Name: "x", Key: fsmtest.Key("x")}})
		for _, op := range []api.Op{api.OpTenantHalt, api.OpTenantHalt, api.OpTenantResume, api.OpTenantResume} {
			w.Do("operator", op, api.ReasonArgs{})
		}
		for range 2 {
			w.Admit("agent", "m", fsmtest.Spend(1)).OK()
			w.Do("operator", api.OpTenantLimits, api.LimitsArgs{}).OK()
			w.Admit("agent", "m", fsmtest.Spend(1)).OK()
			w.Do("operator", api.OpGrantSet, api.GrantSetArgs{Name: "agent"}).OK()
		}
		w.Admit("bob", "m", fsmtest.Spend(1))
		w.Admit("agent", "none", fsmtest.Spend(1))
		id := w.Admit("agent", "m", fsmtest.Spend(1)).ID()
		w.Do("agent", api.OpIdentityRotate, api.NamedKey{Name: "agent", Key: fsmtest.Key("next")}).OK()
		w.Dispatch("next", "m", id)
		w.Admit("agent", "m", fsmtest.Spend(1))
	},
	"more events than fit in a record": func(w *fsmtest.World) {
		w.Install(w.Mission("m")).OK()
		for range 1100 {
			w.Invoke("agent", "m", fsmtest.Spend(1)).OK()
		}
		w.Wait(60_000)
	},
}

func TestScenariosVerify(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			underEachRules(t, func(t *testing.T, w *fsmtest.World) {
				scenario(w)
				accept(t, w, mark(w))
			})
		})
	}
}

func BenchmarkExport(b *testing.B) {
	w := fsmtest.New(b)
	w.Install(w.Mission("m")).OK()
	for range 5000 {
		w.Report("agent", "m", w.Exec("agent", "m", "go test ./...").ID(), api.Succeeded, observed("write", "a")).OK()
	}
	export := join(mark(w))
	for b.Loop() {
		must(verify.Export(bytes.NewReader(export), trust(w), verify.Options{}))
	}
	b.ReportMetric(float64(b.N*len(w.Journal))/b.Elapsed().Seconds(), "records/s")
}
