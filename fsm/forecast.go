package fsm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/fsm/internal/corpus"
	"github.com/cain42/cain/internal/signing/cj1"
)

func (t *tenant) setPolicy(policy forecast.Policy) {
	t.Policy, t.PolicyDigest, t.effectsDigest = policy, contract.Digest(cj1.MustMarshal(policy)), policy.EffectsDigest()
	t.PolicyVersions = append(t.PolicyVersions, policy.Version)
}

// handlePolicySet voids nothing itself: an admission's state version names the policy that it
// was made under, so its dispatch will be refused.
func handlePolicySet(tx *txn, args *api.PolicyArgs) *refusal {
	if slices.Contains(tx.tenant.PolicyVersions, args.Policy.Version) {
		return refuse(api.CodePolicyVersionUsed, api.Details{Value: args.Policy.Version})
	}
	tx.tenant.setPolicy(args.Policy)
	tx.applyRetention()
	tx.result(api.PolicyResult{Digest: tx.tenant.PolicyDigest})
	return nil
}

// stateVersion identifies what an action by who under step s is evaluated against. s is nil in
// a preview of an action that no step covers.
func (m *mission) stateVersion(who caller, s *step, rules, now int64, cache *digests) forecast.StateVersion {
	authority := strconv.AppendInt(append([]byte(who.identity.Name), '@'), who.identity.GrantSeq, 10)
	for d := range m.Delegations.Lineage(who.delegationName()) {
		authority = fmt.Appendf(authority, " %s", d.Name)
	}
	relied := m.Contract.EnvironmentalAssumptions
	if s != nil {
		relied = slices.Concat(relied, s.Preconditions)
	}
	var environment []byte
	for _, name := range relied {
		if f := m.trueFact(name, now, all); f != nil {
			environment = fmt.Appendf(environment, "%s@%d ", name, f.Seq)
		}
	}
	t := m.tenant
	return forecast.StateVersion{Authority: cache.authority.get(string(authority), digestOfText), Policy: m.head().Digest,
		Environment: cache.environment.get(string(environment), digestOfText), Runtime: rules, Epoch: t.Epoch,
		ForecastPolicyDigest: t.PolicyDigest, ForecastPolicyVersion: t.Policy.Version}
}

// staleCause names the first thing that has changed since an admission.
func staleCause(then *forecast.Binding, now forecast.StateVersion, modelSet string) string {
	switch was := then.StateVersion; {
	case was.Policy != now.Policy:
		return "NEW_VERSION"
	case was.Authority != now.Authority:
		return "AUTHORITY_CHANGED"
	case was.Environment != now.Environment:
		return "ENVIRONMENT_CHANGED"
	case was.Runtime != now.Runtime:
		return causeRulesChanged
	case was.Epoch != now.Epoch:
		return "EPOCH_CHANGED"
	case was != now:
		return "FORECAST_POLICY_CHANGED"
	case then.ModelSetDigest != modelSet:
		return "MODEL_SET_CHANGED"
	}
	return ""
}

func (d *decision) historyKey() string {
	if d.history == "" {
		d.history = d.mission.tenant.historyKey(corpus.HistoryKey(d.Class, d.Resource, d.assessment))
	}
	return d.history
}

// maxRadiusBytes keeps long patterns in a scope from being copied into the record of every action.
const maxRadiusBytes = 8 << 10

// forecastInput gathers what the action's forecast is built from. assessor is the leader's model set.
func (d *decision) forecastInput(s *State, assessor string, cache *digests) forecast.Input {
	m := d.mission
	in := forecast.Input{Class: d.Class, Resource: d.Resource, Assessment: d.assessment, Graph: d.graph(s),
		Basis: m.tenant.Corpus.Basis(d.historyKey()), Now: d.now, ModelSetDigest: cache.ofModelSet(s.rules, assessor),
		StateVersion: m.stateVersion(d.caller, d.step, s.rules, d.now, cache)}
	if !s.legacy().ignoresWork {
		in.MaxRadiusBytes = maxRadiusBytes
	}
	if !s.legacy().ignoresStakes {
		in.Stakes, in.CostMicros = d.args.Stakes, d.charge[contract.MaxCostMicros]
	}
	return in
}

func (t *tenant) autonomy(agent string, policy *forecast.Policy, now int64) api.Usage {
	usage := api.Usage{Limit: policy.Autonomy.BudgetOf(agent)}
	if spent := t.Autonomy[agent]; spent.Start == budget.WindowStart(now, policy.Autonomy.WindowMS, 0) {
		usage.Used = spent.Used
	}
	return usage
}

// autonomyUse is what an agent has spent in the window that began at Start.
type autonomyUse struct {
	Start int64 `json:"start"`
	Used  int64 `json:"used"`
}

// spendAutonomy is permanent: voiding the admission does not refund it.
func (t *tenant) spendAutonomy(agent string, amount, now int64) {
	used := budget.Add(t.autonomy(agent, &t.Policy, now).Used, amount)
	t.Autonomy[agent] = autonomyUse{budget.WindowStart(now, t.Policy.Autonomy.WindowMS, 0), used}
}

// gate passes the contract's answer, prior, through the gate, and then through
// the step's own cap on uncertainty, which applies in every mode of the policy.
func (d *decision) gate(prior *refusal, f *forecast.Forecast) (forecast.Verdict, api.Usage, *refusal) {
	agent, policy := d.caller.identity.Name, d.variant.Policy(&d.mission.tenant.Policy)
	autonomy := d.mission.tenant.autonomy(agent, policy, d.now)
	if prior != nil {
		return forecast.Gate(string(prior.code), f, policy, agent, autonomy.Used), autonomy, prior
	}
	v := forecast.Gate(forecast.Allowed, f, policy, agent, autonomy.Used)
	switch code := api.Code(v.Code); {
	case code == api.CodeAutonomyExhausted:
		details := api.Details{Holder: "agent:" + agent, Field: "autonomy", Usage: &autonomy, Requested: v.SpendBP}
		if window := policy.Autonomy.WindowMS; v.SpendBP <= autonomy.Limit {
			details.RetryAt = budget.WindowStart(d.now, window, 0) + window
		}
		return v, autonomy, refuse(code, details)
	case code != api.CodeOK:
		return v, autonomy, refuse(code, api.Details{Field: v.Dimension, Usage: &api.Usage{Limit: v.LimitBP}, Requested: v.ValueBP})
	}
	if limit := d.step.MaxUncertaintyBP; limit != nil {
		if name := uncertaintyAbove(f, *limit); name != "" {
			return v, autonomy, refuse(api.CodeUncertaintyTooHigh, api.Details{Holder: d.step.holder(), Field: "max_uncertainty_bp", Value: name})
		}
	}
	return v, autonomy, nil
}

// uncertaintyAbove names the first uncertainty that is above limitBP, if any.
// An epistemic uncertainty that is unquantified counts as the highest possible.
func uncertaintyAbove(f *forecast.Forecast, limitBP int64) string {
	for _, name := range forecast.Uncertainties() {
		m := f.Uncertainty[name]
		if m.BP != nil && *m.BP > limitBP || name == "epistemic" && m.State == forecast.Unquantified && limitBP < forecast.Whole {
			return name
		}
	}
	return ""
}
