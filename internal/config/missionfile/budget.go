package missionfile

import (
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// defaultBudget is enough to try something out, and allows nothing that cannot
// be undone.
var defaultBudget = contract.Budget{
	contract.MaxActions:      100,
	contract.MaxCostMicros:   1e6,
	contract.MaxTokens:       1e6,
	contract.MaxRuntimeMS:    3600e3,
	contract.MaxNetworkCalls: 100,
	contract.MaxBytesWritten: 100e6,
	contract.MaxBytesEgress:  10e6,
	contract.MaxFailures:     20,
	contract.MaxConcurrency:  4,
}

// BudgetName returns a dimension's name without its unit, such as "max_cost".
func BudgetName(d contract.Dimension) string {
	return strings.TrimSuffix(strings.TrimSuffix(d.String(), "_micros"), "_ms")
}

func costName(d contract.Dimension) string { return strings.TrimPrefix(BudgetName(d), "max_") }

func budgetFields() (names []string) {
	for d := range contract.Dimensions {
		names = append(names, BudgetName(d), d.String())
	}
	return slices.Compact(names)
}

func costFields() (names []string) {
	for d := range contract.Dimensions {
		if d.IsCost() {
			names = append(names, costName(d), d.CostName())
		}
	}
	return slices.Compact(names)
}

func units(d contract.Dimension) (parse func(string) (int64, error), format func(int64) string) {
	switch d {
	case contract.MaxCostMicros:
		return yamlfile.ParseMoney, yamlfile.FormatMoney
	case contract.MaxRuntimeMS:
		return yamlfile.ParseDuration, yamlfile.FormatDuration
	case contract.MaxBytesWritten, contract.MaxBytesEgress:
		return yamlfile.ParseBytes, yamlfile.FormatBytes
	}
	return yamlfile.ParseCount, yamlfile.FormatCount
}

// FormatAmount writes an amount of d in its human-readable unit.
func FormatAmount(d contract.Dimension, n int64) string {
	_, format := units(d)
	return format(n)
}

// ParseAmount reads an amount of d in its human-readable unit.
func ParseAmount(d contract.Dimension, text string) (int64, error) {
	return amountParser(d, false)(text)
}

// amountParser also takes a bare number if the field's name gives the unit.
func amountParser(d contract.Dimension, nameHasUnit bool) func(string) (int64, error) {
	parse, _ := units(d)
	return func(text string) (int64, error) {
		if nameHasUnit && strings.Trim(text, "0123456789_,.+eE") == "" {
			return yamlfile.ParseCount(text)
		}
		return parse(text)
	}
}

func (r *reader) readBudget() {
	fields := r.fields["budget"].Fields(budgetFields()...)
	for d := range contract.Dimensions {
		r.budgets[d] = either(fields, d.String(), BudgetName(d))
		r.mission.Budget[d] = yamlfile.Value(r.budgets[d], amountParser(d, fields[d.String()] != nil), defaultBudget[d])
	}
}

func readCost(n *yamlfile.Node) (cost contract.Cost) {
	fields := n.Fields(costFields()...)
	for d := range contract.Dimensions {
		amount := yamlfile.Value(either(fields, d.CostName(), costName(d)), amountParser(d, fields[d.CostName()] != nil), 0)
		if amount > 0 {
			if cost == nil {
				cost = contract.Cost{}
			}
			cost[d.CostName()] = amount
		}
	}
	return cost
}
