package missioncmd

import (
	"cmp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// printSpend prints a mission's model calls by day and model, if it has made any.
func printSpend(a *app.App, spend []api.ModelSpend) {
	if len(spend) == 0 {
		return
	}
	var rows [][]any
	addRow := func(day, model string, s api.ModelSpend) {
		rows = append(rows, []any{day, model, yamlfile.FormatCount(s.Calls), yamlfile.FormatCount(s.Errors),
			yamlfile.FormatCount(s.Tokens), yamlfile.FormatMoney(s.CostMicros)})
	}
	var total api.ModelSpend
	for _, s := range spend {
		addRow(cmp.Or(s.Day, "earlier"), cmp.Or(s.Model, "other models"), s)
		total.Calls, total.Errors = total.Calls+s.Calls, total.Errors+s.Errors
		total.Tokens, total.CostMicros = min(total.Tokens+s.Tokens, contract.Unlimited), min(total.CostMicros+s.CostMicros, contract.Unlimited)
	}
	if len(spend) > 1 {
		addRow("total", "", total)
	}
	a.Printf("\n")
	a.Table([]string{"DAY (UTC)", "MODEL", "CALLS", "ERRORS", "TOKENS", "COST"}, rows)
}
