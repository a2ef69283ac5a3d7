package mission

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
)

// The budget's dimensions, as indexes into Amounts.
const (
	Actions = iota
	CostMicros
	Tokens
	RuntimeMS
	NetworkCalls
	BytesWritten
	BytesEgress
	Irreversible
	Failures
	Concurrency
	Delegations
	DelegationDepth
	dimensions
)

// Budgets names the dimensions.
var Budgets = [dimensions]string{"max_actions", "max_cost_micros", "max_tokens", "max_runtime_ms", "max_network_calls",
	"max_bytes_written", "max_bytes_egress", "max_irreversible_actions", "max_failures", "max_concurrency",
	"max_delegations", "max_delegation_depth"}

// Amounts has an amount for each dimension.
type Amounts [dimensions]int64

// Dimension finds a budget by its name, and is -1 if there is none.
func Dimension(budget string) int { return slices.Index(Budgets[:], budget) }

// CostDimension finds a cost dimension by its name, which has no "max_".
func CostDimension(name string) (int, bool) {
	d := Dimension("max_" + name)
	return d, CostMicros <= d && d <= BytesEgress
}

// Named returns the amounts that are not zero, by budget.
func (a Amounts) Named() map[string]int64 {
	named := map[string]int64{}
	for d, amount := range a {
		if amount != 0 {
			named[Budgets[d]] = amount
		}
	}
	return named
}

// Merge folds a cost into the amounts: each amount replaces a lower one or, if replace is set, any.
func (a *Amounts) Merge(cost map[string]int64, replace bool) error {
	for name, amount := range cost {
		d, ok := CostDimension(name)
		if !ok || amount < 0 {
			return failure.Malformed.Errorf("%d of %q is not a cost", amount, name)
		}
		if replace || amount > a[d] {
			a[d] = amount
		}
	}
	return nil
}
