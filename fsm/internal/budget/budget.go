// Package budget is the arithmetic of spending: accounts that last as long as a mission,
// meters that reset in each time window, and chains of both, which an action is charged to
// atomically.
//
// An amount is held at admission, and then either released or spent. Sums
// saturate at contract.Unlimited, and a total that has saturated stays there,
// since the amount of the overflow is lost.
package budget

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// Amounts has one amount for each dimension.
type Amounts [contract.Dimensions]int64

// Named returns the amounts that are not zero, by dimension name.
func (a Amounts) Named() map[string]int64 {
	named := make(map[string]int64)
	for d := range contract.Dimensions {
		if a[d] != 0 {
			named[d.String()] = a[d]
		}
	}
	return named
}

// Add is addition that saturates.
func Add(a, b int64) int64 { return min(a+b, contract.Unlimited) }

func adjust(total, change int64) int64 {
	if total == contract.Unlimited {
		return total
	}
	return max(Add(total, change), 0)
}

func fits(u api.Usage, want int64) bool {
	return want == 0 || u.Limit == contract.Unlimited || u.Used+u.Held+want <= u.Limit
}

func room(u api.Usage) int64 {
	if u.Limit == contract.Unlimited {
		return contract.Unlimited
	}
	return max(u.Limit-u.Used-u.Held, 0)
}

// failedTooOften is checked for every action: none asks for a failure, yet any may fail.
func failedTooOften(d contract.Dimension, u api.Usage) bool {
	return d == contract.MaxFailures && u.Used > u.Limit
}

// A Moment places a change in log time and in the tenant's records. Seq orders changes within
// one millisecond.
type Moment struct{ At, Seq int64 }

// A Ledger keeps track of spending against limits.
type Ledger interface {
	// shortfall describes the first limit that has no room for want.
	shortfall(want *Amounts, now int64) *api.Details
	// room returns how much more of a dimension fits every limit.
	room(d contract.Dimension, now int64) int64
	hold(a *Amounts, sign int64)
	// use adds change, whose amounts may be negative, to what an action that
	// was dispatched at record spentSeq has used.
	use(change *Amounts, spentSeq int64, now Moment)
	// markUnsettled adds amounts to the unsettled part of the use or, with the sign -1, takes them out of it.
	markUnsettled(a *Amounts, sign, spentSeq int64)

	markOverdrafts(change *Amounts)
	overdraft(missionUsed *Amounts, now int64) *api.Details
	overrun(held *Amounts, now int64) *api.Details
}

// A Link is a Ledger and its owner.
type Link struct {
	Holder string
	Ledger Ledger
}

// A Chain is every Ledger that an action is charged to.
type Chain []Link

// Shortfall describes the first limit that has no room for want, or returns nil.
func (c Chain) Shortfall(want *Amounts, now int64) *api.Details {
	return c.first(func(l Ledger) *api.Details { return l.shortfall(want, now) })
}

// Room returns how much more of a dimension fits every limit, or contract.Unlimited.
func (c Chain) Room(d contract.Dimension, now int64) int64 {
	least := contract.Unlimited
	for _, link := range c {
		least = min(least, link.Ledger.room(d, now))
	}
	return least
}

// first returns the first details that check gives for a ledger, with its holder.
func (c Chain) first(check func(Ledger) *api.Details) *api.Details {
	for _, link := range c {
		if details := check(link.Ledger); details != nil {
			details.Holder = link.Holder
			return details
		}
	}
	return nil
}

// Hold reserves a. The caller has checked Shortfall.
func (c Chain) Hold(a *Amounts) {
	for _, link := range c {
		link.Ledger.hold(a, 1)
	}
}

// Release undoes Hold.
func (c Chain) Release(a *Amounts) {
	for _, link := range c {
		link.Ledger.hold(a, -1)
	}
}

// Spend turns a hold into use.
func (c Chain) Spend(a *Amounts, now Moment) {
	c.Release(a)
	c.Adjust(a, now.Seq, now)
}

// Adjust changes what an action dispatched at record spentSeq has used. It ignores limits:
// what really happened is recorded whatever it cost.
func (c Chain) Adjust(change *Amounts, spentSeq int64, now Moment) {
	for _, link := range c {
		link.Ledger.use(change, spentSeq, now)
	}
}
