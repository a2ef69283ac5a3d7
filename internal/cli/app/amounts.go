package app

import (
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// Cost reads the NAME=AMOUNT values of --cost. With none it returns nil.
func Cost(pairs []string) (contract.Cost, error) {
	return amounts("--cost", pairs, contract.Dimension.IsCost, contract.Dimension.CostName)
}

// Budget reads the NAME=AMOUNT values of --budget. With none it returns nil.
func Budget(pairs []string) (map[string]int64, error) {
	return amounts("--budget", pairs, func(contract.Dimension) bool { return true }, contract.Dimension.String)
}

// DimensionName is what flags and tables call a dimension.
func DimensionName(d contract.Dimension) string {
	return strings.TrimPrefix(missionfile.BudgetName(d), "max_")
}

// BudgetNames lists dimensions, given by their names in the API, as a mission file names them.
func BudgetNames(dimensions []string) string {
	names := slices.Clone(dimensions)
	for i, name := range names {
		if d, ok := contract.ParseDimension(name); ok {
			names[i] = missionfile.BudgetName(d)
		}
	}
	return strings.Join(names, ", ")
}

// amounts reads NAME=AMOUNT pairs, in the dimensions that allowed accepts,
// and names each as key does.
func amounts(flag string, pairs []string, allowed func(contract.Dimension) bool, key func(contract.Dimension) string) (map[string]int64, error) {
	var known []string
	byName := map[string]contract.Dimension{}
	for d := range contract.Dimensions {
		if allowed(d) {
			known = append(known, DimensionName(d))
			byName[DimensionName(d)], byName[d.CostName()] = d, d
		}
	}
	var parsed map[string]int64
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, Usagef("%s %.80q is not of the form name=amount", flag, pair)
		}
		name, text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "max_"), strings.TrimSpace(text)
		d, ok := byName[name]
		if !ok {
			return nil, Usagef("%s has no %.80q%s", flag, name, yamlfile.Suggest(name, known))
		}
		if _, repeated := parsed[key(d)]; repeated {
			return nil, Usagef("%s gives %s twice", flag, DimensionName(d))
		}
		amount, err := missionfile.ParseAmount(d, text)
		if name != DimensionName(d) { // the name gives the unit, as runtime_ms does
			amount, err = yamlfile.ParseCount(text)
		}
		if err != nil {
			return nil, Usagef("%s %s: %.80q %w", flag, name, text, err)
		}
		if parsed == nil {
			parsed = map[string]int64{}
		}
		parsed[key(d)] = amount
	}
	return parsed, nil
}
