package cli

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

// A changeReport says what a change to a grant or to limits did. A command that
// only shows them leaves it zero, and so out of its JSON.
type changeReport struct {
	Changes []string `json:"changes,omitzero"`
	Voided  []string `json:"voided,omitzero"`
}

func newChangeReport(changes []string) changeReport {
	return changeReport{Changes: append([]string{}, changes...), Voided: []string{}}
}

func (r changeReport) print(a *app.App) {
	if len(r.Changes) == 0 {
		a.Printf("Nothing to change.\n")
	}
	for _, change := range r.Changes {
		a.Printf("%s\n", change)
	}
	if len(r.Voided) > 0 {
		a.PrintVoided(r.Voided)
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
