package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/authority"
)

func handlePasskeyInvite(tx *txn, args *api.Invitation) *refusal {
	registry := tx.tenant.Registry
	id := registry.Identities[args.Name]
	switch {
	case id != nil && !id.Can(api.RoleHuman):
		return refuse(api.CodeNameTaken, api.Details{Value: args.Name})
	case id != nil && id.Enrolled() && !id.CanSign():
		return refuse(api.CodePasskeysLost, api.Details{Value: args.Name})
	case args.ExpiresAt <= tx.now || args.ExpiresAt > tx.now+api.MaxInvitationLifeMS:
		return refusePlain(api.CodeInvitationInvalid)
	case id != nil && len(id.Passkeys) >= api.MaxPasskeys:
		return refuseCapacity("identity:"+args.Name, "passkeys", api.MaxPasskeys)
	case registry.Taken(args.Key):
		return refusePlain(api.CodeKeyTaken)
	}
	if id == nil {
		id = &authority.Identity{Name: args.Name, Roles: []api.Role{api.RoleHuman}}
		registry.Identities[id.Name] = id
	}
	id.Invitation, registry.Keys[args.Key] = args, authority.Owner{Name: id.Name}
	return nil
}

// handlePasskeyAdd leaves an enrolled person's passkey pending. The operator has seen the invitation's
// key, and could otherwise sign as that person.
func handlePasskeyAdd(tx *txn, args *api.PasskeyAddArgs) *refusal {
	registry, invitation := tx.tenant.Registry, tx.caller.invitation
	switch {
	case invitation == nil || invitation.Name != args.Name:
		return refuse(api.CodeForbidden, api.Details{Names: []string{invitee(args.Name)}})
	case registry.Taken(args.Key) || registry.HasCredential(args.CredentialID):
		return refusePlain(api.CodeKeyTaken)
	}
	id := registry.Identities[args.Name]
	id.Invitation, registry.Keys[args.Key] = nil, authority.Owner{Name: id.Name}
	id.Passkeys = append(id.Passkeys, authority.Passkey{Key: args.Key, CredentialID: args.CredentialID,
		Origin: invitation.Origin, RPID: invitation.RPID(), AddedAt: tx.now, Pending: true})
	p := id.Passkey(args.Key)
	if !id.Enrolled() && !invitation.Confirm {
		id.Activate(p)
	}
	tx.result(id.PasskeyView(p))
	return nil
}

func findPasskey(tx *txn, args *api.PasskeyArgs) (*authority.Identity, *authority.Passkey, *refusal) {
	id := tx.tenant.Registry.Identities[args.Name]
	if p := id.Passkey(args.Key); p != nil {
		return id, p, nil
	}
	return nil, nil, refuse(api.CodePasskeyNotFound, api.Details{Value: args.Name})
}

func handlePasskeyConfirm(tx *txn, args *api.PasskeyArgs) *refusal {
	id, p, refused := findPasskey(tx, args)
	switch {
	case refused != nil:
	case id.Enrolled():
		refused = tx.caller.requireOneOf(id.Name)
	case tx.caller.byPasskey: // which has none of its person's other roles
		refused = refuse(api.CodeForbidden, api.Details{Cause: "ROLE", Names: []string{string(api.RoleOperator)}})
	default:
		refused = tx.caller.require(api.RoleOperator)
	}
	if refused == nil && p.Pending {
		id.Activate(p)
	}
	return refused
}

func mayRemovePasskey(who caller, name string) *refusal {
	if who.actor == name {
		return nil
	}
	return who.require(api.RoleOperator)
}

// handlePasskeyRemove discards all of the person's unused approvals, since whoever found the passkey may have given them.
func handlePasskeyRemove(tx *txn, args *api.PasskeyArgs) *refusal {
	if refused := mayRemovePasskey(tx.caller, args.Name); refused != nil {
		return refused
	}
	id, p, refused := findPasskey(tx, args)
	if refused != nil {
		return refused
	}
	if !p.Pending {
		const cause = "PASSKEY_REMOVED"
		for _, m := range sortedWhere(tx.tenant.Missions, (*mission).live) {
			tx.void(m, cause, func(a *action) bool { return inSet(a.Approvers, id.Name) })
			tx.closeRequests(m, cause, func(r *request) bool { return r.open() && r.approvedBy(id.Name) })
		}
	}
	id.Passkeys = slices.DeleteFunc(id.Passkeys, func(p authority.Passkey) bool { return p.Key == args.Key })
	return nil
}

// pageRoutes are all that an approval page may read of a tenant.
var pageRoutes = []api.Route{api.RouteTenant, api.RouteRequests, api.RouteRequest, api.RoutePasskeys, api.RouteInvitations}

func refusePage() *refusal { return refuse(api.CodeForbidden, api.Details{Cause: "APPROVAL_PAGE"}) }

func (q *query) listPasskeys() (any, *refusal) {
	var views []api.PasskeyView
	for _, id := range q.tenant.Registry.Identities {
		for i := 0; i < len(id.Passkeys) && !id.Revoked; i++ {
			views = append(views, id.PasskeyView(&id.Passkeys[i]))
		}
	}
	key := func(p api.PasskeyView) string { return p.Name + " " + numberKey(p.AddedAt) + api.PasskeyID(p.Key) }
	return page(q, slices.Values(views), key, same), q.requirePeopleReader()
}

func (q *query) listInvitations() (any, *refusal) {
	var open []*api.Invitation
	for _, id := range q.tenant.Registry.Identities {
		if invitation := id.OpenInvitation(q.now); invitation != nil {
			open = append(open, invitation)
		}
	}
	return page(q, slices.Values(open), func(i *api.Invitation) string { return i.Name }, same), q.requirePeopleReader()
}

func (q *query) requirePeopleReader() *refusal {
	if q.caller.can(api.RoleApprovalPage) {
		return nil
	}
	return q.caller.require(nonAgents...)
}
