package contract

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/signing/cj1"
)

// Unlimited is the budget that never runs out, and the largest amount.
const Unlimited int64 = cj1.MaxInt

// A Dimension is one of the twelve things that a mission budgets.
type Dimension int

// The dimensions. Those from MaxCostMicros to MaxBytesEgress make up a Cost.
const (
	MaxActions Dimension = iota
	MaxCostMicros
	MaxTokens
	MaxRuntimeMS
	MaxNetworkCalls
	MaxBytesWritten
	MaxBytesEgress
	MaxIrreversibleActions
	MaxFailures
	MaxConcurrency
	MaxDelegations
	MaxDelegationDepth

	// Dimensions is how many there are: "for d := range Dimensions" visits each.
	Dimensions
)

var dimensionNames = [Dimensions]string{
	"max_actions", "max_cost_micros", "max_tokens", "max_runtime_ms", "max_network_calls",
	"max_bytes_written", "max_bytes_egress", "max_irreversible_actions", "max_failures",
	"max_concurrency", "max_delegations", "max_delegation_depth",
}

// String returns the dimension's name in a budget, such as "max_tokens".
func (d Dimension) String() string { return dimensionNames[d] }

// CostName returns the dimension's name in a Cost, such as "tokens".
func (d Dimension) CostName() string { return strings.TrimPrefix(d.String(), "max_") }

// IsCost reports whether an action can declare an amount of d.
func (d Dimension) IsCost() bool { return MaxCostMicros <= d && d <= MaxBytesEgress }

// ParseDimension finds a dimension by either of its names.
func ParseDimension(name string) (Dimension, bool) {
	for d := range Dimensions {
		if name == d.String() || name == d.CostName() {
			return d, true
		}
	}
	return 0, false
}

// A Budget has a limit for every dimension. Zero means zero.
//
//	contract.Budget{contract.MaxActions: 500, contract.MaxConcurrency: 4}
type Budget [Dimensions]int64

// UnlimitedBudget returns a budget that limits nothing.
func UnlimitedBudget() Budget {
	var b Budget
	for d := range b {
		b[d] = Unlimited
	}
	return b
}

// MarshalJSON writes an object with all twelve dimensions.
func (b Budget) MarshalJSON() ([]byte, error) {
	named := make(map[string]int64, Dimensions)
	for d := range Dimensions {
		named[d.String()] = b[d]
	}
	return json.Marshal(named)
}

// UnmarshalJSON requires exactly the twelve dimensions.
func (b *Budget) UnmarshalJSON(text []byte) error {
	var named map[string]int64
	if err := cj1.Unmarshal(text, &named); err != nil {
		return err
	}
	for d := range Dimensions {
		limit, ok := named[d.String()]
		if !ok {
			return fmt.Errorf("the budget has no %s", d)
		}
		b[d] = limit
	}
	if len(named) != len(b) {
		return fmt.Errorf("the budget has more than the %d known dimensions", len(b))
	}
	return nil
}

// A Cost gives amounts by Dimension.CostName: "cost_micros", "tokens",
// "runtime_ms", "network_calls", "bytes_written" and "bytes_egress".
type Cost map[string]int64

// Validate refuses unknown dimensions and negative amounts.
func (c Cost) Validate() error {
	if name, fault := c.check(); fault != "" {
		return Problem{"cost", name, fault}
	}
	return nil
}

func (c Cost) check() (string, Fault) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if d, ok := ParseDimension(name); !ok || !d.IsCost() || name != d.CostName() {
			return name, faultDimension
		}
		if !validAmount(c[name]) {
			return name, faultRange
		}
	}
	return "", ""
}

func validAmount(n int64) bool { return 0 <= n && n <= Unlimited }
