package identitycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/keys"
)

func identityRotateCommand(a *app.App) *cobra.Command {
	r := rotation{app: a}
	var overlap string
	cmd := &cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace an identity's key",
		Long: `Give an identity a new key, and retire its old one in this tenant. Only the old
key can sign for this; if it is lost, revoke the identity and add another.

The new key waits in keys/NAME+next until the cluster has certified the change.
Then it becomes keys/NAME, and the old one is kept as keys/NAME+retired-ID. If the
command is interrupted, run it again: it finds out what happened, and finishes.

If the old key has a passphrase or is held by ssh-agent, you are asked for a new
passphrase, unless you pass --key or --no-passphrase.

With --overlap, the old key of an agent or an executor goes on working for that
long, up to 7d, while you deploy the new one. It cannot rotate the identity again.
'cainctl identity end-overlap' retires it early.

An agent's delegations have keys of their own, and outlive its old key. They are
listed, and with --end-delegations revoked once the old key can make no more.`,
		Example: `  cainctl identity rotate builder
  cainctl identity rotate builder --overlap 24h
  cainctl identity rotate alice --passphrase
  ssh-add ~/.ssh/cain && cainctl identity rotate alice --key ~/.ssh/cain.pub`,
		Args: app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.name = args[0]
			if r.encrypt && r.plain || cmd.Flags().Changed("key") && (r.encrypt || r.plain || r.given == "") {
				return app.Usagef("pass only one of --key KEY, --passphrase and --no-passphrase")
			}
			if cmd.Flags().Changed("overlap") {
				if err := r.parseOverlap(overlap); err != nil {
					return err
				}
			}
			return r.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&r.given, "key", "", "rotate to a public `KEY`, or the one in that file, which ssh-agent holds")
	cmd.Flags().StringVar(&overlap, "overlap", "", "let the old key work for this much `TIME` more, such as 24h")
	cmd.Flags().BoolVar(&r.encrypt, "passphrase", false, "ask for a passphrase to encrypt the new key with")
	cmd.Flags().BoolVar(&r.plain, "no-passphrase", false, "leave the new key unencrypted, even if the old one was protected")
	cmd.Flags().BoolVar(&r.endDelegations, "end-delegations", false, "also revoke the agent's delegations, in every mission")
	return cmd
}

// A rotation replaces one identity's key.
type rotation struct {
	app            *app.App
	name, given    string
	encrypt, plain bool
	endDelegations bool
	overlapMS      int64
	// previousUntil is when the old key stops working, if the cluster says that it still does.
	previousUntil int64
	profile       *client.Profile
	slot          *keySlot
}

func (r *rotation) run(ctx context.Context) (err error) {
	a := r.app
	if r.profile, err = a.Profile(); err != nil {
		return err
	}
	if err := app.CheckName("identity", r.name); err != nil {
		return err
	}
	if as := a.As(); as != "" && as != r.name {
		return app.Usagef("only %s's own key can rotate it", r.name).WithHint("leave out --as")
	}
	if r.slot, err = lockKeySlot(r.profile.KeyPath(r.name)); err != nil {
		return err
	}
	defer r.slot.unlock()
	next, err := r.register(ctx)
	if err != nil {
		return err
	}
	key := next.Key()
	retired, err := r.slot.promote(key)
	if err != nil {
		return app.Failf("the cluster has the new key, but its file is not in place: %w", err).WithHint("run the same command again")
	}
	delegations, err := r.settleDelegations(ctx, next)
	if err != nil && r.endDelegations {
		return app.Failf("the key is rotated, but some of its delegations may not have ended: %w", err).WithHint("run the same command again")
	} else if err != nil {
		a.Warnf("any delegations outlive the old key, and could not be listed: %v", err)
	}
	result := map[string]any{"name": r.name, "key": key, "retired_files": retired, "delegations": append([]delegation{}, delegations...)}
	if r.previousUntil != 0 {
		result["previous_until"] = r.previousUntil
	}
	return a.Result(result, func() {
		a.Printf("Rotated %s to %s.\n", r.name, key)
		if r.previousUntil != 0 {
			a.Printf("The old key works until %s, or until 'cainctl identity end-overlap %s'.\n", yamlfile.FormatTime(r.previousUntil), r.name)
		}
		for _, path := range retired {
			a.Printf("Kept %s; delete it unless another tenant still uses that key.\n", path)
		}
		printDelegations(a, delegations)
	})
}

// register returns the new key once the cluster is known to have it.
func (r *rotation) register(ctx context.Context) (contract.Signer, error) {
	resumed := r.slot.hasNext()
	next, err := r.nextKey(ctx, resumed)
	if err != nil {
		return nil, err
	}
	done, err := r.probe(ctx, next)
	if err == nil && done && !resumed {
		err = app.Refusedf(api.CodeKeyTaken, "that is already %s's key", r.name)
	}
	if err != nil && !resumed {
		// The cluster was never asked to register this key.
		return nil, errors.Join(err, r.slot.discardNext())
	}
	if err == nil && !done {
		err = r.send(ctx, next.Key())
	}
	if err != nil {
		return nil, app.Failf("%w", err).WithHint("both keys are kept, the new one as %s; run the same command again to finish", r.slot.next())
	}
	return next, nil
}

// nextKey returns the key that an earlier run left, or else prepares a new one.
func (r *rotation) nextKey(ctx context.Context, resumed bool) (contract.Signer, error) {
	var given contract.Key
	if r.given != "" {
		var err error
		if given, err = keys.ParsePublic(r.given); err != nil {
			return nil, app.Usagef("%w", err)
		}
	}
	if !resumed {
		return r.prepareKey(ctx, given)
	}
	r.app.Notef("Finishing an earlier rotation, with the key in %s.\n", r.slot.next())
	next, err := r.slot.loadNext(func() ([]byte, error) { return app.Passphrase("Passphrase for the new key") })
	if err == nil && given != "" && given != next.Key() {
		return nil, app.Usagef("an unfinished rotation has another new key").WithHint("finish it first, without --key")
	}
	return next, err
}

func (r *rotation) prepareKey(ctx context.Context, given contract.Key) (contract.Signer, error) {
	old, err := r.app.ClientFor(r.name)
	if err != nil {
		return nil, err
	}
	tenant, err := old.Tenant(ctx)
	if err != nil {
		return nil, err
	}
	if tenant.Caller.Name != r.name {
		return nil, app.Usagef("the key in %s is %s's", r.slot.path, tenant.Caller.Name).WithHint("name the file after its identity")
	}
	if signer, _ := r.app.Signer(r.name); signer.Key() != tenant.Caller.Key { // ClientFor has loaded it
		return nil, app.Refusedf(api.CodeKeyRetired, "the key in %s has been replaced, and only the new one can rotate %s", r.slot.path, r.name)
	}
	if err := r.checkOverlap(tenant); err != nil {
		return nil, err
	}
	if given != "" {
		return r.slot.savePublicAsNext(given)
	}
	var passphrase []byte
	if r.encrypt || !r.plain && isProtected(r.slot.path) {
		if passphrase, err = newPassphrase(); err != nil {
			return nil, err
		}
	}
	return keys.GenerateEncrypted(r.slot.next(), passphrase)
}

// isProtected reports whether a key is encrypted, or held by ssh-agent.
func isProtected(path string) bool {
	_, missing := os.Stat(path)
	_, locked := keys.Load(path, nil)
	return cmp.Or(missing, locked) != nil
}

// probe reports whether the identity has the key already. It also proves that
// the key can sign, without which the rotation would lock the identity out.
func (r *rotation) probe(ctx context.Context, next contract.Signer) (bool, error) {
	c, err := client.New(r.profile.Config(next))
	if err != nil {
		return false, err
	}
	defer c.Close()
	tenant, err := c.Tenant(ctx)
	switch {
	case client.CodeOf(err) == api.CodeUnknownKey:
		return false, nil
	case err != nil:
		return false, fmt.Errorf("try the new key: %w", err)
	case tenant.Caller.Name != r.name || tenant.Caller.Key != next.Key():
		return false, app.Refusedf(api.CodeKeyTaken, "the new key is already in use by %s", tenant.Caller.Name)
	}
	return true, nil
}

func (r *rotation) send(ctx context.Context, key contract.Key) error {
	old, err := r.app.ClientFor(r.name)
	if err != nil {
		return err
	}
	if err := r.slot.dir.Sync(); err != nil { // the new key's name must survive a power failure
		return err
	}
	_, err = old.RotateWithOverlap(ctx, api.RotateArgs{Name: r.name, Key: key, OverlapMS: r.overlapMS})
	return err
}
