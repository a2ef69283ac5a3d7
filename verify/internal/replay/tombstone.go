package replay

import (
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

// applyTombstone checks the final state of a finished mission, from which reads of it are answered:
// its status, its contract and what it used. It decides nothing.
func applyTombstone(t *Tenant, r *Record) error {
	var result struct {
		Final *struct {
			Status   string   `json:"status"`
			Contract wire.Raw `json:"contract"`
			Account  struct {
				Used mission.Amounts `json:"used"`
			} `json:"account"`
			Spend []spendRow `json:"spend"`
		} `json:"final"`
	}
	if err := r.result(&result); err != nil {
		return err
	}
	m, final := t.missions[r.Mission], result.Final
	switch {
	case t.older().hasNoTombstones || m == nil || !m.finished() || len(m.actions) > 0:
		return failure.Status.Errorf("mission %q is not finished, or still has actions", r.Mission)
	case final == nil && (t.last.Kind != r.Kind || t.last.Mission != r.Mission), final != nil && m.retired:
		return failure.Sequence.Errorf("the final state of mission %s is repeated, or lacks its first record", m.id)
	case final == nil:
		return nil
	}
	contract := wire.Signed{Domain: "CAIN42/" + contractDomain, Body: final.Contract}
	used := m.account.used
	used[mission.DelegationDepth] = final.Account.Used[mission.DelegationDepth] // the deepest level reached, which no rule reads
	if final.Status != m.baseStatus || contract.Digest() != m.digest || final.Account.Used != used || !m.spendIs(final.Spend) {
		return failure.Accounting.Errorf("the final state of mission %s is not what the earlier records lead to", m.id)
	}
	m.retired, m.contract, m.actions, m.spend = true, &mission.Contract{}, nil, nil
	return nil
}
