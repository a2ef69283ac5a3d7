package governcmd

import (
	"cmp"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/cj1"
)

func checkMission(id string) error {
	if id == "" {
		return nil
	}
	return app.CheckName("mission", id)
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

// after returns now plus the duration that a flag gives.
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
		return nil, app.Usagef("pass only one of %s and %s", forFlag, untilFlag)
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

func formatCost(cost contract.Cost) string {
	var parts []string
	for d := range contract.Dimensions {
		if amount, ok := cost[d.CostName()]; ok {
			parts = append(parts, app.DimensionName(d)+" "+missionfile.FormatAmount(d, amount))
		}
	}
	return join(parts)
}

func parseScope(text string) ([]string, error) {
	patterns, err := missionfile.ExpandPattern(text)
	if err != nil {
		return nil, app.Usagef("--scope %.200q %w", text, err)
	}
	return patterns, nil
}

func join(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// summaryWidth is how much of an action a table's cell shows.
const summaryWidth = 60
