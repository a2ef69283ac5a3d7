package cli

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

const voidedTitle = "Voided, so never to run"

// A changeReport says what a change to a grant or to limits did.
type changeReport struct {
	Changes []string `json:"changes,omitempty"`
	Voided  []string `json:"voided,omitempty"`
}

func (r changeReport) print(a *app.App) {
	if len(r.Changes) == 0 {
		a.Printf("Nothing to change.\n")
	}
	for _, change := range r.Changes {
		a.Printf("%s\n", change)
	}
	if len(r.Voided) > 0 {
		printCounted(a, voidedTitle, r.Voided)
	}
	a.Printf("\n")
}

// eventIDs lists what a command's events of one type were about.
func eventIDs(certificate client.Certificate, kind api.EventType) []string {
	ids := []string{}
	for _, event := range certificate.Record.Events {
		switch {
		case event.Type != kind:
		case kind == api.EventMissionStatus:
			ids = append(ids, event.MissionID)
		default:
			ids = append(ids, event.ID)
		}
	}
	return ids
}

func printCounted(a *app.App, title string, items []string) {
	a.Printf("%s: %d\n", title, len(items))
	for _, item := range items {
		a.Printf("  %s\n", item)
	}
}
