package fsm

import (
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/budget"
)

func Ops() []api.Op { return sortedKeys(ops) }

// CheckTotals recounts every running total from the things that it counts.
func (s *State) CheckTotals() error {
	for _, t := range s.tenants {
		var tenantHeld budget.Amounts
		for id, m := range t.Missions {
			held, running, stepHolds := map[string]budget.Amounts{}, map[string]int64{}, map[string]int64{}
			unsettled := map[string]budget.Amounts{}
			for _, a := range m.Actions {
				for _, link := range m.accounts(a.Delegation) {
					if a.Unsettled {
						unsettled[link.Holder] = sum(unsettled[link.Holder], a.Charge)
					}
					switch a.Status {
					case api.ActionAdmitted:
						held[link.Holder] = sum(held[link.Holder], a.Charge)
					case api.ActionDispatched:
						running[link.Holder]++
					}
				}
				if a.Status == api.ActionAdmitted {
					stepHolds[a.Step]++
					tenantHeld = sum(tenantHeld, a.Charge)
					if m.requireActive() != nil {
						return fmt.Errorf("%s is not active but has an admission", id)
					}
				}
			}
			accounts, live := map[string]*budget.Account{holderMission: &m.Account}, map[string]int64{}
			for name, d := range m.Delegations {
				accounts["delegation:"+name] = &d.Account
				for _, link := range m.accounts(d.Parent) {
					if d.Ended == "" {
						live[link.Holder]++
					}
				}
			}
			if err := m.checkCredentials(); err != nil {
				return err
			}
			for holder, account := range accounts {
				for d := range contract.Dimensions {
					// A sum that has saturated stays too low until its actions have ended.
					got, want := account.Unsettled[d], unsettled[holder][d]
					if got > want || got < want && d.IsCost() && account.Limit[d] < contract.Unlimited/2 && account.Used[d] < contract.Unlimited {
						return fmt.Errorf("%s of %s has %d of %s unsettled, for running actions of %d", holder, id, got, d, want)
					}
				}
				if !holdsMatch(account, held[holder]) || account.Used[contract.MaxConcurrency] != running[holder] || account.Used[contract.MaxDelegations] != live[holder] {
					return fmt.Errorf("%s of %s is out of balance: %+v", holder, id, account)
				}
			}
			for _, meter := range m.Limits {
				if want := held[holderMission][meter.Dimension]; !holdMatches(meter.Dimension, meter.Limit.Amount, meter.Held, want) {
					return fmt.Errorf("a limit of %s holds %d for admissions of %d", id, meter.Held, want)
				}
			}
			for step, use := range m.Steps {
				if use.Held != stepHolds[step] {
					return fmt.Errorf("step %s of %s holds %d uses for %d admissions", step, id, use.Held, stepHolds[step])
				}
			}
		}
		for _, meter := range t.Limits {
			if !holdMatches(meter.Dimension, meter.Limit.Amount, meter.Held, tenantHeld[meter.Dimension]) {
				return fmt.Errorf("the tenant's limit holds %d for admissions of %d", meter.Held, tenantHeld[meter.Dimension])
			}
		}
	}
	return nil
}

func (m *mission) checkCredentials() error {
	actions := map[string]int{}
	for _, a := range m.Actions {
		if a.Delegation != "" && m.Delegations[a.Delegation] == nil {
			return fmt.Errorf("%s has left the state before its action", a.Delegation)
		}
		for d := range m.Delegations.Lineage(a.Delegation) {
			actions[d.Name]++
		}
	}
	var counts credentialCounts
	for name, d := range m.Delegations {
		if counts.add(d); d.Actions != actions[name] || d.IsCredential() && d.Ended != "" && d.Actions == 0 {
			return fmt.Errorf("%s counts %d of %d actions, or should have left the state", name, d.Actions, actions[name])
		}
	}
	if counts != m.credentials {
		return fmt.Errorf("%s counts the credentials %+v, but has %+v", m.id(), m.credentials, counts)
	}
	return nil
}

// holdMatches allows for held costs that saturated, which they can only do where there is no limit.
func holdMatches(d contract.Dimension, limit, held, recounted int64) bool {
	return held == recounted || d.IsCost() && limit == contract.Unlimited && held < recounted
}

func holdsMatch(account *budget.Account, recounted budget.Amounts) bool {
	for d := range contract.Dimensions {
		if !holdMatches(d, account.Limit[d], account.Held[d], recounted[d]) {
			return false
		}
	}
	return true
}

func sum(a, b budget.Amounts) budget.Amounts {
	for d := range a {
		a[d] += b[d]
	}
	return a
}
