package client

import (
	"context"
	"fmt"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

func do[T any](ctx context.Context, c *Client, op api.Op, args any, input *string) (Certified[T], error) {
	cmd, err := c.Prepare(op, args, input)
	if err != nil {
		return Certified[T]{}, err
	}
	certificate, err := c.Send(ctx, cmd)
	if err != nil {
		return Certified[T]{}, err
	}
	var result T
	if err := cj1.UnmarshalLoose(certificate.Record.Result, &result); err != nil {
		return Certified[T]{}, fmt.Errorf("%s was applied, but its result cannot be read: %w", op, err)
	}
	return Certified[T]{result, certificate}, nil
}

// Admit asks for an action and holds its budget; Dispatch must follow before it
// runs. If input is not nil it is sent too, and fills an empty InputDigest.
func (c *Client) Admit(ctx context.Context, args api.AdmitArgs, input *string) (Certified[api.AdmitResult], error) {
	bindInput(&args.Action, input)
	return do[api.AdmitResult](ctx, c, api.OpAdmit, args, input)
}

// Invoke is Admit and Dispatch in one command: a nil error authorizes the action to run.
func (c *Client) Invoke(ctx context.Context, args api.InvokeArgs, input *string) (Certified[api.AdmitResult], error) {
	bindInput(&args.Action, input)
	return do[api.AdmitResult](ctx, c, api.OpInvoke, args, input)
}

func bindInput(action *api.Action, input *string) {
	if input != nil && action.InputDigest == "" {
		action.InputDigest = contract.Digest([]byte(*input))
	}
}

// Cancel signs a cancellation as approver, the signer's own name, and delivers it.
func (c *Client) Cancel(ctx context.Context, approver, missionID, reason string) (Certified[api.StopResult], error) {
	cancellation, err := contract.Sign(c.config.Signer, contract.DomainCancellation,
		contract.Cancellation{Approver: approver, Cancel: c.config.Tenant + "/" + missionID, Reason: reason})
	if err != nil {
		return Certified[api.StopResult]{}, err
	}
	return c.CancelMission(ctx, api.CancelArgs{Cancellation: cancellation})
}

// ChangeRoster installs the next roster. The signer must be an admin.
func (c *Client) ChangeRoster(ctx context.Context, args api.RosterChangeArgs) (Certificate, error) {
	return c.Do(ctx, api.OpRosterChange, args)
}

// CreateTenant creates the client's tenant. The signer must be an admin.
func (c *Client) CreateTenant(ctx context.Context, args api.TenantCreateArgs) (Certificate, error) {
	return c.Do(ctx, api.OpTenantCreate, args)
}

// HaltTenant stops every mission of the tenant from acting.
func (c *Client) HaltTenant(ctx context.Context, args api.ReasonArgs) (Certified[api.StopResult], error) {
	return do[api.StopResult](ctx, c, api.OpTenantHalt, args, nil)
}

// ResumeTenant ends a halt.
func (c *Client) ResumeTenant(ctx context.Context, args api.ReasonArgs) (Certificate, error) {
	return c.Do(ctx, api.OpTenantResume, args)
}

// SetTenantLimits replaces the limits that all the tenant's agents share.
func (c *Client) SetTenantLimits(ctx context.Context, args api.LimitsArgs) (Certificate, error) {
	return c.Do(ctx, api.OpTenantLimits, args)
}

// AddIdentity registers an identity.
func (c *Client) AddIdentity(ctx context.Context, args api.IdentityAddArgs) (Certificate, error) {
	return c.Do(ctx, api.OpIdentityAdd, args)
}

// RotateIdentity gives the signer's identity a new key, and retires the old one.
func (c *Client) RotateIdentity(ctx context.Context, args api.NamedKey) (Certificate, error) {
	return c.Do(ctx, api.OpIdentityRotate, args)
}

// RotateWithOverlap is RotateIdentity for an agent or an executor whose old key must go on working for a while.
func (c *Client) RotateWithOverlap(ctx context.Context, args api.RotateArgs) (Certificate, error) {
	return c.Do(ctx, api.OpIdentityRotate, args)
}

// EndOverlap retires an identity's previous key now. The signer must be its current key, or an operator.
func (c *Client) EndOverlap(ctx context.Context, name string) (Certificate, error) {
	return c.Do(ctx, api.OpIdentityEndOverlap, api.NameArgs{Name: name})
}

// RevokeIdentity retires an identity permanently.
func (c *Client) RevokeIdentity(ctx context.Context, args api.IdentityRevokeArgs) (Certificate, error) {
	return c.Do(ctx, api.OpIdentityRevoke, args)
}

// SetGrant replaces an agent's grant.
func (c *Client) SetGrant(ctx context.Context, args api.GrantSetArgs) (Certificate, error) {
	return c.Do(ctx, api.OpGrantSet, args)
}

// InstallMission installs a version of a mission; see NewVersion.
func (c *Client) InstallMission(ctx context.Context, args api.InstallArgs) (Certified[api.InstallResult], error) {
	return do[api.InstallResult](ctx, c, api.OpMissionInstall, args, nil)
}

// AcceptEffects makes a mission follow the policy's current effect declarations. The signer must be its principal.
func (c *Client) AcceptEffects(ctx context.Context, args api.EffectsAcceptArgs) (Certificate, error) {
	return c.Do(ctx, api.OpEffectsAccept, args)
}

// ProposeMission stores a version that awaits its principal's approval.
func (c *Client) ProposeMission(ctx context.Context, args api.InstallArgs) (Certified[api.InstallResult], error) {
	return do[api.InstallResult](ctx, c, api.OpMissionPropose, args, nil)
}

// CancelMission delivers a cancellation, whoever signed it; see Cancel.
func (c *Client) CancelMission(ctx context.Context, args api.CancelArgs) (Certified[api.StopResult], error) {
	return do[api.StopResult](ctx, c, api.OpMissionCancel, args, nil)
}

// SuspendMission stops a mission until its principal resumes it.
func (c *Client) SuspendMission(ctx context.Context, args api.MissionArgs) (Certified[api.StopResult], error) {
	return do[api.StopResult](ctx, c, api.OpMissionSuspend, args, nil)
}

// ResumeMission makes a suspended mission active again.
func (c *Client) ResumeMission(ctx context.Context, args api.MissionArgs) (Certificate, error) {
	return c.Do(ctx, api.OpMissionResume, args)
}

// CompleteMission ends a mission whose success criteria are met.
func (c *Client) CompleteMission(ctx context.Context, args api.MissionArgs) (Certified[api.StopResult], error) {
	return do[api.StopResult](ctx, c, api.OpMissionComplete, args, nil)
}

// AmendPlan replaces the plan of a mission's current version.
func (c *Client) AmendPlan(ctx context.Context, args api.PlanAmendArgs) (Certificate, error) {
	return c.Do(ctx, api.OpPlanAmend, args)
}

// Dispatch gets the authorization to run an admitted action, once.
func (c *Client) Dispatch(ctx context.Context, args api.DispatchArgs) (Certified[api.LeaseResult], error) {
	return do[api.LeaseResult](ctx, c, api.OpDispatch, args, nil)
}

// Extend renews a running action's lease.
func (c *Client) Extend(ctx context.Context, args api.ExtendArgs) (Certified[api.LeaseResult], error) {
	return do[api.LeaseResult](ctx, c, api.OpActionExtend, args, nil)
}

// Charge raises what a running action is charged to a new total, before the action uses it.
// Sending the same total again changes nothing. It needs rules version 2.
func (c *Client) Charge(ctx context.Context, args api.ChargeArgs) (Certified[api.ChargeResult], error) {
	return do[api.ChargeResult](ctx, c, api.OpActionCharge, args, nil)
}

// Outcome reports what a dispatched action did.
func (c *Client) Outcome(ctx context.Context, args api.OutcomeArgs) (Certified[api.OutcomeResult], error) {
	return do[api.OutcomeResult](ctx, c, api.OpOutcome, args, nil)
}

// Reconcile settles an action whose lease expired.
func (c *Client) Reconcile(ctx context.Context, args api.ReconcileArgs) (Certified[api.OutcomeResult], error) {
	return do[api.OutcomeResult](ctx, c, api.OpReconcile, args, nil)
}

// ApproveAction approves a pending request.
func (c *Client) ApproveAction(ctx context.Context, args api.RequestArgs) (Certificate, error) {
	return c.Do(ctx, api.OpActionApprove, args)
}

// RejectAction rejects a pending request.
func (c *Client) RejectAction(ctx context.Context, args api.RequestArgs) (Certificate, error) {
	return c.Do(ctx, api.OpActionReject, args)
}

// CreateDelegation gives a new key part of the signer's authority.
func (c *Client) CreateDelegation(ctx context.Context, args api.DelegationCreateArgs) (Certificate, error) {
	return c.Do(ctx, api.OpDelegationCreate, args)
}

// RevokeDelegation ends a delegation and all that were made from it.
func (c *Client) RevokeDelegation(ctx context.Context, args api.DelegationRevokeArgs) (Certificate, error) {
	return c.Do(ctx, api.OpDelegationRevoke, args)
}

// AssertFact declares that a fact is true.
func (c *Client) AssertFact(ctx context.Context, args api.Fact) (Certificate, error) {
	return c.Do(ctx, api.OpFactAssert, args)
}

// RetractFact withdraws a fact.
func (c *Client) RetractFact(ctx context.Context, args api.Fact) (Certificate, error) {
	return c.Do(ctx, api.OpFactRetract, args)
}
