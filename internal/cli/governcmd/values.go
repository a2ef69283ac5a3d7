package governcmd

import (
	"cmp"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cj1"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/missionfile"
	"github.com/cain42/cain/internal/yamlfile"
)

func checkMission(id string) error {
	if id == "" {
		return nil
	}
	return app.CheckName("mission", id)
}

func requireMission(id string) error {
	if id == "" {
		return app.Usagef("no mission is named").WithHint("pass --mission ID or set CAIN_MISSION; 'cainctl mission list' shows them")
	}
	return checkMission(id)
}

// parseStatus reads --status in any letter case. Empty text gives no status.
func parseStatus[T ~string](text string, statuses ...T) (T, error) {
	if text == "" {
		return "", nil
	}
	status, err := yamlfile.OneOf(statuses...)(strings.ReplaceAll(text, "-", "_"))
	if err != nil {
		return "", app.Usagef("--status %.80q %w", text, err)
	}
	return status, nil
}

// after returns the moment that lies a flag's duration after now.
func after(now int64, flag, text string) (int64, error) {
	ms, err := yamlfile.ParseDuration(text)
	switch {
	case err != nil:
		return 0, app.Usagef("%s %.80q %w", flag, text, err)
	case ms == 0 || ms > cj1.MaxInt-now:
		return 0, app.Usagef("%s must be more than 0, and not unlimited", flag).WithHint("leave it out for the longest time allowed")
	}
	return now + ms, nil
}

// deadline reads a pair of flags, a duration and a date, of which one at most is set.
func deadline(now int64, forFlag, duration, untilFlag, date string) (*int64, error) {
	switch {
	case duration != "" && date != "":
		return nil, app.Usagef("there is both %s and %s", forFlag, untilFlag)
	case duration != "":
		at, err := after(now, forFlag, duration)
		return &at, err
	case date == "":
		return nil, nil
	}
	at, err := yamlfile.ParseTime(date)
	if err != nil {
		return nil, app.Usagef("%s %.80q %w", untilFlag, date, err)
	}
	if at <= now {
		return nil, app.Usagef("%s is in the past: %s", untilFlag, yamlfile.FormatTime(at))
	}
	return &at, nil
}

func shortName(d contract.Dimension) string {
	return strings.TrimPrefix(missionfile.BudgetName(d), "max_")
}

// parseAmounts reads NAME=AMOUNT pairs, in the dimensions that allowed accepts,
// and names each as key does.
func parseAmounts(flag string, pairs []string, allowed func(contract.Dimension) bool, key func(contract.Dimension) string) (map[string]int64, error) {
	var known []string
	byName := map[string]contract.Dimension{}
	for d := range contract.Dimensions {
		if allowed(d) {
			known = append(known, shortName(d))
			byName[shortName(d)], byName[d.CostName()] = d, d
		}
	}
	var amounts map[string]int64
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, app.Usagef("%s %.80q is not of the form name=amount", flag, pair)
		}
		name, text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "max_"), strings.TrimSpace(text)
		d, ok := byName[name]
		if !ok {
			return nil, app.Usagef("%s has no %.80q%s", flag, name, yamlfile.Suggest(name, known))
		}
		if _, repeated := amounts[key(d)]; repeated {
			return nil, app.Usagef("%s gives %s twice", flag, shortName(d))
		}
		amount, err := missionfile.ParseAmount(d, text)
		if name != shortName(d) { // the name gives the unit, as runtime_ms does
			amount, err = yamlfile.ParseCount(text)
		}
		if err != nil {
			return nil, app.Usagef("%s %s: %.80q %w", flag, name, text, err)
		}
		if amounts == nil {
			amounts = map[string]int64{}
		}
		amounts[key(d)] = amount
	}
	return amounts, nil
}

func formatCost(cost contract.Cost) string {
	var parts []string
	for d := range contract.Dimensions {
		if amount, ok := cost[d.CostName()]; ok {
			parts = append(parts, shortName(d)+" "+missionfile.FormatAmount(d, amount))
		}
	}
	return join(parts)
}

func parseScope(text string) (string, error) {
	pattern, err := missionfile.ParsePattern(text)
	if err != nil {
		return "", app.Usagef("--scope %.200q %w", text, err)
	}
	return pattern, nil
}

func join(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// brief shortens text for a table's cell.
func brief(text string) string {
	const width = 60
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}
