package missioncmd

import (
	"fmt"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
)

// doubled is the amount that is offered for a budget or limit that is spent.
func doubled(s app.Spent) int64 { return min(2*s.Used, contract.Unlimited-1) }

// offerMore follows a renewal, which starts no budget afresh. It says what is spent and,
// if it may ask, offers a version with more. --yes never raises anything, since it
// stands for a file that its user has read. It returns what is still spent.
func (s *session) offerMore(id, path string, mayAsk bool) ([]app.Spent, error) {
	a := s.app
	current, err := s.current(id)
	if err != nil || current == nil {
		return nil, err
	}
	spent := app.SpentOf(&current.MissionSummary)
	next := current.Mission
	next.Limits = slices.Clone(next.Limits)
	for _, one := range spent {
		denied, section := "every action that needs it", "budget"
		if one.StopsAll() {
			denied = "every action"
		}
		if one.Window == "" {
			next.Budget[one.Dimension] = doubled(one)
		}
		for i, l := range next.Limits {
			if l.Dimension == one.Dimension.String() && l.Window == one.Window {
				next.Limits[i].Amount, section = doubled(one), "limits"
			}
		}
		a.Warnf("%s, so %s is denied; renewing does not reset it", one, denied)
		a.Notef("For more, raise it to '%s: %s' under %s in %s, and apply that.\n", missionfile.BudgetName(one.Dimension), one.Format(doubled(one)), section, path)
	}
	if len(spent) == 0 || !mayAsk || a.JSON || !a.Interactive() || !a.HasKey(next.Principal) {
		return spent, nil
	}
	if declined := a.Confirm(fmt.Sprintf("Do that now, and sign it as %s?", next.Principal)); declined != nil {
		return spent, nil //nolint:nilerr // the offer may be declined
	}
	d, err := s.draftOnHead(current, next)
	if err != nil {
		return spent, err
	}
	if err := (&applyOptions{yes: true}).install(s, d); err != nil {
		return spent, err
	}
	for _, one := range spent {
		if err := missionfile.SetAmount(path, one.Dimension, one.Window, doubled(one)); err != nil {
			a.Warnf("the mission has the new amount, but set it in %s yourself: %v", path, err)
		}
	}
	return nil, nil
}

// draftOnHead is the version after current that has the contract m and the same plan, whatever any file says.
func (s *session) draftOnHead(current *api.MissionView, m contract.Mission) (*draft, error) {
	version, err := client.NewVersion(s.client.Cluster(), current, m)
	if err != nil {
		return nil, err
	}
	return &draft{revision: newRevision(current, version, s.tenant.Now), file: &missionfile.File{}, current: current, version: version}, nil
}
