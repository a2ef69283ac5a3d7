package forecastcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
)

// PrintForecast prints a forecast within 100 columns: its modelled dimensions,
// worst first, then the others, the uncertainties and the blast radius.
func PrintForecast(a *app.App, f *forecast.Forecast) {
	var rows [][]any
	for _, dimension := range worstFirst(f) {
		rows = append(rows, consequenceRow(dimension, f.Consequences[dimension].Estimate))
	}
	if len(rows) > 0 {
		a.Table([]string{"CONSEQUENCE", "", "EXPECTED", "IMPACT", "PROB.", "REVERSAL", "MITIGATION"}, rows)
		a.Printf("\n")
	}
	dimensions := func(state forecast.State) string {
		return join(slices.DeleteFunc(forecast.Dimensions(), func(d string) bool { return f.Consequences[d].State != state }))
	}
	a.Field("Not modelled", dimensions(forecast.NotModeled))
	a.Field("Not applicable", dimensions(forecast.NotApplicable))
	printUncertainty(a, f)
	printRadius(a, f.BlastRadius)
}

// worstFirst lists the modelled dimensions by descending expected value.
func worstFirst(f *forecast.Forecast) []string {
	modelled := slices.DeleteFunc(forecast.Dimensions(), func(d string) bool { return f.Consequences[d].Estimate == nil })
	slices.SortStableFunc(modelled, func(x, y string) int {
		return cmp.Compare(f.Consequences[y].ExpectedBP, f.Consequences[x].ExpectedBP)
	})
	return modelled
}

func consequenceRow(dimension string, e *forecast.Estimate) []any {
	style := app.Plain
	switch {
	case e.ExpectedBP >= forecast.Whole/2:
		style = app.Red
	case e.ExpectedBP >= forecast.Whole/4:
		style = app.Yellow
	}
	mitigation := "none"
	if e.Mitigation != nil {
		_, left := e.Residual()
		mitigation = fmt.Sprintf("%s → %s", e.Mitigation.Name, percent(left))
	}
	return []any{dimension, style.Of(bar(e.ExpectedBP)), percent(e.ExpectedBP), percent(e.ImpactBP), percent(e.ProbabilityBP),
		strings.ToLower(string(e.Reversibility)), mitigation}
}

func printUncertainty(a *app.App, f *forecast.Forecast) {
	var measured, unquantified []string
	for _, name := range forecast.Uncertainties() {
		if m := f.Uncertainty[name]; m.BP != nil {
			measured = append(measured, name+" "+percent(*m.BP))
		} else if m.State == forecast.Unquantified {
			unquantified = append(unquantified, name)
		}
	}
	a.Field("Uncertainty", join(measured))
	a.Field("Unquantified", join(unquantified))
}

func printRadius(a *app.App, r forecast.BlastRadius) {
	const shown = 4
	caveat := "may be incomplete"
	if r.Truncated {
		caveat = "incomplete: the analysis stopped at its limit"
	}
	a.Field("Blast radius", caveat)
	labels := []string{"  known", "  likely", "  possible", "  unknown"}
	for i, members := range [][]string{r.Known, r.Likely, r.Possible, r.Unknown} {
		text := join(members[:min(len(members), shown)])
		if len(members) > shown {
			text += fmt.Sprintf(" and %d more", len(members)-shown)
		}
		a.Field(labels[i], text)
	}
}
