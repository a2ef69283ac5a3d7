package app

import (
	"cmp"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

const minuteMS = 60_000

// FormatLimit writes a limit as --limit takes it.
func FormatLimit(limit api.Limit) string {
	short := map[int64]string{1000: "second", minuteMS: "minute"}
	window := cmp.Or(string(limit.Window()), short[limit.WindowMS], yamlfile.FormatDuration(limit.WindowMS))
	d, _ := contract.ParseDimension(limit.Dimension)
	return DimensionName(d) + "=" + missionfile.FormatAmount(d, limit.Amount) + "/" + window
}

// PrintLimits prints a table of limits with their use.
func (a *App) PrintLimits(limits []api.LimitView, now int64) {
	if len(limits) == 0 {
		a.Printf("No limits.\n")
		return
	}
	var rows [][]any
	for _, view := range limits {
		d, _ := contract.ParseDimension(view.Dimension)
		amount := func(n int64) string { return missionfile.FormatAmount(d, n) }
		left := Plain.Of(amount(max(view.Amount-view.Used-view.Held, 0)))
		if view.Used+view.Held >= view.Amount {
			left.Style = Red
		}
		if view.Overdrawn {
			left.Text = "overdrawn"
		}
		wait := yamlfile.FormatDuration(max(view.ResetsAt-now+minuteMS-1, minuteMS) / minuteMS * minuteMS)
		rows = append(rows, []any{FormatLimit(view.Limit), amount(view.Used), amount(view.Held), left,
			yamlfile.FormatTime(view.ResetsAt) + " (within " + wait + ")"})
	}
	a.Table([]string{"LIMIT", "USED", "HELD", "LEFT", "RESETS"}, rows)
	if slices.ContainsFunc(limits, func(view api.LimitView) bool { return view.Overdrawn }) {
		a.Printf("Until it resets or is raised, an overdrawn limit admits nothing in the missions that have spent any of it.\n")
	}
}
