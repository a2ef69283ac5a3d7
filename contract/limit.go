package contract

import (
	"cmp"
	"slices"
)

// A Limit is a budget for each hour, day, week or calendar month. A mission has at most
// one for each dimension and window.
type Limit struct {
	// Dimension is a name as in a Budget, from "max_actions" to "max_failures".
	Dimension string `json:"dimension"`
	Amount    int64  `json:"amount"`
	Window    Window `json:"window"`
	// OffsetMS moves the window's start from midnight UTC. See Window.Offset.
	OffsetMS int64 `json:"offset_ms,omitzero"`
}

// A Window is the period of a Limit.
type Window string

// The windows. A week starts on Monday, and a month on its first day.
const (
	Hour  Window = "hour"
	Day   Window = "day"
	Week  Window = "week"
	Month Window = "month"
)

// Windows lists every Window, from the shortest.
func Windows() []Window { return []Window{Hour, Day, Week, Month} }

const (
	minuteMS = 60 * 1000
	hourMS   = 60 * minuteMS
	dayMS    = 24 * hourMS
)

// LengthMS returns the window's length. It is 0 for a month, whose length varies.
func (w Window) LengthMS() int64 {
	switch w {
	case Hour:
		return hourMS
	case Day:
		return dayMS
	case Week:
		return 7 * dayMS
	}
	return 0
}

// Offset returns a limit's OffsetMS, given how long after midnight UTC a day starts: whole minutes, above -24h
// and below 48h. An hour or a day takes only the remainder, so that one meaning has one digest.
func (w Window) Offset(dayStartMS int64) int64 {
	if w == Hour || w == Day {
		return (dayStartMS%w.LengthMS() + w.LengthMS()) % w.LengthMS()
	}
	return dayStartMS
}

// Name identifies a limit within its mission, as in "max_tokens/day".
func (l Limit) Name() string { return l.Dimension + "/" + string(l.Window) }

func compareLimits(a, b Limit) int {
	return cmp.Or(cmp.Compare(a.Dimension, b.Dimension), cmp.Compare(a.Window, b.Window))
}

func (l Limit) check() Fault {
	d, known := ParseDimension(l.Dimension)
	return cmp.Or(unless(known && l.Dimension == d.String(), faultDimension), unless(d <= MaxFailures, faultNoWindow),
		unless(slices.Contains(Windows(), l.Window), faultWindow), unless(0 <= l.Amount && l.Amount < Unlimited, faultRange),
		unless(-dayMS < l.OffsetMS && l.OffsetMS < 2*dayMS && l.OffsetMS%minuteMS == 0 && l.OffsetMS == l.Window.Offset(l.OffsetMS), faultOffset))
}

// compareLimits counts a limit whose window moves as removed, since the new window may start with less use.
func (c *Change) compareLimits(old, next []Limit) {
	sameWindows := func(a Limit) func(Limit) bool {
		return func(b Limit) bool { return compareLimits(a, b) == 0 && a.OffsetMS == b.OffsetMS }
	}
	for _, l := range next {
		if i := slices.IndexFunc(old, sameWindows(l)); i >= 0 {
			c.compareAmounts("limits:", old[i].Amount, l.Amount, "raised:"+l.Name(), "lowered:"+l.Name())
		} else {
			c.note(false, "limits:added:"+l.Name())
		}
	}
	for _, l := range old {
		if !slices.ContainsFunc(next, sameWindows(l)) {
			c.note(true, "limits:removed:"+l.Name())
		}
	}
}
