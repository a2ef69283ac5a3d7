package fsm

import (
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/budget"
)

const causeRulesChanged = "RULES_CHANGED"

func errNewerRules(version int64) error {
	return fmt.Errorf("the cluster follows rules version %d, but this program knows only up to %d: upgrade it", version, Rules)
}

// newestRules returns the newest rules version that applying the item could need.
func (item *Item) newestRules() int64 {
	if item.Command != nil {
		if upgrade, ok := item.Command.args.(*api.UpgradeArgs); ok {
			return max(item.Rules, upgrade.Rules)
		}
	}
	return item.Rules
}

// handleClusterUpgrade only writes the cluster's record. Apply then calls raiseRules.
func handleClusterUpgrade(tx *txn, args *api.UpgradeArgs) *refusal {
	tx.raiseTo = max(args.Rules, tx.rules)
	tx.result(api.UpgradeResult{Rules: tx.raiseTo})
	return nil
}

// raiseRules puts a newer rules version in force, and journals that in every tenant, so that
// each tenant's export says which rules its records follow.
func (s *State) raiseRules(version int64, out *Applied) {
	if version <= s.rules {
		return
	}
	was := s.legacy()
	s.rules = version
	for _, t := range sortedWhere(s.tenants, func(t *tenant) bool { return t.Name != "" }) {
		tx := s.begin(t, api.KindRules, out)
		tx.result(api.UpgradeResult{Rules: version})
		migrateTenant(tx, was)
		tx.commit()
	}
}

// migrateTenant ends what was granted under the old rules but not used yet, and adds what they did not store.
func migrateTenant(tx *txn, was *legacy) {
	tx.voidAcrossMissions(causeRulesChanged, all)
	for _, m := range sortedWhere(tx.tenant.Missions, all) {
		tx.closeRequests(m, causeRulesChanged, (*request).open)
		if was.usesCurrentDeclarations && m.live() {
			m.pinDeclarations()
		}
		if was.hasNoModelCalls {
			m.OwnModelClasses = m.allowsModelClass()
		}
		tx.retireIfDone(m)
	}
	if was.ignoresOverdrafts {
		markExcess(tx.tenant)
	}
}

func markExcess(t *tenant) {
	budget.MarkExcess(t.Limits)
	for _, id := range t.Registry.Identities {
		budget.MarkExcess(id.Limits)
	}
	for _, m := range sortedWhere(t.Missions, (*mission).live) {
		budget.MarkExcess(&m.Account)
		for _, d := range m.Delegations {
			budget.MarkExcess(&d.Account)
		}
	}
}
