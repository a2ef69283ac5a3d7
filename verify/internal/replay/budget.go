package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

type usage struct {
	Held  int64 `json:"held"`
	Limit int64 `json:"limit"`
	Used  int64 `json:"used"`
}

func (u usage) fits(amount int64) bool {
	return amount == 0 || u.Limit == wire.Max || u.Used+u.Held+amount <= u.Limit
}

func add(total, amount int64) int64 { return min(max(total+amount, 0), wire.Max) }

// spend is add for a used total, which never decreases once it has saturated.
func spend(used, amount int64) int64 {
	if used == wire.Max {
		return used
	}
	return add(used, amount)
}

// An account is the budget of a mission or a delegation.
type account struct {
	limit, used, held mission.Amounts
	overdrawn         [len(mission.Amounts{})]bool
}

// reviewOverdrafts follows a change of the limits, or a report that added to the charge.
func (a *account) reviewOverdrafts(added mission.Amounts) {
	for d := range a.overdrawn {
		a.overdrawn[d] = a.used[d] > a.limit[d] && (a.overdrawn[d] || isCost(d) && added[d] > 0)
	}
}

func isCost(dimension int) bool {
	return mission.Actions < dimension && dimension < mission.Irreversible
}

func (a *account) usage(d int) usage {
	return usage{Held: a.held[d], Limit: a.limit[d], Used: a.used[d]}
}

// accounts returns those that a delegation, which may be nil, is charged to, nearest first.
func (m *missionState) accounts(d *delegation) (list []*account) {
	for ; d != nil; d = d.parent {
		list = append(list, &d.account)
	}
	return append(list, &m.account)
}

func checkRoom(t *Tenant, m *missionState, who caller, charge mission.Amounts) error {
	if err := checkNoOverdraft(t, m, who, charge); err != nil {
		return err
	}
	for _, a := range m.accounts(who.delegation) {
		if a.used[mission.Failures] > a.limit[mission.Failures] {
			return failure.Overspend.Errorf("the mission or a delegation had passed max_failures")
		}
		for d, amount := range charge {
			if u := a.usage(d); !u.fits(amount) {
				return failure.Overspend.Errorf("%d of %s does not fit: %d used and %d held of %d", amount, mission.Budgets[d], u.Used, u.Held, u.Limit)
			}
		}
	}
	for _, l := range t.metersOf(m, who) {
		if l.dimension == mission.Failures && l.used > l.Amount {
			return failure.Overspend.Errorf("the mission had passed a limit on max_failures")
		}
		if amount := charge[l.dimension]; !(usage{Held: l.held, Limit: l.Amount, Used: l.used}).fits(amount) {
			return failure.Overspend.Errorf("%d %s do not fit a limit of the mission, grant or tenant: %d used and %d held of %d", amount, l.Dimension, l.used, l.held, l.Amount)
		}
	}
	return nil
}

// checkNoOverdraft applies at admission and again at dispatch. Nothing may be overdrawn, and the
// charge must fit beside what is used.
func checkNoOverdraft(t *Tenant, m *missionState, who caller, charge mission.Amounts) error {
	if t.older().ignoresOverdrafts {
		return nil
	}
	for _, a := range m.accounts(who.delegation) {
		for d, overdrawn := range a.overdrawn {
			if overdrawn || isCost(d) && !(usage{Limit: a.limit[d], Used: a.used[d]}).fits(charge[d]) {
				return failure.Overspend.Errorf("%s had no room left: %d used of %d", mission.Budgets[d], a.used[d], a.limit[d])
			}
		}
	}
	for _, l := range t.metersOf(m, who) {
		d := l.dimension
		if l.overdrawn && m.account.used[d] > 0 || isCost(d) && !(usage{Limit: l.Amount, Used: l.used}).fits(charge[d]) {
			return failure.Overspend.Errorf("a limit of the mission, grant or tenant on %s had no room left: %d used of %d", l.Dimension, l.used, l.Amount)
		}
	}
	return nil
}

// markOverdrafts follows the use of what a report added to an action's charge.
func (t *Tenant) markOverdrafts(a *action, added mission.Amounts) {
	for _, account := range a.mission.accounts(a.actor.delegation) {
		account.reviewOverdrafts(added)
	}
	for _, m := range t.metersOf(a.mission, a.actor) {
		m.overdrawn = m.used > m.Amount && (m.overdrawn || isCost(m.dimension) && added[m.dimension] > 0)
	}
}

// markExcess makes any use above a limit on a cost an overdraft.
func (t *Tenant) markExcess() {
	all := slices.Clone(t.meters)
	for _, id := range t.registry.identities {
		all = append(all, id.meters...)
	}
	for _, m := range all {
		m.overdrawn = isCost(m.dimension) && m.used > m.Amount
	}
	mark := func(a *account) {
		for d := range a.overdrawn {
			a.overdrawn[d] = isCost(d) && a.used[d] > a.limit[d]
		}
	}
	for _, m := range t.unfinished {
		mark(&m.account)
		for _, d := range m.delegations {
			mark(&d.account)
		}
	}
}

// hold adds an action's charge to what is held, or with the sign -1 gives it back.
func (t *Tenant) hold(a *action, sign int64) {
	for _, account := range a.mission.accounts(a.actor.delegation) {
		for d, amount := range a.charge {
			account.held[d] = add(account.held[d], sign*amount)
		}
	}
	for _, m := range t.metersOf(a.mission, a.actor) {
		m.held = add(m.held, sign*a.charge[m.dimension])
	}
}

// use changes what a dispatched action has used. A meter refunds only what it counted.
func (t *Tenant) use(a *action, change mission.Amounts) {
	for _, account := range a.mission.accounts(a.actor.delegation) {
		for d, amount := range change {
			account.used[d] = spend(account.used[d], amount)
		}
	}
	for _, m := range t.metersOf(a.mission, a.actor) {
		if amount := change[m.dimension]; amount > 0 || a.dispatchedAt >= m.from && a.dispatchSeq > m.since {
			m.used = spend(m.used, amount)
		}
	}
}
