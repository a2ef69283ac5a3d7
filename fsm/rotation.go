package fsm

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/authority"
)

// maxKeys bounds an identity's rotations, since every old key is stored permanently.
const maxKeys = 4096

// handleIdentityRotate accepts only the current key's signature. If an operator could rotate
// others' keys, an operator could impersonate any principal.
func handleIdentityRotate(tx *txn, args *api.RotateArgs) *refusal {
	if refused := tx.caller.requireOneOf(args.Name); refused != nil {
		return refused
	}
	id := tx.caller.identity
	switch {
	case tx.caller.previousKey:
		return refusePlain(api.CodeKeyRetired)
	case args.OverlapMS > 0 && !mayOverlap(id):
		return refuse(api.CodeForbidden, api.Details{Cause: "ROLE", Names: []string{string(api.RoleAgent), string(api.RoleExecutor)}})
	case tx.tenant.Registry.Taken(args.Key):
		return refusePlain(api.CodeKeyTaken)
	case id.Keys >= maxKeys:
		return refuseCapacity("identity:"+args.Name, "keys", maxKeys)
	}
	tx.endOverlap(tx.tenant, id)
	if args.OverlapMS > 0 {
		id.PreviousKey, id.PreviousUntil = id.Key, tx.now+args.OverlapMS
		tx.timers.set(tx.tenant.overlapTimer(id), id.PreviousUntil)
	}
	tx.tenant.Registry.SetKey(id, args.Key)
	return nil
}

// mayOverlap holds for the roles that run on many machines. The others also sign documents, for which only the current key counts.
func mayOverlap(id *authority.Identity) bool {
	return len(id.Roles) == 1 && id.Can(api.RoleAgent, api.RoleExecutor)
}

// handleEndOverlap succeeds if there is no overlap, since a deployment that ends one may race its deadline.
func handleEndOverlap(tx *txn, args *api.NameArgs) *refusal {
	if tx.caller.actor != args.Name {
		if refused := tx.caller.require(api.RoleOperator); refused != nil {
			return refused
		}
	}
	id := tx.tenant.Registry.Identities[args.Name]
	switch {
	case tx.caller.previousKey:
		return refusePlain(api.CodeKeyRetired)
	case id == nil || id.Revoked:
		return refuse(api.CodeIdentityNotFound, api.Details{Value: args.Name})
	}
	tx.endOverlap(tx.tenant, id)
	return nil
}

func (s *State) endOverlap(t *tenant, id *authority.Identity) {
	id.PreviousKey, id.PreviousUntil = "", 0
	s.timers.stop(t.overlapTimer(id))
}

func (t *tenant) overlapTimer(id *authority.Identity) timerID {
	return timerID{tenant: t.Name, kind: timerOverlap, name: id.Name}
}
