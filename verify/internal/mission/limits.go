package mission

import (
	"cmp"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// Lengths of time, in milliseconds.
const (
	minute = 60_000
	Hour   = 60 * minute
	Day    = 24 * Hour
)

// A Limit is a budget for each hour, day, week or month.
type Limit struct {
	Dimension string `json:"dimension"`
	Amount    int64  `json:"amount"`
	Window    string `json:"window"`
	OffsetMS  int64  `json:"offset_ms,omitzero"`
}

func (l Limit) name() string { return l.Dimension + "/" + l.Window }

func (l Limit) valid() bool {
	var offsetFits bool
	switch l.Window {
	case "hour":
		offsetFits = 0 <= l.OffsetMS && l.OffsetMS < Hour
	case "day":
		offsetFits = 0 <= l.OffsetMS && l.OffsetMS < Day
	case "week", "month":
		offsetFits = -Day < l.OffsetMS && l.OffsetMS < 2*Day
	}
	d := Dimension(l.Dimension)
	return offsetFits && l.OffsetMS%minute == 0 && Actions <= d && d <= Failures && 0 <= l.Amount && l.Amount < wire.Max
}

func (c *Contract) validateLimits() error {
	var names []string
	for _, l := range c.Windowed {
		if !l.valid() {
			return failure.Contract.Errorf("the limit %q is invalid", l.name())
		}
		names = append(names, l.name())
	}
	switch {
	case !isSet(names):
		return failure.Contract.Errorf("limits is not a sorted set")
	case c.TimeoutMS != 0 && (c.TimeoutMS < 1000 || c.TimeoutMS > 30*Day):
		return failure.Contract.Errorf("approval_timeout is not between a second and 30 days")
	}
	return nil
}

// limitLike finds the limit that differs from l in its amount at most.
func (c *Contract) limitLike(l Limit) (Limit, bool) {
	for _, own := range c.Windowed {
		if l.Amount = own.Amount; l == own {
			return own, true
		}
	}
	return Limit{}, false
}

// WaitingMS is how long a request for approval waits.
func (c *Contract) WaitingMS() int64 { return cmp.Or(c.TimeoutMS, Hour) }

// ApprovedMS is how long an approval can be used.
func (c *Contract) ApprovedMS() int64 { return cmp.Or(c.TimeoutMS, 15*minute) }
