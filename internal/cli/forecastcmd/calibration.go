package forecastcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
)

func calibrationCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "calibration",
		Short: "Compare the tenant's forecasts with what was observed",
		Long: `Each effect that an observation could confirm or rule out is one trial, sorted
into ten bins by its forecast probability. Where forecasts are well calibrated, a
bin's effects are observed about as often as forecast. A bin with few trials says
little.

The Brier score is the mean squared error: 0 is perfect, and always forecasting
50% scores 0.25. Only effects are scored, never the harm that follows from them.`,
		Example: `  cainctl forecast calibration
  cainctl forecast calibration --json | jq .drifting`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := reader(cmd.Context(), a)
			if err != nil {
				return err
			}
			view, err := c.Calibration(cmd.Context())
			if err != nil {
				return err
			}
			return a.Result(view, func() { printCalibration(a, view) })
		},
	}
}

func printCalibration(a *app.App, v api.CalibrationView) {
	if v.Scored == 0 {
		a.Printf("No outcome has been scored yet. Only outcomes with an observation, such as those of 'cainctl exec', are scored.\n")
		return
	}
	rows := make([][]any, len(v.Bins))
	for i, bin := range v.Bins {
		rows[i] = []any{fmt.Sprintf("%d-%s", bin.FromBP/100, percent(bin.FromBP+forecast.Whole/10)), bin.Trials}
		for _, bp := range []*int64{bin.ForecastBP, bin.ObservedBP} {
			if bp != nil {
				rows[i] = append(rows[i], bar(*bp)+" "+percent(*bp))
			} else {
				rows[i] = append(rows[i], "-")
			}
		}
	}
	a.Table([]string{"BIN", "TRIALS", "FORECAST", "OBSERVED"}, rows)
	a.Printf("\n")
	a.Field("Scored outcomes", fmt.Sprint(v.Scored))
	if v.BrierBP != nil {
		a.Field("Brier score", fmt.Sprintf("%.4f (0 is perfect; always forecasting 50%% scores 0.25)", float64(*v.BrierBP)/forecast.Whole))
	}
	var classes []string
	for _, class := range []forecast.ErrorClass{forecast.AsPredicted, forecast.OverPredicted, forecast.UnderPredicted, forecast.NotObserved} {
		classes = append(classes, fmt.Sprintf("%d %s", v.Classes[class], strings.ToLower(strings.ReplaceAll(string(class), "_", " "))))
	}
	a.Field("Classes", join(classes))
	a.Field("Divergences", fmt.Sprintf("%d material", v.Material))
	a.Field("Drift", describeDrift(v))
	a.Field("Corpus head", v.CorpusHead)
}

func describeDrift(v api.CalibrationView) string {
	const minEarlier = 10 // below which the test for drift does not run
	d, state := v.Drift, "none found"
	if d.Earlier < minEarlier {
		return fmt.Sprintf("too few outcomes to tell: the latest %d are compared with %d or more earlier ones", forecast.DriftWindow, minEarlier)
	}
	if v.Drifting {
		state = "DRIFTING"
	}
	return fmt.Sprintf("%s: %d of the latest %d were worse than forecast, and %d of %d earlier", state, d.RecentSurprises, d.Recent, d.EarlierSurprises, d.Earlier)
}
