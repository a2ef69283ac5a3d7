package app

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// PrintStop says what a stop did to the open actions of a mission, or with none
// named, of the whole tenant.
func (a *App) PrintStop(ctx context.Context, reader *client.Client, mission string, stop api.StopResult) {
	a.PrintVoided(stop.Voided)
	a.Printf("In flight, and perhaps still running: %d\n", len(stop.InFlight))
	if len(stop.InFlight) > 0 {
		// The stop is certified already; the summaries only add to the ids.
		open, _ := client.Collect(reader.Actions(ctx, mission, ""))
		views := map[string]api.ActionView{}
		for _, action := range open {
			views[action.AuthorizationID] = action
		}
		var rows [][]any
		for _, id := range stop.InFlight {
			view := views[id]
			rows = append(rows, []any{"  " + id, view.MissionID, view.Actor, view.Class, view.Summary})
		}
		a.Table(nil, rows)
	}
	if stop.WrittenOff > 0 {
		a.Printf("Never reported, and no longer listed: %d\n", stop.WrittenOff)
	}
}

// PrintVoided lists the admissions that a command voided.
func (a *App) PrintVoided(ids []string) { a.PrintCounted("Voided, and will not run", ids) }

// PrintCounted prints a title with the number of items, and then each of them.
func (a *App) PrintCounted(title string, items []string) {
	a.Printf("%s: %d\n", title, len(items))
	for _, item := range items {
		a.Printf("  %s\n", item)
	}
}
