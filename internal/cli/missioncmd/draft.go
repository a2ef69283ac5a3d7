package missioncmd

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A draft is a mission file compared with the installed mission.
type draft struct {
	*revision
	file    *missionfile.File
	current *api.MissionView // nil before the first version
	version *client.Version
	// repeats is the earlier version that has exactly this contract, or 0.
	repeats int64
	// waiting is the stored proposal that matches this draft, if any.
	waiting *api.InstallResult
}

type draftOptions struct{ renew, reissue bool }

func (o *draftOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.renew, "renew", false, "count a relative expiry from now, although it has not changed")
	flags.BoolVar(&o.reissue, "reissue", false, "return to an earlier version's settings, as a version that expires a second sooner")
}

func (s *session) draft(f *missionfile.File, o draftOptions) (*draft, error) {
	current, err := s.current(f.ID())
	if err != nil {
		return nil, err
	}
	d := &draft{file: f, current: current}
	m := f.Mission(s.tenant.Now, nil)
	if m.Tenant != s.tenant.Name {
		return nil, app.Usagef("the file is for the tenant %s, and the profile for %s", m.Tenant, s.tenant.Name).
			WithHint("remove the file's tenant, or pass --tenant %s", m.Tenant)
	}
	if current != nil {
		if !o.renew {
			m = f.Mission(s.tenant.Now, &current.Mission)
		}
		if err := checkSuccessor(current, &m); err != nil {
			return nil, err
		}
		if d.repeats, err = s.avoidRollback(current, &m, o); err != nil {
			return nil, err
		}
	}
	if d.version, err = versionOf(s.client.Cluster(), current, f, m); err != nil {
		return nil, err
	}
	d.revision = newRevision(current, d.version, s.tenant.Now)
	d.effects, err = s.bindEffects(d.version)
	return d, err
}

// checkLive refuses a mission that has ended permanently.
func checkLive(m *api.MissionView) *app.Error {
	final := map[api.MissionStatus]api.Code{api.MissionCancelled: api.CodeMissionCancelled, api.MissionCompleted: api.CodeMissionCompleted}
	if code, ended := final[m.Status]; ended {
		return app.Refusedf(code, "the mission %s is %s, which is final", m.MissionID, m.Status)
	}
	return nil
}

func checkSuccessor(current *api.MissionView, m *contract.Mission) error {
	if refusal := checkLive(current); refusal != nil {
		return refusal.WithHint("give the file a new mission_id")
	}
	return checkSameMission(&current.Mission, m)
}

// avoidRollback finds the earlier version, if any, that m would repeat. To
// reissue one, it moves m's expiry a second sooner until m is new: that shows
// in the diff, and cannot widen anything. A file that was reissued before
// arrives at the installed version that way, and so changes nothing.
func (s *session) avoidRollback(current *api.MissionView, m *contract.Mission, o draftOptions) (repeats int64, err error) {
	if digestOf(m) == current.Digest {
		return 0, nil
	}
	seqs := map[string]int64{}
	for v, err := range s.client.Versions(s.ctx, m.MissionID) {
		if err != nil {
			return 0, err
		}
		seqs[v.Digest] = v.Seq
	}
	fresh := *m
	for seq := seqs[digestOf(&fresh)]; seq != 0 && seq != current.Seq; seq = seqs[digestOf(&fresh)] {
		fresh.ExpiresAt -= 1000
	}
	if o.reissue || !o.renew && digestOf(&fresh) == current.Digest {
		*m = fresh
		return 0, nil
	}
	return seqs[digestOf(m)], nil
}

// show prints the draft, and what its author might not expect.
func (d *draft) show(a *app.App) {
	id := d.next.MissionID
	switch {
	case d.unchanged() && !a.JSON:
		a.Printf("No changes: the mission %s is at version %d, as the file describes it.\n", id, d.current.Seq)
	case d.unchanged():
	case d.current == nil:
		d.print(a, fmt.Sprintf("Mission %s, version 1", id))
	case d.sameContract():
		d.print(a, fmt.Sprintf("Mission %s, plan %d -> %d", id, d.current.Plan.Version, d.version.Plan.Version))
	default:
		d.print(a, fmt.Sprintf("Mission %s, version %d -> %d", id, d.current.Seq, d.version.Succession.Seq))
	}
	if d.old == nil {
		return
	}
	if d.file.LifetimeMS > 0 && d.old.ExpiresAt == d.next.ExpiresAt && (d.unchanged() || d.next.ExpiresAt <= d.now) {
		a.Notef("The expiry stays %s; --renew makes it %s from now.\n", describeExpiry(d.next.ExpiresAt, d.now), yamlfile.FormatDuration(d.file.LifetimeMS))
	}
	for _, step := range d.steps {
		if d.file.Steps != nil && !slices.ContainsFunc(d.file.Steps, func(s contract.Step) bool { return s.ID == step.ID }) {
			a.Warnf("step %s (%s) is not in the file, but has started, so it stays in the plan and can still be used", step.ID, describeStep(step))
		}
	}
}

// installable refuses what the cluster would, before anyone is asked to sign it.
func (d *draft) installable() error {
	switch {
	case d.next.ExpiresAt <= d.now:
		hint := "set a later date"
		if d.file.LifetimeMS > 0 {
			hint = "pass --renew to count the expiry from now"
		}
		return app.Refusedf(api.CodeMissionExpired, "this version expired at %s", yamlfile.FormatTime(d.next.ExpiresAt)).WithHint("%s", hint)
	case d.repeats > 0:
		return app.Refusedf(api.CodeVersionRollback, "this exact contract was version %d, and a mission never rolls back, so that nothing signed for an old version counts again", d.repeats).
			WithHint("pass --reissue to install the same settings as a new version that expires a second sooner")
	}
	return nil
}
