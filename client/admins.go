package client

import (
	"context"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

// AddAdmin puts a key among the roster's admins. The signer must be an admin.
func (c *Client) AddAdmin(ctx context.Context, key contract.Key) (Certificate, error) {
	view, err := read[api.MembersView](ctx, c, api.Query{Route: api.RouteMembers})
	if err != nil {
		return Certificate{}, err
	}
	if slices.ContainsFunc(view.Members, func(m api.Member) bool { return m.Key == key }) ||
		slices.ContainsFunc(view.BackupKeys, func(k api.NamedKey) bool { return k.Key == key }) {
		return Certificate{}, errorf(api.CodeKeyTaken, "that is a node's key or a backup key; an admin needs a key of their own")
	}
	return c.changeRoster(ctx, func(r *quorum.Roster) error {
		if slices.Contains(r.Admins, key) {
			return errorf(api.CodeKeyTaken, "that key is an admin's already")
		}
		r.Admins = append(r.Admins, key)
		if err := r.Validate(); err != nil {
			return errorf(api.CodeRosterInvalid, "%w", err)
		}
		return nil
	})
}

// RemoveAdmin takes a key out of the roster's admins. The signer must be another admin, which
// proves that somebody can still sign with one of the keys that remain.
func (c *Client) RemoveAdmin(ctx context.Context, key contract.Key) (Certificate, error) {
	return c.changeRoster(ctx, func(r *quorum.Roster) error {
		i := slices.Index(r.Admins, key)
		switch {
		case i < 0:
			return errorf(api.CodeIdentityNotFound, "no admin has the key %.80s", key)
		case len(r.Admins) == 1:
			return errorf(api.CodeMembershipUnsafe, "the last admin cannot be removed; add another, who can then remove this one")
		case key == c.config.Signer.Key():
			return errorf(api.CodeMembershipUnsafe, "admins cannot remove their own key; another admin must, which proves that their key works")
		}
		r.Admins = slices.Delete(r.Admins, i, i+1)
		return nil
	})
}

// AddBackupKey registers a key that can take backups and do nothing else. The signer must be an admin.
func (c *Client) AddBackupKey(ctx context.Context, key api.NamedKey) (Certificate, error) {
	return c.Do(ctx, api.OpBackupKeyAdd, key)
}

// RemoveBackupKey removes the backup key of that name. The signer must be an admin.
func (c *Client) RemoveBackupKey(ctx context.Context, name string) (Certificate, error) {
	return c.Do(ctx, api.OpBackupKeyRemove, api.NameArgs{Name: name})
}

// BackupKeys lists the backup keys: all of them to an admin, and to a backup key its own.
func (c *Client) BackupKeys(ctx context.Context) ([]api.NamedKey, error) {
	view, err := read[api.MembersView](ctx, c, api.Query{Route: api.RouteMembers})
	return view.BackupKeys, err
}
