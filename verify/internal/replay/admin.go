package replay

import (
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/risk"
	"github.com/cain42/cain/verify/internal/wire"
)

func applyTenantCreate(t *Tenant, r *Record, _ caller) error {
	var args struct {
		Operator namedKey `json:"operator"`
	}
	if err := r.args(&args); err != nil {
		return err
	}
	return first(t.adoptRules(r), t.registry.register(args.Operator, operators), t.adoptPolicy(r, r.Result))
}

func applyPolicySet(t *Tenant, r *Record, _ caller) error { return t.adoptPolicy(r, r.command.Args) }

// adoptPolicy puts in force the "policy" member of an object.
func (t *Tenant) adoptPolicy(r *Record, object wire.Raw) error {
	var holder, result struct {
		Policy wire.Raw `json:"policy"`
		Digest string   `json:"digest"`
	}
	policy := new(risk.Policy)
	if err := first(wire.DecodeKnown("the policy", object, &holder), r.result(&result)); err != nil {
		return err
	}
	if err := first(wire.Decode("the policy", holder.Policy, policy), policy.Validate()); err != nil {
		return err
	}
	switch {
	case policy.RetentionMS < 0 || policy.RetentionMS > 0 && t.rules < 2:
		return failure.Policy.Errorf("the retention is negative, or rules version %d has none", t.rules)
	case t.policyLabels[policy.Version]:
		return failure.Policy.Errorf("the policy version %q was used before", policy.Version)
	case result.Digest != wire.Digest(wire.Encode(policy)):
		return failure.Binding.Errorf("the result's digest is not the policy's")
	}
	declared, err := parseDeclarations(policy)
	t.policy, t.policyDigest, t.policyLabels[policy.Version], t.declarations = policy, result.Digest, true, declared
	return err
}

func applyTenantHalt(t *Tenant, _ *Record, _ caller) error {
	t.halted = true
	t.epoch++
	t.voidEverywhere(anyAction)
	return nil
}

func applyTenantResume(t *Tenant, _ *Record, _ caller) error {
	t.halted = false
	return nil
}

func applyTenantLimits(t *Tenant, r *Record, _ caller) (err error) {
	var args struct {
		Limits []limit `json:"limits"`
	}
	if err := r.args(&args); err != nil {
		return err
	}
	t.voidEverywhere(anyAction)
	t.meters, err = t.meters.replaced(args.Limits, r, t.older())
	return err
}

func applyAuditMark(t *Tenant, r *Record, _ caller) error {
	var args struct {
		Challenge string `json:"challenge"`
	}
	err := r.args(&args)
	t.challenge = args.Challenge
	return err
}
