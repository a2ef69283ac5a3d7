package replay

import (
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

type limit struct {
	Dimension string `json:"dimension"`
	Amount    int64  `json:"amount"`
	WindowMS  int64  `json:"window_ms"`
	OffsetMS  int64  `json:"offset_ms"`
	Monthly   bool   `json:"calendar_month,omitzero"`
}

func (l limit) windowStart(now int64) int64 {
	if l.Monthly {
		daysBefore := int64(time.UnixMilli(now-l.OffsetMS).UTC().Day() - 1)
		return limit{WindowMS: mission.Day, OffsetMS: l.OffsetMS}.windowStart(now) - daysBefore*mission.Day
	}
	return now - ((now-l.OffsetMS)%l.WindowMS+l.WindowMS)%l.WindowMS
}

// A meter is a limit of a mission, a grant or a tenant, with its use in one window.
type meter struct {
	limit
	dimension         int
	start, used, held int64
	overdrawn         bool
	// It has counted the actions dispatched from this time on, and after this tenant_seq.
	from, since int64
}

type meters []*meter

func newMeter(l limit, r *Record) *meter {
	start := l.windowStart(r.At)
	return &meter{limit: l, dimension: mission.Dimension("max_" + strings.TrimPrefix(l.Dimension, "max_")), start: start, from: start, since: r.Seq}
}

// roll moves the meter to the window of a time.
func (m *meter) roll(now int64) {
	if start := m.windowStart(now); start != m.start {
		m.start, m.from, m.used, m.overdrawn = start, start, 0, false
	}
}

// replaced returns meters for a grant's or tenant's new limits. Nothing is held then, as the admissions were voided.
func (old meters) replaced(limits []limit, r *Record, rules olderRules) (list meters, err error) {
	for _, l := range limits {
		if l.WindowMS < 0 || l.Monthly != (l.WindowMS == 0) || l.Monthly && rules.hasNoMonths {
			return nil, failure.Malformed.Errorf("the window of the limit on %q is invalid", l.Dimension)
		}
		m := newMeter(l, r)
		if m.dimension < 0 || m.dimension > mission.Irreversible {
			return nil, failure.Malformed.Errorf("the limit on %q is invalid", l.Dimension)
		}
		for _, o := range old {
			if o.roll(r.At); o.dimension == m.dimension && o.WindowMS == m.WindowMS && o.start == m.start {
				m.used, m.since, m.overdrawn = o.used, o.since, o.overdrawn && o.used > m.Amount
			}
		}
		list = append(list, m)
	}
	return list, nil
}

// missionWindows are in the order in which a mission keeps its meters.
var missionWindows = []struct {
	name string
	limit
}{
	{"month", limit{Monthly: true}},
	{"week", limit{WindowMS: 7 * mission.Day, OffsetMS: 4 * mission.Day}}, // 5 January 1970 was a Monday
	{"day", limit{WindowMS: mission.Day}},
	{"hour", limit{WindowMS: mission.Hour}},
}

// reviseMeters follows a new version. The meters of removed limits stay, with no cap, up to 64 in all.
func (m *missionState) reviseMeters(r *Record) {
	old, removed := m.meters, slices.Clone(m.meters)
	m.meters = nil
	for _, window := range missionWindows {
		for _, l := range m.contract.Windowed {
			if l.Window != window.name {
				continue
			}
			next := newMeter(limit{l.Dimension, l.Amount, window.WindowMS, window.OffsetMS + l.OffsetMS, window.Monthly}, r)
			if m.createdAt >= next.start {
				next.used, next.since = m.account.used[next.dimension], 0
			}
			for _, o := range old {
				if o.roll(r.At); o.dimension != next.dimension || o.start < next.start {
					continue
				}
				if o.used > next.used {
					next.used, next.from, next.since = o.used, o.from, o.since
				}
				if o.WindowMS == next.WindowMS && o.OffsetMS == next.OffsetMS {
					next.overdrawn = o.overdrawn && o.used > next.Amount
					removed = slices.DeleteFunc(removed, func(other *meter) bool { return other == o })
				}
			}
			m.meters = append(m.meters, next)
		}
	}
	for _, o := range removed[:min(len(removed), 64-len(m.meters))] {
		o.Amount, o.overdrawn = wire.Max, false
		m.meters = append(m.meters, o)
	}
}

// metersOf returns the meters that a caller in a mission is charged to, in their present windows.
func (t *Tenant) metersOf(in *missionState, who caller) meters {
	list := slices.Concat(in.meters, who.root.meters, t.meters)
	for _, m := range list {
		m.roll(t.now)
	}
	return list
}
