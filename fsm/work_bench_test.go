package fsm_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// usualProhibitions are of the kind that the presets have.
var usualProhibitions = fsmtest.Prohibit(append(fsmtest.Numbered(10, "write:file:/**/.tool%d/**"),
	"resource:file:/**/.env", "resource:file:/**/.env.*", "resource:file:/**/*.pem", "resource:file:/**/*.key", "resource:file:/**/id_rsa*",
	"resource:file:/**/id_ed25519*", "resource:file:/**/*.p12", "resource:file:/**/.ssh/**", "resource:file:/**/.aws/**",
	"write:file:/app/**/.git/hooks/**", "write:file:/app/**/.git/config")...)

func usualChanges() *api.Observation {
	return &api.Observation{Changed: fsmtest.Numbered(api.MaxChanged, "packages/web/src/components/forms/part%d/index.tsx")}
}

func addScope(patterns ...string) func(*mission) {
	return func(m *mission) { m.ResourceScope = append(m.ResourceScope, patterns...) }
}

func itemOf(w *world, name string, op api.Op, args any) fsm.Item {
	c, refusal := fsm.ParseCommand(w.Command(name, op, args))
	if refusal != nil {
		w.Fatalf("%s", refusal.Message)
	}
	return fsm.Item{At: w.Now, Command: c, ModelSet: w.ModelSet}
}

func admitItem(w *world, class, resource, input string) fsm.Item {
	action := api.Action{Class: class, Resource: resource, InputDigest: contract.Digest([]byte(input))}
	item := itemOf(w, "agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: action})
	item.Assessment = new(assess.Action(class, resource, &input, true))
	return item
}

func outcomeCase(resource string, seen *api.Observation, edit func(*mission)) func(*world) fsm.Item {
	return func(w *world) fsm.Item {
		w.Install(w.Mission("m", edit)).OK()
		id := w.Invoke("agent", "m", api.Action{Class: "file.read", Resource: resource}).ID()
		return itemOf(w, "agent", api.OpOutcome, api.OutcomeArgs{MissionID: "m", AuthorizationID: id, Status: api.Succeeded, Observation: seen})
	}
}

func lineCase(line string, edit func(*mission), steps ...contract.Step) func(*world) fsm.Item {
	return func(w *world) fsm.Item {
		w.Install(w.Mission("m", edit), steps...).OK()
		return admitItem(w, "exec", "file:/app", line)
	}
}

func updateItem(w *world, edit func(*mission)) fsm.Item {
	draft := w.Draft(fsmtest.Edited(w.View("m").Mission, edit))
	return itemOf(w, "authority", api.OpMissionInstall, w.Signed(draft))
}

func delegateMany(w *world, n int, edits ...func(*api.DelegationCreateArgs)) {
	for _, name := range fsmtest.Numbered(n, "d%d") {
		w.Delegate("agent", "m", name, edits...).OK()
	}
}

func admitMany(w *world, n int) {
	for range n {
		w.Admit("agent", "m", spend(1)).OK()
	}
}

// costlyCases each prepare a world, and return the item to measure.
var costlyCases = []struct {
	name    string
	prepare func(*world) fsm.Item
}{
	{"outcome/usual", outcomeCase("file:/app", usualChanges(), usualProhibitions)},
	{"outcome/deep resource", outcomeCase(fsmtest.DeepResource(), fsmtest.ManyChanges(), usualProhibitions)},
	{"outcome/deep changes", outcomeCase("file:/app", fsmtest.DeepChanges(), usualProhibitions)},
	{"outcome/1024 prohibitions", outcomeCase(fsmtest.DeepResource(), fsmtest.ManyChanges(), fsmtest.Prohibit(fsmtest.Numbered(1024, "write:file:/**/x%d/**")...))},
	{"outcome/wildcards", outcomeCase("file:/app", fsmtest.DeepChanges(), fsmtest.CostlyProhibitions)},
	{"admit/usual", lineCase("go test ./... > out.txt", usualProhibitions)},
	{"admit/many targets", lineCase(fsmtest.CostlyLine(), usualProhibitions)},
	{"admit/wildcard prohibitions", lineCase(fsmtest.CostlyLine(), fsmtest.CostlyProhibitions)},
	{"admit/unknown directory", lineCase("cat "+strings.Join(fsmtest.Numbered(200, "~/"+strings.Repeat("a/", 30)+"f%d"), " "),
		func(m *mission) {
			addScope("file:/**", "net:**")(m)
			fsmtest.Prohibit(fsmtest.Numbered(1024, "resource:file:"+strings.Repeat("/a", 90)+"/x%d")...)(m)
		})},
	{"admit/wildcard scope", lineCase(fsmtest.CostlyLine(), func(m *mission) {
		m.ResourceScope = append(fsmtest.CostlyPatterns(1022, 30, "z"), "file:/app", "file:/a*/a/**")
	})},
	{"admit/steps", lineCase(fsmtest.CostlyLine()+" /srv/x", addScope("file:/srv/**"), func() (steps []contract.Step) {
		for _, id := range fsmtest.Numbered(1024, "s%d") {
			steps = append(steps, contract.Step{ID: id, Class: "exec", MaxUses: 1, Resource: "file:/app/**"})
		}
		return steps
	}()...)},
	{"admit/declarations", func(w *world) fsm.Item {
		w.SetPolicy(func(p *forecast.Policy) {
			for _, pattern := range fsmtest.DeepPatterns(1024, 90) {
				p.Effects = append(p.Effects, forecast.Declaration{Class: "refund", Resource: pattern, Effects: []string{"write"}})
			}
		}).OK()
		w.Install(w.Mission("m")).OK()
		return admitItem(w, "refund", fsmtest.DeepResource(), "")
	}},
	{"admit/readers", func(w *world) fsm.Item {
		w.Install(w.Mission("m")).OK()
		for _, id := range fsmtest.Numbered(100, "m%d") {
			w.Install(w.Mission(id, func(m *mission) { m.ResourceScope = fsmtest.Numbered(1024, "memory:"+strings.Repeat("a/", 30)+"%d") })).OK()
		}
		return admitItem(w, "memory.write", "memory:"+strings.Repeat("a/", 30)+"x", "note")
	}},
	{"delegate/scope", func(w *world) fsm.Item {
		patterns := fsmtest.DeepPatterns(1024, 20)
		w.Install(w.Mission("m", func(m *mission) { m.ResourceScope = patterns })).OK()
		return itemOf(w, "agent", api.OpDelegationCreate, api.DelegationCreateArgs{MissionID: "m", Name: "d", Key: fsmtest.Key("d"), Scope: patterns[744:1000]})
	}},
	{"install/scope", func(w *world) fsm.Item {
		w.Install(w.Mission("m", func(m *mission) { m.ResourceScope = fsmtest.DeepPatterns(1024, 110) })).OK()
		return updateItem(w, func(m *mission) { m.ResourceScope = m.ResourceScope[1:] })
	}},
	{"install/delegations", func(w *world) fsm.Item {
		w.Install(w.Mission("m", fsmtest.LargeScope)).OK()
		delegateMany(w, 1024)
		return updateItem(w, func(m *mission) { m.ExpiresAt-- })
	}},
	{"expire/1024 delegations beside 10000 admissions", func(w *world) fsm.Item {
		w.Install(w.Mission("m")).OK()
		delegateMany(w, 1024, func(a *api.DelegationCreateArgs) { a.ExpiresAt = new(w.Now + 1) })
		admitMany(w, 10_000)
		return fsm.Item{At: w.Now + 1}
	}},
	{"halt/10000 admissions", func(w *world) fsm.Item {
		w.Install(w.Mission("m")).OK()
		admitMany(w, 10_000)
		return itemOf(w, "operator", api.OpTenantHalt, api.ReasonArgs{})
	}},
	{"complete/10000 ended delegations", func(w *world) fsm.Item {
		w.Install(w.Mission("m")).OK()
		for i, name := range fsmtest.Numbered(10_000, "d%d") {
			w.Delegate("agent", "m", name, func(a *api.DelegationCreateArgs) { a.ExpiresAt = new(w.Now + 1) }).OK()
			if i%1000 == 999 {
				w.Wait(1)
			}
		}
		return itemOf(w, "alice", api.OpMissionComplete, api.MissionArgs{MissionID: "m"})
	}},
	{"complete/1024 delegations", func(w *world) fsm.Item {
		w.Install(w.Mission("m")).OK()
		delegateMany(w, 1024)
		return itemOf(w, "alice", api.OpMissionComplete, api.MissionArgs{MissionID: "m"})
	}},
}

// BenchmarkCostly reports the quickest application of each item, beside its estimate. Use -benchtime 5x.
func BenchmarkCostly(b *testing.B) {
	for _, c := range costlyCases {
		b.Run(c.name, func(b *testing.B) {
			w := fsmtest.New(b)
			item := c.prepare(w)
			estimate, snapshot, best := w.State.ItemWork(&item), w.State.Snapshot(), time.Hour
			var applied fsm.Applied
			for b.Loop() {
				state, err := fsm.Restore(snapshot)
				w.Must(err)
				start := time.Now()
				applied, err = state.Apply([]fsm.Item{item})
				best = min(best, time.Since(start))
				w.Must(err)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(best.Microseconds()), "µs")
			b.ReportMetric(float64(estimate), "estimated-µs")
			b.ReportMetric(float64(len(snapshot)), "snapshot-bytes")
			b.ReportMetric(float64(len(applied.Bytes[0])), fmt.Sprint(applied.Records[0].Code, "-bytes"))
		})
	}
}
