package replay

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

const contractDomain = "MISSION-CONTROL/MISSION-SPEC/v1"

type installArgs struct {
	Mission    wire.Signed  `json:"mission"`
	Succession wire.Signed  `json:"succession"`
	Plan       wire.Signed  `json:"plan"`
	Approval   *wire.Signed `json:"approval"`
}

// A link is what a succession and its approval both name.
type link struct {
	Mission    string `json:"mission_id"`
	Seq        int64  `json:"seq"`
	PrevDigest string `json:"prev_digest"`
	NewDigest  string `json:"new_digest"`
}

// A version is a contract that may follow a mission's head.
type version struct {
	link
	contract *mission.Contract
	author   *identity
	change   mission.Change
	signedAt int64
}

// applyVersion checks a VERSION by the nine rules, or a PROPOSAL by the first seven.
func applyVersion(t *Tenant, r *Record, _ caller) error {
	var args installArgs
	var result struct {
		mission.Change
		Seq    int64  `json:"seq"`
		Digest string `json:"digest"`
	}
	if err := first(r.missionArgs(&args), r.result(&result)); err != nil {
		return err
	}
	m := t.missions[r.Mission]
	if m == nil {
		m = &missionState{id: r.Mission, baseStatus: active, installed: map[string]bool{}, facts: facts{}, actions: map[string]*action{},
			admitted: map[string]*action{}, requests: map[string]*request{}, delegations: map[string]*delegation{}, delegated: map[string]bool{}}
	}
	v, err := openVersion(t, m, &args)
	switch {
	case err != nil:
		return err
	case result.Seq != v.Seq || result.Digest != v.NewDigest:
		return failure.Binding.Errorf("the result's seq or digest is not the version's")
	case result.Classification != v.change.Classification || !slices.Equal(result.Widened, v.change.Widened) || !slices.Equal(result.Narrowed, v.change.Narrowed):
		return failure.Widening.Errorf("the change is misreported: it is %s, widens %q and narrows %q", v.change.Classification, v.change.Widened, v.change.Narrowed)
	case r.Kind == "PROPOSAL":
		return nil
	}
	if err := checkWidening(t, v, args.Approval); err != nil {
		return err
	}
	if m.seq == 0 && !t.older().usesCurrentDeclarations {
		m.declarations = t.declarations
	}
	m.contract, m.digest, m.seq, m.author, m.account.limit = v.contract, v.NewDigest, v.Seq, v.author, v.contract.Limits
	if m.seq == 1 {
		m.createdAt = r.At
	}
	m.ownModelClasses = m.ownModelClasses && m.allowsModelClass()
	m.reviseMeters(r)
	m.account.reviewOverdrafts(mission.Amounts{})
	m.installed[m.digest], t.missions[m.id], t.unfinished[m.id] = true, m, m
	if err := t.adoptPlan(m, &args.Plan); err != nil {
		return err
	}
	t.endDelegations(m, m.noLongerAllows())
	widensFromBeforeRestore := v.Seq > 1 && len(v.change.Widened) > 0 && t.restoredAt != 0 && v.signedAt <= t.restoredAt
	if widensFromBeforeRestore {
		t.suspend(m)
	}
	if m.baseStatus == revoked {
		t.setStatus(m, suspended, false)
	} else {
		t.setStatus(m, m.baseStatus, false)
	}
	m.needsHead = m.needsHead || widensFromBeforeRestore
	t.deadlines.set(&m.expiry, m.contract.ExpiresAt, func() { t.setStatus(m, m.baseStatus, true) })
	return nil
}

func (m *missionState) authority() authority { return authority{m.contract.Classes, m.contract.Scope} }

func openVersion(t *Tenant, m *missionState, args *installArgs) (*version, error) {
	if m.finished() {
		return nil, failure.Status.Errorf("mission %s was already %s", m.id, m.baseStatus)
	}
	c := new(mission.Contract)
	var succession struct {
		link
		At int64 `json:"at"`
	}
	author, err := t.registry.open(&args.Mission, "the contract", contractDomain, "authority", c)
	if err := first(err, args.Succession.Open("the succession", "CAIN42/EVOLUTION16/MISSION-SUCCESSION/v1", &succession)); err != nil {
		return nil, err
	}
	v := &version{link: link{m.id, m.seq + 1, m.digest, args.Mission.Digest()}, contract: c, author: author, signedAt: succession.At}
	switch {
	case m.seq > 0 && author != m.author || args.Succession.Key != author.key:
		return nil, failure.Signer.Errorf("the contract and its succession are not both signed by the mission's authority")
	case c.ExpiresAt <= t.now:
		return nil, failure.Expired.Errorf("the contract had expired")
	case m.installed[v.NewDigest]:
		return nil, failure.Rollback.Errorf("mission %s has had this exact contract before", m.id)
	case succession.link != v.link:
		return nil, failure.Succession.Errorf("the succession does not lead from version %d of mission %s to this contract", m.seq, m.id)
	case c.ID != m.id || c.Tenant != t.name || m.seq > 0 && c.Principal != m.contract.Principal:
		return nil, failure.Contract.Errorf("the contract has another mission id, tenant or principal")
	case t.older().hasFirstContractOnly && (c.ApprovalPatterns != nil || c.Exemptions != nil || c.Windowed != nil || c.TimeoutMS != 0 || c.GroupMembers() != nil || c.HasRule("change", "command", "hazard", "risk")):
		return nil, failure.Contract.Errorf("the contract has a field or a selector that rules version %d does not", t.rules)
	}
	if err := first(c.Validate(), t.registry.requireHumans(append(c.PrincipalAndApprovers(), c.GroupMembers()...)), t.registry.requireKey(c.Principal)); err != nil {
		return nil, err
	}
	v.change = mission.Creation(t.cluster)
	if m.seq > 0 {
		v.change = mission.Classify(m.contract, c)
	}
	return v, nil
}

func checkWidening(t *Tenant, v *version, approval *wire.Signed) error {
	if len(v.change.Widened) == 0 {
		return nil
	}
	if approval == nil {
		return failure.Widening.Errorf("the version widens %q without the principal's approval", v.change.Widened)
	}
	var body struct {
		link
		Approver string   `json:"approver"`
		Widened  []string `json:"widened"`
		Effects  string   `json:"effects_digest,omitzero"`
	}
	signer, err := t.registry.open(approval, "the approval", "EVOLUTION16/MISSION-SUCCESSION-APPROVAL/v1", "human", &body)
	switch {
	case err != nil:
		return failure.Widening.Errorf("the version widens the mission, and %v", err)
	case signer.name != v.contract.Principal || body.Approver != signer.name || signer == v.author:
		return failure.Widening.Errorf("the widening is approved by %s, who is not the principal or is also the authority", signer.name)
	case body.link != v.link || !slices.Equal(body.Widened, v.change.Widened):
		return failure.Widening.Errorf("the approval is of another change than this one, which widens %q", v.change.Widened)
	case v.Seq == 1 && body.Effects != "" && body.Effects != t.declarations.digest:
		return failure.Widening.Errorf("the principal signed for other effect declarations than the policy's")
	}
	return nil
}
