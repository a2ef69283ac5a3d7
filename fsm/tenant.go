package fsm

import (
	"container/list"
	"maps"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/fsm/internal/corpus"
)

// Exported fields of the state's types are what a snapshot stores. The others
// are derived from them again by Restore.
type tenant struct {
	Name string `json:"name"`
	// Seq is the number of the tenant's last record.
	Seq       int64                        `json:"seq"`
	Epoch     int64                        `json:"epoch"`
	Halted    bool                         `json:"halted"`
	Registry  authority.Registry           `json:"registry"`
	Limits    budget.Meters                `json:"limits"`
	Facts     facts                        `json:"facts"`
	Missions  map[string]*mission          `json:"missions"` // all but the tombstones
	Proposals map[string]*api.ProposalView `json:"proposals"`

	Policy       forecast.Policy `json:"policy"`
	PolicyDigest string          `json:"policy_digest"`
	// PolicyVersions are all the labels that the tenant has used.
	PolicyVersions []string                       `json:"policy_versions"`
	Autonomy       map[string]autonomyUse         `json:"autonomy"`
	Corpus         corpus.Corpus                  `json:"corpus"`
	Quarantine     map[string]*api.QuarantineView `json:"quarantine"`

	// Declarations are those that some mission keeps, by digest.
	Declarations map[string]*declarations `json:"declarations,omitempty"`
	// RestoredAt is the time of the latest restore from a backup.
	RestoredAt int64      `json:"restored_at,omitzero"`
	Retention  *retention `json:"retention,omitzero"`
	finished

	effectsDigest string    // of Policy.Effects
	open          int       // admitted and dispatched actions
	unknown       list.List // of *action, in the order in which their leases expired
}

func newTenant(name string) *tenant {
	t := &tenant{Name: name, Epoch: 1, Registry: authority.NewRegistry(), Facts: facts{},
		Missions: map[string]*mission{}, Proposals: map[string]*api.ProposalView{},
		Autonomy: map[string]autonomyUse{}, Quarantine: map[string]*api.QuarantineView{}, Declarations: map[string]*declarations{}}
	t.index()
	return t
}

func sortedKeys[K interface{ ~string | ~int64 }, V any](m map[K]V) []K {
	return slices.Sorted(maps.Keys(m))
}

// sortedWhere returns the values that keep accepts, in the order of their keys.
func sortedWhere[K interface{ ~string | ~int64 }, V any](m map[K]V, keep func(V) bool) []V {
	var keys []K
	for key, value := range m {
		if keep(value) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	values := make([]V, len(keys))
	for i, key := range keys {
		values[i] = m[key]
	}
	return values
}

// inSet searches a sorted list, such as a set in a contract.
func inSet(sorted []string, member string) bool {
	_, found := slices.BinarySearch(sorted, member)
	return found
}

func all[V any](V) bool { return true }

func handleTenantCreate(tx *txn, args *api.TenantCreateArgs) *refusal {
	if !tx.caller.admin {
		return refuse(api.CodeForbidden, api.Details{Cause: "ROLE", Names: []string{"cluster admin"}})
	}
	if tx.tenant.Seq > 0 {
		return refusePlain(api.CodeTenantExists)
	}
	tx.tenant.Registry.Add(args.Operator.Name, args.Operator.Key, api.RoleOperator)
	// The record contains the policy and the rules version, so that an export needs nothing else to be checked.
	tx.tenant.setPolicy(forecast.DefaultPolicy())
	result := struct {
		api.PolicyView
		Rules int64 `json:"rules,omitzero"`
		// Roster is the one in force, whose admin signed. It is left out for the first.
		Roster int64 `json:"roster,omitzero"`
	}{PolicyView: api.PolicyView{Policy: tx.tenant.Policy, Digest: tx.tenant.PolicyDigest}}
	if !tx.legacy().omitsRulesVersion {
		result.Rules = tx.rules
	}
	if seq := tx.trust.Current().Seq; seq > 1 && !tx.legacy().omitsRoster {
		result.Roster = seq
	}
	tx.result(result)
	return nil
}

func handleTenantHalt(tx *txn, _ *api.ReasonArgs) *refusal {
	tx.tenant.Halted = true
	tx.tenant.Epoch++
	tx.voidAcrossMissions(string(api.CodeTenantHalted), all)
	tx.reportStop(sortedWhere(tx.tenant.Missions, (*mission).hasActions)...)
	return nil
}

func handleTenantResume(tx *txn, _ *api.ReasonArgs) *refusal {
	tx.tenant.Halted = false
	return nil
}

func handleTenantLimits(tx *txn, args *api.LimitsArgs) *refusal {
	tx.voidAcrossMissions("LIMITS_CHANGED", all)
	tx.tenant.Limits = tx.tenant.Limits.Replace(args.Limits, tx.moment())
	return nil
}
