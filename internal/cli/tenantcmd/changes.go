package tenantcmd

import (
	"github.com/cain42/cain/internal/cli/app"
)

// A changeReport says what a change to a grant or to limits did. A command that
// only shows them leaves it zero, which omits it from the JSON.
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
