package missioncmd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
)

type applyOptions struct {
	draftOptions
	authority, planner, approver       string
	yes, propose, noApproval, planOnly bool
}

// An applyResult is the result of apply, amend and approve.
type applyResult struct {
	MissionID string `json:"mission_id"`
	// Status is INSTALLED, PROPOSED, AMENDED or UNCHANGED.
	Status string `json:"status"`
	api.InstallResult
}

func applyCommand(a *app.App) *cobra.Command {
	var o applyOptions
	cmd := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Install a mission file as the mission's next version",
		Long: `Show what FILE (default: mission.yaml) changes, and sign it as the authority
and the planner. An unchanged file does nothing.

A version that widens the mission, as the first does, needs the principal too.
If their key is available, apply asks before signing with it. If it is not, or there
is neither a terminal nor --yes, the version is stored as a proposal, and takes
effect when the principal runs 'cainctl mission approve'.`,
		Example: `  cainctl mission apply mission.yaml
  cainctl mission apply --propose    # leave the approval to the principal
  cainctl mission apply --renew      # count "expires: 8h" from now`,
		Args: app.Args("[FILE]"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, a, fileArg(args)) },
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	flags.StringVar(&o.authority, "authority", "", "sign the contract with the key `NAME` (default: the mission's authority)")
	flags.StringVar(&o.planner, "planner", "", "sign the plan with the key `NAME` (default: a planner's key that is available)")
	flags.BoolVarP(&o.yes, "yes", "y", false, "sign as the principal without asking, if their key is available")
	flags.BoolVar(&o.propose, "propose", false, "store the version for the principal to approve")
	flags.BoolVar(&o.noApproval, "no-approval", false, "send the version without the principal's approval; the cluster refuses it if it widens")
	cmd.MarkFlagsMutuallyExclusive("propose", "no-approval")
	return cmd
}

func amendCommand(a *app.App) *cobra.Command {
	o := applyOptions{planOnly: true}
	cmd := &cobra.Command{
		Use:   "amend [FILE]",
		Short: "Replace a mission's plan, and leave its contract alone",
		Long: `Install the plan of FILE (default: mission.yaml), whose contract must be the
installed one. The principal, or an approver whom the contract names, approves
it. Steps that have started stay as they are.`,
		Example: "  cainctl mission amend refunds.yaml --approver bob",
		Args:    app.Args("[FILE]"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, a, fileArg(args)) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.planner, "planner", "", "sign the plan with the key `NAME` (default: a planner's key that is available)")
	flags.StringVar(&o.approver, "approver", "", "approve with the key `NAME` (default: the principal's)")
	flags.BoolVarP(&o.yes, "yes", "y", false, "approve without asking")
	return cmd
}

func (o *applyOptions) run(cmd *cobra.Command, a *app.App, path string) error {
	f, err := load(a, path)
	if err != nil {
		return err
	}
	s, err := connect(cmd, a)
	if err != nil {
		return err
	}
	d, err := s.draft(f, o.draftOptions)
	if err != nil {
		return err
	}
	if !d.sameContract() && o.proposes(a, d) {
		s.keepProposal(d)
	}
	d.show(a)
	if err := o.apply(s, d); err != nil || !o.renew || o.proposes(a, d) {
		return err
	}
	_, err = s.offerMore(f.ID(), path, !o.yes)
	return err
}

func (o *applyOptions) apply(s *session, d *draft) error {
	switch {
	case d.unchanged():
		return s.app.Result(d.headAs("UNCHANGED"), func() {})
	case d.sameContract():
		return o.amend(s, d)
	case o.planOnly:
		return app.Usagef("the file changes more than the plan").WithHint("use 'cainctl mission apply'")
	}
	if err := d.installable(); err != nil {
		return err
	}
	return o.install(s, d)
}

func (d *draft) headAs(status string) applyResult {
	return applyResult{d.next.MissionID, status, api.InstallResult{Seq: d.current.Seq, Digest: d.current.Digest, Change: d.change}}
}

func (o *applyOptions) install(s *session, d *draft) error {
	if err := s.checkIdentities(d); err != nil {
		return err
	}
	if d.current != nil {
		o.authority = cmp.Or(o.authority, d.current.Authority)
	}
	author, authority, err := s.signerWithRole(o.authority, api.RoleAuthority)
	if err != nil {
		return err
	}
	_, planner, err := s.signerWithRole(o.planner, api.RolePlanner)
	if err != nil {
		return err
	}
	args, err := d.version.Sign(authority, planner, nil)
	if err != nil {
		return err
	}
	if s, err = s.as(author); err != nil {
		return err
	}
	if o.proposes(s.app, d) {
		return s.propose(d, args)
	}
	if o.needsApproval(d) {
		if args.Approval, err = s.approve(d.version, o.yes); err != nil {
			return err
		}
	}
	return s.install(args)
}

func (o *applyOptions) needsApproval(d *draft) bool {
	return d.version.NeedsApproval() && !o.noApproval
}

// proposes reports whether the version is left for the principal to approve.
func (o *applyOptions) proposes(a *app.App, d *draft) bool {
	canApprove := a.HasKey(d.next.Principal) && (o.yes || a.Interactive())
	return o.propose || o.needsApproval(d) && !canApprove
}

// checkIdentities catches a mistyped name early, so that a registered one can be suggested.
func (s *session) checkIdentities(d *draft) error {
	humans, err := s.namesWithRole(api.RoleHuman)
	if err != nil {
		return err
	}
	isHuman := func(name string) bool { return slices.Contains(humans, name) }
	if problems := d.next.Validate(isHuman); len(problems) > 0 {
		return app.Refusedf(api.CodeMissionInvalid, "%v%s", problems[0], suggest(problems[0].Value, humans))
	}
	agents, err := s.namesWithRole(api.RoleAgent)
	for _, name := range d.next.ParticipatingAgents {
		if err == nil && !slices.Contains(agents, name) {
			s.app.Warnf("participating_agents: %q is not a registered agent%s", name, suggest(name, agents))
		}
	}
	return err
}

// approve asks for confirmation, unless yes is set, and then signs as the principal.
func (s *session) approve(v *client.Version, yes bool) (*contract.Signed, error) {
	principal, err := s.confirmedSigner(v.Mission.Principal, yes)
	if err != nil {
		return nil, err
	}
	return v.Approve(principal)
}

func (s *session) confirmedSigner(name string, yes bool) (contract.Signer, error) {
	if !yes && s.app.HasKey(name) {
		if err := s.app.Confirm(fmt.Sprintf("Approve this as %s?", name)); err != nil {
			return nil, err
		}
	}
	return s.app.Signer(name)
}

func (s *session) install(args api.InstallArgs) error {
	done, err := s.client.InstallMission(s.ctx, args)
	if err != nil {
		return err
	}
	return s.app.Result(applyResult{args.MissionID, "INSTALLED", done.Result}, func() {
		s.app.Printf("%s version %d of the mission %s (%s).\n", app.Green.Of("Installed"), done.Result.Seq, args.MissionID, shortDigest(done.Result.Digest))
	})
}

func (s *session) propose(d *draft, args api.InstallArgs) error {
	if d.waiting == nil {
		done, err := s.client.ProposeMission(s.ctx, args)
		if err != nil {
			return err
		}
		d.waiting = &done.Result
	}
	result := *d.waiting
	return s.app.Result(applyResult{args.MissionID, "PROPOSED", result}, func() {
		s.app.Printf("%s version %d of the mission %s. It is not in force until %s runs:\n\n  cainctl mission approve %s --digest %s\n",
			app.Yellow.Of("Proposed"), result.Seq, args.MissionID, d.next.Principal, args.MissionID, result.Digest)
	})
}

// keepProposal stops a file that is applied again from replacing its own
// proposal with one that only expires later, because the principal may already have
// been given its digest. The draft then shows the stored proposal.
func (s *session) keepProposal(d *draft) {
	v, _, err := s.openProposal(d.next.MissionID, d.current)
	if err != nil {
		return
	}
	m := d.next
	if d.old == nil || m.ExpiresAt > d.old.ExpiresAt && v.Mission.ExpiresAt > d.old.ExpiresAt {
		m = d.file.Mission(d.now, &v.Mission)
	}
	if m.ExpiresAt > d.now && digestOf(&m) == v.Succession.NewDigest && len(planRows(v.Plan.Steps, d.steps)) == 0 {
		effects := d.effects
		d.revision = newRevision(d.current, v, d.now)
		d.effects = effects
		d.waiting = &api.InstallResult{Seq: v.Succession.Seq, Digest: v.Succession.NewDigest, Change: v.Change}
	}
}

func (o *applyOptions) amend(s *session, d *draft) error {
	if o.propose {
		return app.Usagef("only the plan changes, and a plan cannot be proposed on its own").
			WithHint("run 'cainctl mission amend' where a planner's and an approver's keys are, or change the contract too")
	}
	_, planner, err := s.signerWithRole(o.planner, api.RolePlanner)
	if err != nil {
		return err
	}
	args := api.PlanAmendArgs{MissionID: d.next.MissionID}
	if args.Plan, err = contract.Sign(planner, contract.DomainPlan, d.version.Plan); err != nil {
		return err
	}
	if !o.noApproval {
		if args.Approval, err = s.approvePlan(args.Plan, cmp.Or(o.approver, d.next.Principal), o.yes); err != nil {
			return err
		}
	}
	if _, err := s.client.AmendPlan(s.ctx, args); err != nil {
		return err
	}
	return s.app.Result(d.headAs("AMENDED"), func() {
		s.app.Printf("%s plan %d of the mission %s.\n", app.Green.Of("Installed"), d.version.Plan.Version, args.MissionID)
	})
}

func (s *session) approvePlan(plan contract.Signed, approver string, yes bool) (*contract.Signed, error) {
	digest, err := plan.Digest()
	if err != nil {
		return nil, err
	}
	signer, err := s.confirmedSigner(approver, yes)
	if err != nil {
		return nil, err
	}
	approval, err := contract.Sign(signer, contract.DomainPlanApproval, contract.PlanApproval{Approver: approver, PlanDigest: digest})
	return &approval, err
}
