package missioncmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
)

// A Widening is a mission's next version: the installed one, with lines added.
type Widening struct {
	app     *app.App
	draft   *draft
	planner string
}

// Widen builds the version from the cluster's head, so that it takes in nothing of a file that is not applied yet. It
// keeps the plan and the expiry. It fails if the mission is stopped, or a key that the version needs is not available.
func Widen(ctx context.Context, a *app.App, reader *client.Client, id string, lines ...missionfile.Line) (*Widening, error) {
	tenant, err := reader.Tenant(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{app: a, ctx: ctx, client: reader, tenant: tenant}
	current, err := reader.Mission(ctx, id)
	if err != nil {
		return nil, err
	}
	if current.Status != api.MissionActive { // a new version would restart a revoked mission
		return nil, app.Failf("the mission is %s", current.Status)
	}
	if digestOf(&current.Mission) != current.Digest {
		return nil, app.Failf("the contract that the node reports does not have the mission's digest")
	}
	planners, err := s.namesWithRole(api.RolePlanner)
	if err != nil {
		return nil, err
	}
	planner := slices.IndexFunc(planners, a.HasKey)
	if planner < 0 {
		return nil, app.Usagef("a new version needs a planner's key, and none is beside the profile")
	}
	for _, name := range []string{current.Mission.Principal, current.Authority} {
		if !a.HasKey(name) {
			return nil, app.Usagef("a new version needs the key of %s, which is not beside the profile", name)
		}
	}
	d, next := &draft{current: &current}, missionfile.With(current.Mission, lines...)
	if _, err := s.avoidRollback(&current, &next, draftOptions{reissue: true}); err != nil {
		return nil, err
	}
	if d.version, err = client.NewVersion(reader.Cluster(), &current, next); err != nil {
		return nil, err
	}
	d.version.Plan.Steps = current.Plan.Steps
	d.revision = newRevision(&current, d.version, tenant.Now)
	return &Widening{app: a, draft: d, planner: planners[planner]}, nil
}

// Head returns the version that is being widened.
func (w *Widening) Head() *api.MissionView { return w.draft.current }

// Unchanged reports whether the mission has the lines already.
func (w *Widening) Unchanged() bool { return w.draft.sameContract() }

// Sign shows the diff, and signs without asking: the caller has the principal's consent.
func (w *Widening) Sign() (args api.InstallArgs, err error) {
	a, d := w.app, w.draft
	d.print(a, fmt.Sprintf("Mission %s, version %d -> %d", d.next.MissionID, d.current.Seq, d.version.Succession.Seq))
	var signers [3]contract.Signer
	for i, name := range []string{d.current.Authority, w.planner, d.next.Principal} {
		if signers[i], err = a.Signer(name); err != nil {
			return args, err
		}
	}
	return d.version.Sign(signers[0], signers[1], signers[2])
}

// Install sends what Sign returned, as the mission's authority.
func (w *Widening) Install(ctx context.Context, args api.InstallArgs) (client.Certificate, error) {
	author, err := w.app.ClientFor(w.Head().Authority)
	if err != nil {
		return client.Certificate{}, err
	}
	done, err := author.InstallMission(ctx, args)
	if err == nil {
		w.app.Printf("%s version %d of the mission %s, signed by %s, %s and %s.\n", app.Green.Of("Installed"), done.Result.Seq, args.MissionID,
			w.draft.next.Principal, w.Head().Authority, w.planner)
	}
	return done.Certificate, err
}
