package fsm

import (
	"errors"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/fsm/internal/schema"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/match"
	"github.com/cain42/cain/internal/signing/cj1"
)

// A candidate is a version that is being checked by the install rules, each of which fills in
// what it has established.
type candidate struct {
	*txn
	args *api.InstallArgs
	// current is nil for a first version.
	current *mission
	// unapproved is set for a proposal, which may widen without an approval.
	unapproved bool

	signer     *authority.Identity
	digest     string
	succession contract.Succession
	contract   *contract.Mission
	change     contract.Change
	approval   contract.Approval
	plan       *contract.Plan
	terms      terms
	meter      *match.Meter
	// unfit has the live delegations that the version no longer allows.
	unfit map[*authority.Delegation]bool
}

// installRules run in this order, and the first to fail names the refusal.
var installRules = []func(*candidate) *refusal{
	(*candidate).notFinished,
	(*candidate).signedAndUnexpired,
	(*candidate).namedBySuccession,
	(*candidate).neverInstalled,
	(*candidate).succeedsHead,
	(*candidate).valid,
	(*candidate).sameMission,
	(*candidate).comparable,
	(*candidate).wideningApproved,
	(*candidate).planFits,
	(*candidate).declarationsAsShown,
	(*candidate).findUnfit,
}

func checkVersion(tx *txn, args *api.InstallArgs, unapproved bool) (*candidate, *refusal) {
	tx.record.MissionID = args.MissionID
	c := &candidate{txn: tx, args: args, current: tx.tenant.findMission(args.MissionID), unapproved: unapproved, meter: tx.newMeter()}
	for _, rule := range installRules {
		if refused := rule(c); refused != nil {
			return nil, refused
		}
	}
	return c, nil
}

func (c *candidate) notFinished() *refusal {
	if c.current != nil && !c.current.live() {
		return c.current.refuseStatus(c.current.State)
	}
	return nil
}

func (c *candidate) signedAndUnexpired() *refusal {
	record := c.args.Mission
	c.signer = c.tenant.Registry.Holder(record.Key)
	if !c.signer.Can(api.RoleAuthority) || c.current != nil && c.signer.Name != c.current.Authority ||
		record.Verify(contract.DomainMission, c.signer.Key) != nil {
		return refusePlain(api.CodeMissionSignatureInvalid)
	}
	c.digest, _ = record.Digest() // it verified, so it has one
	// A body without a readable expiry is left to validation, which comes later.
	var body struct {
		ExpiresAt *int64 `json:"expires_at"`
	}
	if cj1.UnmarshalLoose(record.Body, &body) == nil && body.ExpiresAt != nil && *body.ExpiresAt <= c.now {
		return refusePlain(api.CodeMissionExpired)
	}
	return nil
}

func (c *candidate) namedBySuccession() *refusal {
	s, err := contract.Open[contract.Succession](c.args.Succession, contract.DomainSuccession, c.signer.Key)
	if c.succession = s; err != nil || !c.known(schema.Succession, c.args.Succession) || s.MissionID != c.args.MissionID || s.NewDigest != c.digest {
		return refusePlain(api.CodeSuccessionInvalid)
	}
	return nil
}

func (c *candidate) neverInstalled() *refusal {
	if c.current == nil {
		return nil
	}
	for _, version := range c.current.Versions {
		if version.Digest == c.digest {
			return refuse(api.CodeVersionRollback, api.Details{Seq: version.Seq})
		}
	}
	return nil
}

func (c *candidate) succeedsHead() *refusal {
	var head api.VersionView
	if c.current != nil {
		head = c.current.head()
	}
	if (c.succession.PrevDigest != head.Digest || c.succession.Seq != head.Seq+1) && !failpoint.Planted(failpoint.SkippedCAS) {
		return refuse(api.CodeStaleBase, api.Details{Seq: head.Seq, Value: head.Digest})
	}
	return nil
}

func (c *candidate) valid() *refusal {
	var err error
	c.contract, err = c.parseContract(c.args.Mission.Body)
	if problem, ok := errors.AsType[contract.Problem](err); ok {
		return refuseProblem(api.CodeMissionInvalid, problem)
	}
	if problems := c.contract.ValidateWith(c.tenant.Registry.IsHuman, c.knowsSelector); len(problems) > 0 {
		return refuseProblem(api.CodeMissionInvalid, problems[0])
	}
	if name := c.contract.Principal; c.tenant.Registry.Identities[name].Key == "" {
		return refuse(api.CodeMissionInvalid, api.Details{Field: "principal", Value: name, Cause: "PASSKEY_ONLY"})
	}
	return nil
}

func refuseProblem(code api.Code, p contract.Problem) *refusal {
	return refuse(code, api.Details{Field: p.Field, Value: p.Value, Cause: string(p.Fault)})
}

func (c *candidate) sameMission() *refusal {
	switch {
	case c.contract.MissionID != c.args.MissionID:
		return refuse(api.CodeMissionIdentityChanged, api.Details{Field: "mission_id", Value: c.args.MissionID})
	case c.contract.Tenant != c.tenant.Name:
		return refuse(api.CodeMissionIdentityChanged, api.Details{Field: "tenant", Value: c.tenant.Name})
	case c.current != nil && c.contract.Principal != c.current.Contract.Principal:
		return refuse(api.CodeMissionIdentityChanged, api.Details{Field: "principal", Value: c.current.Contract.Principal})
	}
	return nil
}

// comparable counts the work that Classify will have with the two scopes.
func (c *candidate) comparable() *refusal {
	c.terms = parseContractTerms(c.contract)
	if c.current == nil || c.meter == nil {
		return nil
	}
	count := func(inner, outer *authority.Permissions) {
		for _, pattern := range inner.Scope {
			if !inSet(outer.Scope, pattern) {
				outer.Covers(match.SplitPattern(pattern), c.meter)
			}
		}
	}
	count(c.terms.permissions, c.current.terms.permissions)
	count(c.current.terms.permissions, c.terms.permissions)
	count(c.terms.onApproval, c.current.terms.onApproval)
	count(c.current.terms.onApproval, c.terms.onApproval)
	return requireWorkLeft(c.meter, "resource_scope")
}

func (c *candidate) findUnfit() *refusal {
	if c.current == nil || c.unapproved {
		return nil
	}
	// A delegation is inside the old contract, so inside the new one too unless that took something away.
	meter, narrows := c.newMeter(), slices.ContainsFunc(c.change.Narrowed, func(entry string) bool {
		return strings.HasPrefix(entry, "resource_scope:") || strings.HasPrefix(entry, "allowed_action_classes:")
	})
	contains := c.terms.permissions.Contains(meter)
	c.unfit = map[*authority.Delegation]bool{}
	for _, d := range c.current.liveDelegations() {
		c.unfit[d] = narrows && !contains(d.Permissions) || !inSet(c.contract.ParticipatingAgents, d.Agent)
	}
	return requireWorkLeft(meter, "delegations")
}

func (c *candidate) wideningApproved() *refusal {
	c.change = contract.Creation(c.trust.Cluster())
	if c.current != nil {
		c.change = contract.Classify(&c.current.Contract, c.contract)
	}
	principal := c.tenant.Registry.Identities[c.contract.Principal]
	switch {
	case len(c.change.Widened) == 0:
		return nil
	case principal.Key == c.signer.Key:
		return refusePlain(api.CodePrincipalIsAuthority)
	case c.unapproved || c.approvedBy(principal):
		return nil
	}
	return refuse(api.CodeWideningNotApproved, api.Details{Value: principal.Name, Names: c.change.Widened})
}

func (c *candidate) approvedBy(principal *authority.Identity) bool {
	if c.args.Approval == nil || !c.known(schema.Approval, *c.args.Approval) {
		return false
	}
	a, err := contract.Open[contract.Approval](*c.args.Approval, contract.DomainApproval, principal.Key)
	c.approval = a
	return err == nil && a.Approver == principal.Name && a.MissionID == c.args.MissionID && a.Seq == c.succession.Seq &&
		a.PrevDigest == c.succession.PrevDigest && a.NewDigest == c.digest && slices.Equal(a.Widened, c.change.Widened)
}

func (c *candidate) planFits() (refused *refusal) {
	c.plan, refused = openPlan(c.txn, c.args.Plan, c.current, &c.terms, c.digest, c.meter)
	return refused
}

func (c *candidate) declarationsAsShown() *refusal {
	if c.current != nil || c.approval.EffectsDigest == "" {
		return nil
	}
	return c.tenant.requireDeclarations(c.approval.EffectsDigest)
}

// widensFromBeforeRestore reports whether the version may be one that the old cluster refused
// or replaced. Its signatures are still valid, but its principal may no longer want it.
func (c *candidate) widensFromBeforeRestore() bool {
	return c.current != nil && len(c.change.Widened) > 0 && c.succession.At <= c.tenant.RestoredAt && c.tenant.RestoredAt != 0
}

func (c *candidate) summary() api.InstallResult {
	return api.InstallResult{Seq: c.succession.Seq, Digest: c.digest, Change: c.change}
}

func handleMissionInstall(tx *txn, args *api.InstallArgs) *refusal {
	c, refused := checkVersion(tx, args, false)
	if refused != nil {
		return refused
	}
	const cause = "NEW_VERSION"
	m := c.current
	if m == nil {
		m = newMission(tx.tenant, c.signer.Name)
		tx.tenant.Missions[args.MissionID] = m
		if !tx.legacy().usesCurrentDeclarations {
			m.pinDeclarations()
		}
	}
	tx.void(m, cause, all)
	tx.closeRequests(m, cause, all)

	m.Contract = *c.contract
	m.OwnModelClasses = m.OwnModelClasses && m.allowsModelClass()
	m.Versions = append(m.Versions, api.VersionView{Seq: c.succession.Seq, Digest: c.digest, At: tx.now,
		Classification: c.change.Classification, Index: tx.size})
	m.Account.SetLimit(budget.Amounts(m.Contract.Budget))
	m.Limits = m.Limits.Revise(m.Contract.Limits, &m.Account, m.Versions[0].At, tx.moment())
	m.setPlan(c.plan, c.terms)
	tx.endDelegations(m, cause, func(d *authority.Delegation) bool { return c.unfit[d] })
	if c.widensFromBeforeRestore() {
		tx.pause(m, api.CauseWidenedAfterRestore)
	}
	tx.transition(m, cause, func() {
		m.Expired = false
		if m.State == api.MissionRevoked {
			m.State = api.MissionSuspended
		}
	})
	if m.State == api.MissionSuspended && c.widensFromBeforeRestore() {
		m.Cause = api.CauseWidenedAfterRestore
	}
	tx.timers.set(m.timer(timerMission, "", 0), m.Contract.ExpiresAt)
	tx.dropProposal(m.id())
	tx.result(c.summary())
	return nil
}

const (
	maxProposals       = 256 // in a tenant
	proposalLifetimeMS = 7 * 24 * 60 * 60 * 1000
)

// handleMissionPropose stores a version that passes every rule but the principal's approval. A
// mission has one proposal at a time: a newer one replaces it.
func handleMissionPropose(tx *txn, args *api.InstallArgs) *refusal {
	c, refused := checkVersion(tx, args, true)
	if refused != nil {
		return refused
	}
	proposals := tx.tenant.Proposals
	if proposals[args.MissionID] == nil && len(proposals) >= maxProposals {
		return refuseCapacity("tenant", "proposals", maxProposals)
	}
	version := *args
	version.Approval = nil
	p := &api.ProposalView{MissionID: args.MissionID, Principal: c.contract.Principal, ProposedBy: tx.caller.actor,
		ProposedAt: tx.now, ExpiresAt: min(tx.now+proposalLifetimeMS, c.contract.ExpiresAt), InstallResult: c.summary(), Version: &version}
	proposals[args.MissionID] = p
	tx.timers.set(tx.tenant.proposalTimer(p.MissionID), p.ExpiresAt)
	tx.result(p.InstallResult)
	return nil
}

func (t *tenant) proposalTimer(missionID string) timerID {
	return timerID{tenant: t.Name, mission: missionID, kind: timerProposal}
}

func (tx *txn) dropProposal(missionID string) {
	delete(tx.tenant.Proposals, missionID)
	tx.timers.stop(tx.tenant.proposalTimer(missionID))
}
