package client

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A Version is a mission's next version, not yet signed. To use a plan of your
// own, replace Plan.Steps before Sign.
type Version struct {
	Mission    contract.Mission
	Succession contract.Succession
	Plan       contract.Plan
	// Change is what the principal should see before approving.
	Change contract.Change
	// EffectsDigest, if set for a first version, goes into the principal's approval; see contract.Approval.
	EffectsDigest string
}

// NextVersion reads the mission's current version, if any, and calls NewVersion.
func (c *Client) NextVersion(ctx context.Context, mission contract.Mission) (*Version, error) {
	current, err := c.Mission(ctx, mission.MissionID)
	if CodeOf(err) == api.CodeMissionNotFound {
		return NewVersion(c.Cluster(), nil, mission)
	} else if err != nil {
		return nil, err
	}
	return NewVersion(c.Cluster(), &current, mission)
}

// NewVersion makes mission the successor of current, or the first version if
// current is nil. Its plan keeps the steps that have started, and has one
// unlimited step for each allowed class. An invalid mission gives its
// contract.Problems, joined.
func NewVersion(cluster string, current *api.MissionView, mission contract.Mission) (*Version, error) {
	// Normalize sorts in place, so it gets a deep copy.
	text, err := cj1.Marshal(mission)
	if err != nil {
		return nil, fmt.Errorf("encode the mission: %w", err)
	}
	next, err := contract.ParseMission(text)
	if err != nil {
		return nil, err
	}
	next.Normalize()
	var problems []error
	for _, problem := range next.Validate(nil) {
		problems = append(problems, problem)
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	digest, err := contract.DigestOf(contract.DomainMission, next)
	if err != nil {
		return nil, err
	}
	v := &Version{
		Mission:    *next,
		Succession: contract.Succession{MissionID: next.MissionID, Seq: 1, NewDigest: digest, At: time.Now().UnixMilli()},
		Plan:       contract.Plan{MissionID: next.MissionID, MissionDigest: digest, Version: 1},
		Change:     contract.Creation(cluster),
	}
	if current != nil {
		v.Succession.Seq, v.Succession.PrevDigest = current.Seq+1, current.Digest
		v.Plan.Version = current.Plan.Version + 1
		v.Change = contract.Classify(&current.Mission, next)
		for _, step := range current.Plan.Steps {
			if current.Steps[step.ID].Started {
				v.Plan.Steps = append(v.Plan.Steps, step)
			}
		}
	}
	for _, class := range next.AllowedActionClasses {
		v.Plan.Steps = withOpenStep(v.Plan.Steps, class)
	}
	return v, nil
}

// withOpenStep adds an unlimited step for class, unless there is one. The step
// is named after the class, or numbered if a step of another shape has that id.
func withOpenStep(steps []contract.Step, class string) []contract.Step {
	open := contract.Step{ID: class, Class: class, MaxUses: contract.Unlimited}
	for n := 2; ; n++ {
		i := slices.IndexFunc(steps, func(s contract.Step) bool { return s.ID == open.ID })
		if i < 0 {
			return append(steps, open)
		}
		if reflect.DeepEqual(steps[i], open) {
			return steps
		}
		open.ID = fmt.Sprintf("%.56s-%d", class, n)
	}
}

// NeedsApproval reports whether the version widens the mission, as a first one does.
func (v *Version) NeedsApproval() bool { return len(v.Change.Widened) > 0 }

// Sign returns the version as InstallMission and ProposeMission take it. The
// principal signs only if the version needs approval, and may be nil.
func (v *Version) Sign(authority, planner, principal contract.Signer) (api.InstallArgs, error) {
	args := api.InstallArgs{MissionID: v.Mission.MissionID}
	var err error
	if args.Mission, err = contract.Sign(authority, contract.DomainMission, v.Mission); err != nil {
		return api.InstallArgs{}, err
	}
	if args.Succession, err = contract.Sign(authority, contract.DomainSuccession, v.Succession); err != nil {
		return api.InstallArgs{}, err
	}
	if args.Plan, err = contract.Sign(planner, contract.DomainPlan, v.Plan); err != nil {
		return api.InstallArgs{}, err
	}
	if principal != nil && v.NeedsApproval() {
		if args.Approval, err = v.Approve(principal); err != nil {
			return api.InstallArgs{}, err
		}
	}
	return args, nil
}

// Approve returns the principal's consent to exactly this widening, for
// api.InstallArgs.Approval. It is also valid for a proposal of the same mission on the same base.
func (v *Version) Approve(principal contract.Signer) (*contract.Signed, error) {
	s := v.Succession
	approval, err := contract.Sign(principal, contract.DomainApproval, contract.Approval{Approver: v.Mission.Principal,
		MissionID: s.MissionID, Seq: s.Seq, PrevDigest: s.PrevDigest, NewDigest: s.NewDigest, Widened: v.Change.Widened,
		EffectsDigest: v.EffectsDigest})
	if err != nil {
		return nil, err
	}
	return &approval, nil
}
