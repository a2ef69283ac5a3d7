package missioncmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

func approveCommand(a *app.App) *cobra.Command {
	var yes bool
	var digest string
	cmd := &cobra.Command{
		Use:   "approve [MISSION]",
		Short: "Review and sign a proposed version, as its principal",
		Long: `Fetch the proposal for MISSION, work out on this machine what it changes,
show that, and sign exactly that. With no MISSION, list the proposals.

An author can replace a proposal at any time, so with --yes pass --digest too.`,
		Example:           "  cainctl mission approve\n  cainctl mission approve fix-build",
		Args:              app.Args("[MISSION]"),
		ValidArgsFunction: completeMissions(a),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := connect(cmd, a)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return s.listProposals()
			}
			return s.approveProposal(args[0], digest, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "sign without asking")
	cmd.Flags().StringVar(&digest, "digest", "", "refuse unless the proposed contract has this `DIGEST`")
	return cmd
}

func (s *session) listProposals() error {
	proposals, err := client.Collect(s.client.Proposals(s.ctx))
	if err != nil {
		return err
	}
	return s.app.Result(append([]api.ProposalView{}, proposals...), func() {
		if len(proposals) == 0 {
			s.app.Notef("No proposal is waiting.\n")
			return
		}
		var rows [][]any
		for _, p := range proposals {
			rows = append(rows, []any{p.MissionID, p.Seq, p.Classification, p.Principal, p.ProposedBy, yamlfile.FormatTime(p.ProposedAt)})
		}
		s.app.Table([]string{"MISSION", "VERSION", "CHANGE", "PRINCIPAL", "PROPOSED BY", "AT"}, rows)
	})
}

func (s *session) approveProposal(id, digest string, yes bool) error {
	current, err := s.current(id)
	if err != nil {
		return err
	}
	v, args, err := s.openProposal(id, current)
	if err != nil {
		return err
	}
	if digest != "" && digest != v.Succession.NewDigest {
		return app.Refusedf("", "the proposal's digest is %s, not the one given", v.Succession.NewDigest).
			WithHint("it may have been replaced; review it without --digest")
	}
	r := newRevision(current, v, s.tenant.Now)
	if r.effects, err = s.bindEffects(v); err != nil {
		return err
	}
	r.print(s.app, fmt.Sprintf("Mission %s, proposed version %d (%s)", id, v.Succession.Seq, shortDigest(v.Succession.NewDigest)))
	principal, err := s.confirmedSigner(v.Mission.Principal, yes)
	if err != nil {
		return err
	}
	if v.NeedsApproval() {
		if args.Approval, err = v.Approve(principal); err != nil {
			return err
		}
	}
	if s, err = s.as(v.Mission.Principal); err != nil {
		return err
	}
	return s.install(args)
}

func (s *session) openProposal(id string, current *api.MissionView) (*client.Version, api.InstallArgs, error) {
	proposal, err := s.client.Proposal(s.ctx, id)
	if code := client.CodeOf(err); code == api.CodeNotFound || code == api.CodeMissionNotFound || err == nil && proposal.Version == nil {
		return nil, api.InstallArgs{}, app.Refusedf(api.CodeNotFound, "no proposal is waiting for the mission %s", id).
			WithHint("'cainctl mission approve' lists the proposals")
	} else if err != nil {
		return nil, api.InstallArgs{}, err
	}
	identities, err := s.identities()
	if err != nil {
		return nil, api.InstallArgs{}, err
	}
	args := *proposal.Version
	args.MissionID, args.Approval = id, nil
	v, err := verifyProposal(args, current, identities, s.client.Cluster(), s.tenant.Name)
	return v, args, err
}

// verifyProposal derives a version from the signed records alone. Reads carry no
// certificate, so nothing that the node says about them is used: the current
// contract counts only if it hashes to the prev_digest that the approval names.
func verifyProposal(args api.InstallArgs, current *api.MissionView, identities []api.IdentityView, cluster, tenant string) (*client.Version, error) {
	v, err := openRecords(args, identities)
	if err != nil {
		return nil, app.Refusedf(api.CodeMissionSignatureInvalid, "the proposal is not valid: %w", err)
	}
	m, succession := &v.Mission, v.Succession
	if digest := digestOf(m); m.MissionID != args.MissionID || m.Tenant != tenant || succession.MissionID != m.MissionID ||
		succession.NewDigest != digest || v.Plan.MissionID != m.MissionID || v.Plan.MissionDigest != digest {
		return nil, app.Refusedf(api.CodeSuccessionInvalid, "the proposal's records do not all name this mission and this contract")
	}
	prevDigest, seq := "", int64(1)
	v.Change = contract.Creation(cluster)
	if current != nil {
		if err := checkSuccessor(current, m); err != nil {
			return nil, err
		}
		if prevDigest, err = contract.DigestOf(contract.DomainMission, current.Mission); err != nil {
			return nil, err
		}
		seq, v.Change = current.Seq+1, contract.Classify(&current.Mission, m)
	}
	if succession.PrevDigest != prevDigest || succession.Seq != seq {
		return nil, app.Refusedf(api.CodeStaleBase, "the proposal was not made from the mission's current contract").
			WithHint("ask its author to apply the file again")
	}
	return v, nil
}

func openRecords(args api.InstallArgs, identities []api.IdentityView) (*client.Version, error) {
	keyHasRole := func(key contract.Key, role api.Role) bool {
		return slices.ContainsFunc(identities, func(i api.IdentityView) bool { return i.Key == key && hasRole(i, role) })
	}
	if !keyHasRole(args.Mission.Key, api.RoleAuthority) || !keyHasRole(args.Plan.Key, api.RolePlanner) {
		return nil, errors.New("it is not signed by an authority and a planner of the tenant")
	}
	mission, missionErr := contract.Open[contract.Mission](args.Mission, contract.DomainMission, args.Mission.Key)
	succession, successionErr := contract.Open[contract.Succession](args.Succession, contract.DomainSuccession, args.Mission.Key)
	plan, planErr := contract.Open[contract.Plan](args.Plan, contract.DomainPlan, args.Plan.Key)
	if err := errors.Join(missionErr, successionErr, planErr); err != nil {
		return nil, err
	}
	if problems := append(mission.Validate(nil), plan.Validate(nil)...); len(problems) > 0 {
		return nil, problems[0]
	}
	return &client.Version{Mission: mission, Succession: succession, Plan: plan}, nil
}
