package budget

import "github.com/cain42/cain/contract"

// A running action's charge is unsettled while its executor may still lower it. No rule depends on
// this: it tells a caller that was refused whether waiting could help.

// MarkUnsettled follows the Spend of a charge at record spentSeq.
func (c Chain) MarkUnsettled(charge Amounts, spentSeq int64) { c.markUnsettled(charge, 1, spentSeq) }

// ClearUnsettled undoes MarkUnsettled.
func (c Chain) ClearUnsettled(charge Amounts, spentSeq int64) { c.markUnsettled(charge, -1, spentSeq) }

func (c Chain) markUnsettled(charge Amounts, sign, spentSeq int64) {
	for d := range contract.Dimensions {
		if !d.IsCost() && d != contract.MaxConcurrency {
			charge[d] = 0
		}
	}
	for _, link := range c {
		link.Ledger.markUnsettled(&charge, sign, spentSeq)
	}
}

func (a *Account) markUnsettled(amounts *Amounts, sign, _ int64) {
	for d, amount := range amounts {
		a.Unsettled[d] = max(Add(a.Unsettled[d], sign*amount), 0)
	}
}

func (ms Meters) markUnsettled(amounts *Amounts, sign, spentSeq int64) {
	for i := range ms {
		if m := &ms[i]; spentSeq >= m.Since {
			m.Unsettled = max(Add(m.Unsettled, sign*amounts[m.Dimension]), 0)
		}
	}
}

// unsettled leaves out earlier windows, whose refunds make no room in the one that contains now.
func (m *Meter) unsettled(now int64) int64 {
	if start, _ := window(&m.Limit, now); start != m.Start {
		return 0
	}
	return m.Unsettled
}
