package budget

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// maxMissionMeters leaves room for removed limits beside the 36 that a contract can have.
const maxMissionMeters = 64

// Revise returns a mission's meters for the limits of a new version. The caller has released every hold.
//
// A limit that is removed goes on counting, with no cap, so that adding it again does not reset it. A new one starts
// with the most use that is known to lie in its window: that of another meter, or all that the mission has used.
func (ms Meters) Revise(limits []contract.Limit, mission *Account, createdAt int64, now Moment) Meters {
	var next Meters
	// Longer windows come first, so that a refusal does not promise room in an hour when the month is spent too.
	for _, w := range slices.Backward(contract.Windows()) {
		for _, limit := range limits {
			if limit.Window != w {
				continue
			}
			m := newMeter(api.LimitOf(limit), now)
			if createdAt >= m.Start {
				m.Used, m.Unsettled, m.Since = mission.Used[m.Dimension], mission.Unsettled[m.Dimension], 0
			}
			for _, old := range ms {
				m.takeOver(old, now.At)
			}
			next = append(next, m)
		}
	}
	for _, old := range ms {
		if len(next) < maxMissionMeters && !slices.ContainsFunc(next, old.sameWindows) {
			old.Limit.Amount, old.Overdrawn = contract.Unlimited, false
			next = append(next, old)
		}
	}
	return next
}

func (m *Meter) takeOver(old Meter, now int64) {
	use := old.view(now)
	if old.Dimension == m.Dimension && old.Start >= m.Start && use.Used > m.Used {
		m.Used, m.Unsettled, m.Since = use.Used, old.Unsettled, old.Since
	}
	if m.sameWindows(old) {
		m.Overdrawn = use.Overdrawn && use.Used > m.Limit.Amount
	}
}

func (m *Meter) sameWindows(other Meter) bool {
	other.Limit.Amount = m.Limit.Amount
	return m.Limit == other.Limit
}

// InForce is View without the limits that a mission has removed.
func (ms Meters) InForce(now int64) []api.LimitView {
	return slices.DeleteFunc(ms.View(now), func(v api.LimitView) bool { return v.Amount == contract.Unlimited })
}
