package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/authority"
)

func handleIdentityAdd(tx *txn, args *api.IdentityAddArgs) *refusal {
	registry, isAgent := tx.tenant.Registry, slices.Contains(args.Roles, api.RoleAgent)
	switch {
	case isAgent && len(args.Roles) > 1 || !isAgent && args.Grant != nil:
		return refusePlain(api.CodeRolesInvalid)
	case slices.Contains(args.Roles, api.RoleApprovalPage) && len(args.Roles) > 1:
		return refuse(api.CodeRolesInvalid, api.Details{Cause: "APPROVAL_PAGE"})
	case registry.Identities[args.Name] != nil:
		return refuse(api.CodeNameTaken, api.Details{Value: args.Name})
	case registry.Taken(args.Key):
		return refusePlain(api.CodeKeyTaken)
	}
	registry.Add(args.Name, args.Key, args.Roles...).SetGrant(args.Grant, tx.moment())
	return nil
}

func handleIdentityRevoke(tx *txn, args *api.IdentityRevokeArgs) *refusal {
	identities := tx.tenant.Registry.Identities
	id := identities[args.Name]
	if id == nil || id.Revoked {
		return refuse(api.CodeIdentityNotFound, api.Details{Value: args.Name})
	}
	isOperator := func(other *authority.Identity) bool { return other.Can(api.RoleOperator) }
	if isOperator(id) && len(sortedWhere(identities, isOperator)) == 1 {
		return refuse(api.CodeLastOperator, api.Details{Value: args.Name})
	}

	const cause = "IDENTITY_REVOKED"
	id.Revoked = true
	tx.endOverlap(tx.tenant, id)
	for _, m := range sortedWhere(tx.tenant.Missions, (*mission).live) {
		if m.Contract.Principal == id.Name {
			tx.pause(m, "PRINCIPAL_REVOKED")
		}
		tx.void(m, cause, func(a *action) bool { return a.Agent == id.Name || inSet(a.Approvers, id.Name) })
		tx.endDelegations(m, cause, func(d *authority.Delegation) bool { return d.Agent == id.Name })
		tx.closeRequests(m, cause, func(r *request) bool { return r.Agent == id.Name })
		tx.dropApprover(m, id.Name, cause)
	}
	return nil
}

func handleGrantSet(tx *txn, args *api.GrantSetArgs) *refusal {
	id := tx.tenant.Registry.Identities[args.Name]
	if !id.Can(api.RoleAgent) {
		return refuse(api.CodeIdentityNotFound, api.Details{Value: args.Name})
	}
	tx.voidAcrossMissions("GRANT_CHANGED", func(a *action) bool { return a.Agent == id.Name })
	id.SetGrant(args.Grant, tx.moment())
	return nil
}
