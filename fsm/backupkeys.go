package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

const maxBackupKeys = 64

// MayBackUp reports whether key is a cluster admin's or a backup key.
func (s *State) MayBackUp(key contract.Key) bool {
	return s.isAdmin(key) || s.backupKeyIndex(key) >= 0
}

func (s *State) backupKeyIndex(key contract.Key) int {
	return slices.IndexFunc(s.backupKeys, func(k api.NamedKey) bool { return k.Key == key })
}

func (s *State) backupKeyNamed(name string) int {
	return slices.IndexFunc(s.backupKeys, func(k api.NamedKey) bool { return k.Name == name })
}

func handleBackupKeyAdd(tx *txn, args *api.NamedKey) *refusal {
	switch {
	case tx.backupKeyNamed(args.Name) >= 0:
		return refuse(api.CodeNameTaken, api.Details{Value: args.Name})
	case tx.MayBackUp(args.Key) || slices.ContainsFunc(tx.Members(), func(m api.Member) bool { return m.Key == args.Key }):
		return refusePlain(api.CodeKeyTaken)
	case len(tx.backupKeys) >= maxBackupKeys:
		return refuseCapacity("the cluster", "backup keys", maxBackupKeys)
	}
	tx.backupKeys = append(slices.Clip(tx.backupKeys), *args)
	return nil
}

func handleBackupKeyRemove(tx *txn, args *api.NameArgs) *refusal {
	i := tx.backupKeyNamed(args.Name)
	if i < 0 {
		return refuse(api.CodeIdentityNotFound, api.Details{Value: args.Name})
	}
	tx.backupKeys = slices.Concat(tx.backupKeys[:i], tx.backupKeys[i+1:])
	return nil
}
