package replay

import (
	"cmp"
	"fmt"

	"github.com/cain42/cain/verify/internal/failure"
)

// checkCredential gives a new delegation the name and executor of a credential, if it is one.
func (t *Tenant) checkCredential(r *Record, d *delegation, args *delegationArgs) error {
	switch executor := t.registry.identities[args.Executor]; {
	case !args.Credential && args.Executor == "":
		return nil
	case !args.Credential || t.older().hasNoCredentials:
		return failure.Delegation.Errorf("only a credential names an executor, and rules version 1 has neither")
	case args.Executor == "":
	case d.executor != "" && d.executor != args.Executor:
		return failure.Delegation.Errorf("the credential names another executor than its delegator's, %s", d.executor)
	case executor == nil || executor.revoked || !(caller{root: executor}).is("executor"):
		return failure.Delegation.Errorf("%q is not an unrevoked executor", args.Executor)
	}
	d.name, d.credential, d.executor = fmt.Sprintf("%s~%d", args.Name, r.Seq), args.Key, cmp.Or(d.executor, args.Executor)
	var result struct {
		Name     string `json:"name"`
		Executor string `json:"executor"`
	}
	if err := r.result(&result); err != nil {
		return err
	}
	if result.Name != d.name || result.Executor != d.executor {
		return failure.Binding.Errorf("the result has another name or executor than the credential %s", d.name)
	}
	return nil
}

// bindExecutor gives an action the executor of its caller's credential, if that has one.
func bindExecutor(who caller, named *string) error {
	d := who.delegation
	if d == nil || d.executor == "" {
		return nil
	}
	if *named != "" && *named != d.executor {
		return failure.Delegation.Errorf("the action names the executor %q, but that of %s is %s", *named, who, d.executor)
	}
	*named = d.executor
	return nil
}

// forget drops an action that has ended.
func (t *Tenant) forget(a *action) {
	delete(a.mission.actions, a.AuthorizationID)
	t.countAction(a, -1)
}

func (t *Tenant) countAction(a *action, change int) {
	for d := a.actor.delegation; d != nil; d = d.parent {
		d.actions += change
		t.dropIfDone(d)
	}
}

func (t *Tenant) dropIfDone(d *delegation) {
	if d.credential != "" && d.ended && d.actions == 0 {
		delete(t.registry.keys, d.credential)
		d.credential = ""
	}
}
