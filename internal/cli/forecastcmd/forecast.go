// Package forecastcmd holds the commands about predicted consequences: the
// tenant's forecast policy, assessments, previews, the models and their
// calibration, and the quarantine of agents' memory.
package forecastcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/util/realpath"
)

// Forecast returns "cainctl forecast".
func Forecast(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "forecast",
		Aliases: []string{"forecasts"},
		Short:   "See what an action is expected to do, and how good such forecasts are",
		Long: `Before an action is admitted, its input is assessed, the models forecast its
consequences, and a gate checks them against the tenant's policy ('cainctl policy').
These commands show each stage. None of them runs or authorizes anything.`,
		Example: `  cainctl forecast assess 'find . -name "*.o" -delete'
  cainctl forecast preview --mission fix-build -- rm -r build
  cainctl forecast calibration`,
	}
	cmd.AddCommand(assessCommand(a), previewCommand(a), modelsCommand(a), calibrationCommand(a))
	return cmd
}

func reader(ctx context.Context, a *app.App) (*client.Client, error) {
	s, err := a.Reader(ctx, "operator", "auditor", "authority")
	if err != nil {
		return nil, err
	}
	return s.Client, nil
}

// fileResource names a path as an executor does. An empty one is the working directory.
func fileResource(path string) (string, error) {
	resolved, err := realpath.Resolve(path)
	if err != nil {
		return "", app.Usagef("cannot resolve %.200q: %w", path, err)
	}
	return realpath.Resource(resolved), nil
}
