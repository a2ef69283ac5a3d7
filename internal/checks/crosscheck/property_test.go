package crosscheck

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const defaultSeeds = 30

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many random journals TestEveryHonestJournalVerifies writes")
	firstSeed = flag.Uint64("first-seed", 0, "the first of those seeds")
)

// histories are the rules versions that a journal can follow.
var histories = [][]int64{{1}, {2}, {1, 2}}

func TestEveryHonestJournalVerifies(t *testing.T) {
	var mu sync.Mutex
	reached := map[string]int{}
	t.Run("seed", func(t *testing.T) {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				history := histories[seed%3]
				w := fsmtest.NewUnder(t, history[0])
				for _, tenant := range w.RunWide(seed, 450, fsmtest.Wide{Upgrade: len(history) > 1, Restore: seed%4 == 0}) {
					w.Tenant = tenant
					// A tenant that was created after the raise has followed only the later version.
					if got := accept(t, w, mark(w)).Rules; !slices.Equal(got, history) && (tenant == "dev" || !slices.Equal(got, history[1:])) {
						t.Errorf("tenant %s followed the rules %v, want %v", tenant, got, history)
					}
				}
				mu.Lock()
				defer mu.Unlock()
				for _, record := range w.Records {
					for _, name := range features(record) {
						reached[name]++
					}
				}
			})
		}
	})
	if t.Failed() || *seeds < defaultSeeds || *firstSeed != 0 || strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
		return
	}
	for _, name := range wantedFeatures() {
		if reached[name] == 0 {
			t.Errorf("no journal has %q", name)
		}
	}
}

// features names what a record shows to have happened.
func features(r *api.Record) []string {
	names := []string{"kind " + string(r.Kind), "code " + string(r.Code)}
	if r.Command != nil && r.Code == api.CodeOK {
		var command struct{ Op string }
		must(command, json.Unmarshal(r.Command.Body, &command))
		names = append(names, "op "+command.Op)
	}
	if r.CommandDigest != nil {
		names = append(names, "digest "+string(r.Kind))
	}
	if e := r.Exempted; e != nil {
		kind, _, _ := strings.Cut(e.By[0], ":")
		names = append(names, "exempt "+kind, "exempt "+map[bool]string{true: "whole", false: "part"}[e.Whole])
	}
	if r.AssessmentCut {
		names = append(names, "cut assessment")
	}
	for _, e := range r.Events {
		names = append(names, "event "+string(e.Type), "cause "+e.Cause)
	}
	if d := r.Details; d != nil {
		holder, _, _ := strings.Cut(d.Holder, ":")
		rule, _, _ := strings.Cut(d.Rule, ":")
		names = append(names, "cause "+d.Cause, d.Cause+" "+holder, "rule "+rule)
	}
	if r.Kind == api.KindOutcome {
		var result api.OutcomeResult
		must(result, json.Unmarshal(r.Result, &result))
		if result.TooComplex {
			names = append(names, "violation TOO_COMPLEX")
		}
		for _, id := range result.Violations {
			kind, _, selector := strings.Cut(id, ":")
			if !selector {
				kind = "name"
			}
			names = append(names, "violation "+kind)
		}
		for _, amount := range r.Charge {
			if amount == contract.Unlimited {
				names = append(names, "charge saturated")
			}
		}
	}
	if f := r.Forecast; f != nil {
		names = append(names, "risk "+string(f.Risk()), "environment "+string(f.Uncertainty["environment"].State))
		for _, c := range f.Consequences {
			if c.Estimate != nil {
				names = append(names, "model "+c.Models[len(c.Models)-1], "reversal "+string(c.Reversibility))
			}
		}
	}
	if r.Verdict == api.Allow && r.RequestID != "" {
		names = append(names, "allowed approved")
	}
	if r.Verdict == api.Allow && r.Assessment.Opaque {
		names = append(names, "allowed opaque")
	}
	return names
}

func wantedFeatures() (names []string) {
	for prefix, list := range map[string]string{
		"op": "roster.change node.announce node.abandon node.lead cluster.upgrade tenant.create tenant.halt tenant.resume tenant.limits " +
			"identity.add identity.rotate identity.revoke grant.set mission.install mission.propose mission.cancel mission.suspend mission.resume " +
			"mission.complete plan.amend effects.accept admit invoke dispatch action.extend action.charge outcome reconcile action.approve action.reject " +
			"delegation.create delegation.revoke fact.assert fact.retract policy.set memory.release audit.mark",
		"kind":        "RULES RESTORE TOMBSTONE EXPIRY REFUSAL",
		"code":        "TOO_COMPLEX CAPACITY_EXCEEDED MEMORY_QUARANTINED APPROVAL_REJECTED STEP_OUT_OF_ORDER STEP_EXHAUSTED DELEGATION_ENDED MISSION_REVOKED DECLARATIONS_CHANGED",
		"event":       "QUARANTINED LEASE_LAPSED ADMISSION_EXPIRED PROPOSAL_EXPIRED",
		"cause":       "DISPLACED EXECUTOR_CHANGED STAKES_CHANGED RULES_CHANGED RESTORED IDENTITY_REVOKED PRINCIPAL_REVOKED MATERIAL_DIVERGENCE NEW_PLAN OPAQUE UNRESOLVED NOT_THE_HEAD",
		"OVERDRAWN":   "mission delegation grant tenant",
		"rule":        "class effect program resource write cost",
		"violation":   "effect cost resource write name TOO_COMPLEX",
		"digest":      "REFUSAL DECISION",
		"risk":        "low medium high critical",
		"model":       "hazard@1 stakes@1 financial@1",
		"reversal":    "REVERSIBLE",
		"environment": "MEASURED",
		"exempt":      "command resource whole part",
		"cut":         "assessment",
		"allowed":     "approved opaque",
		"charge":      "saturated",
	} {
		for name := range strings.FieldsSeq(list) {
			names = append(names, prefix+" "+name)
		}
	}
	return names
}

// underEachRules runs a test in a fresh world for each rules version.
func underEachRules(t *testing.T, test func(*testing.T, *fsmtest.World)) {
	for rules := int64(1); rules <= fsm.Rules; rules++ {
		t.Run(fmt.Sprint("rules", rules), func(t *testing.T) { test(t, fsmtest.NewUnder(t, rules)) })
	}
}
