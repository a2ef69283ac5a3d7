package governcmd

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/signing/keys"
)

// Delegation returns "cainctl delegation".
func Delegation(a *app.App) *cobra.Command {
	var mission string
	cmd := &cobra.Command{
		Use:     "delegation",
		Aliases: []string{"delegations"},
		Short:   "Give sub-agents part of an agent's authority",
		Long: `A delegation gives a fresh key part of an agent's authority in one mission, and
never more. What a delegate spends is charged to it and to its ancestors. The
mission's budget must allow it: max_delegations and max_delegation_depth.`,
		Example: `  cainctl delegation create tester --mission fix-build --scope './tests/**' --budget actions=20
  cainctl exec --as tester --mission fix-build -- ls
  cainctl delegation list --mission fix-build
  cainctl delegation revoke tester --mission fix-build`,
	}
	cmd.PersistentFlags().StringVarP(&mission, "mission", "m", os.Getenv("CAIN_MISSION"), "the mission's `ID` (CAIN_MISSION; default: this folder's)")
	cmd.AddCommand(delegateCommand(a, &mission), listDelegationsCommand(a, &mission), revokeCommand(a, &mission))
	return cmd
}

type delegateOptions struct {
	classes, scope, budget    []string
	key, validFor, validUntil string
	credential                bool
	executor                  string
}

func delegateCommand(a *app.App, mission *string) *cobra.Command {
	var o delegateOptions
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Delegate to a fresh key",
		Long: `Create a delegation. Whatever is left out is copied from the delegator.
Scopes and budgets are written as in a mission file, with paths relative to this
folder. Quote a pattern, or the shell will expand it.

Without --key, a new key is written to keys/NAME beside the profile. Signs as
"agent" by default; a delegate delegates further with --as.

With --credential, no file is written. One secret string is printed, which is
used as CAIN_CREDENTIAL or as the API key for a gateway. NAME can be used again
and again: each credential gets a full name such as NAME~17.`,
		Example: `  cainctl delegation create reader -m fix-build --scope 'read:./**' --valid-for 20m
  cainctl delegation create docs -m fix-build --scope './docs/**' --budget actions=50 --budget 'cost=$2'
  cainctl delegation create remote -m fix-build --class http --key remote.pub
  cainctl delegation create ticket -m support --credential --executor gateway --budget 'cost=$2'`,
		Args: app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.DefaultMission(cmd.Context(), mission); err != nil {
				return err
			}
			parsed, err := o.parse(*mission, args[0])
			if err != nil {
				return err
			}
			return o.create(cmd.Context(), a, parsed)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.classes, "class", nil, "an action `CLASS` to allow; repeatable")
	flags.StringArrayVar(&o.scope, "scope", nil, "a resource `PATTERN` to allow; repeatable")
	flags.StringArrayVar(&o.budget, "budget", nil, "a limit, as `NAME=AMOUNT`; repeatable")
	flags.StringVar(&o.validFor, "valid-for", "", "how long it is valid, as a `DURATION`")
	flags.StringVar(&o.validUntil, "valid-until", "", "the `DATE` at which it ends; UTC unless it has a zone")
	flags.StringVar(&o.key, "key", "", "the delegate's public `KEY`, or a file that holds it")
	flags.BoolVar(&o.credential, "credential", false, "print a credential, and write no key file")
	flags.StringVar(&o.executor, "executor", "", "the executor `NAME` that alone reports the credential's costs")
	return cmd
}

func (o *delegateOptions) parse(mission, name string) (args api.DelegationCreateArgs, err error) {
	args = api.DelegationCreateArgs{MissionID: mission, Name: name, Classes: o.classes, Executor: o.executor}
	switch {
	case o.credential && o.key != "":
		return args, app.Usagef("a credential has a new key of its own, so --credential cannot be used with --key")
	case o.executor != "" && !o.credential:
		return args, app.Usagef("--executor needs --credential")
	case o.executor != "":
		if err := app.CheckName("executor", o.executor); err != nil {
			return args, err
		}
	}
	if err := app.CheckName("delegation", name); err != nil {
		return args, err
	}
	for _, text := range o.scope {
		patterns, err := parseScope(text)
		if err != nil {
			return args, err
		}
		args.Scope = append(args.Scope, patterns...)
	}
	args.Budget, err = app.Budget(o.budget)
	return args, err
}

func (o *delegateOptions) create(ctx context.Context, a *app.App, args api.DelegationCreateArgs) error {
	s, err := open(ctx, a, a.As("agent"))
	if err != nil {
		return err
	}
	if args.ExpiresAt, err = deadline(s.now, "--valid-for", o.validFor, "--valid-until", o.validUntil); err != nil {
		return err
	}
	if o.credential {
		return createCredential(ctx, a, s, args)
	}
	var path string
	if args.Key, path, err = o.delegateKey(a, args.Name); err != nil {
		return err
	}
	certificate, err := s.CreateDelegation(ctx, args)
	if err != nil {
		// Keep the key only if the delegation may exist; an unused key would block a retry.
		if path != "" && client.CodeOf(err) != api.CodeOutcomeUnknown {
			if left := errors.Join(os.Remove(path), os.Remove(path+".pub")); left != nil {
				a.Warnf("the unused key was left behind: %v", left)
			}
		}
		return err
	}
	result := struct {
		api.DelegationCreateArgs
		KeyPath string `json:"key_file,omitzero"`
		recordInfo
	}{args, path, recordOf(certificate)}
	return a.Result(result, func() {
		a.Printf("%s delegated to %s in the mission %s.\n", result.By, args.Name, args.MissionID)
		if path != "" {
			a.Printf("Its new key is %s. To act with it:\n", path)
		} else {
			a.Printf("To act with it, save its private key as keys/%s beside the profile:\n", args.Name)
		}
		a.Printf("  cainctl exec --as %s --mission %s -- COMMAND\n", args.Name, args.MissionID)
	})
}

// delegateKey returns the key that --key gives, or else a new one and its path.
func (o *delegateOptions) delegateKey(a *app.App, name string) (contract.Key, string, error) {
	if o.key != "" {
		key, err := keys.ParsePublic(o.key)
		if err != nil {
			return "", "", app.Usagef("--key: %w", err)
		}
		return key, "", nil
	}
	profile, err := a.Profile()
	if err != nil {
		return "", "", err
	}
	path := profile.KeyPath(name)
	signer, err := keys.Generate(path)
	if errors.Is(err, fs.ErrExist) {
		return "", "", app.Failf("there is already a key at %s", path).
			WithHint("choose another name, or pass that key with --key if it has never been used")
	} else if err != nil {
		return "", "", err
	}
	return signer.Key(), path, nil
}

func revokeCommand(a *app.App, mission *string) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a delegation, and all delegations derived from it",
		Long: `Revoke a delegation permanently. Commands that it or its delegates are running with
'cainctl exec' are killed. The delegate, anyone above it, the mission's principal
and operators may revoke. Signs as the first of the principal, "operator" and
"agent" whose key is available.

A credential is revoked by its full name, or by NAME if no other live one has it.`,
		Example: `  cainctl delegation revoke tester --mission fix-build`,
		Args:    app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.DefaultMission(cmd.Context(), mission); err != nil {
				return err
			}
			return revoke(cmd.Context(), a, api.DelegationRevokeArgs{MissionID: *mission, Name: args[0]})
		},
	}
}

func revoke(ctx context.Context, a *app.App, args api.DelegationRevokeArgs) error {
	if err := checkDelegationName(args.Name); err != nil {
		return err
	}
	s, err := reader(ctx, a)
	if err != nil {
		return err
	}
	m, err := s.Mission(ctx, args.MissionID)
	if err != nil {
		return err
	}
	if args.Name, err = fullName(ctx, s, args.MissionID, args.Name); err != nil {
		return err
	}
	c, err := a.Client(m.Principal, "operator", "agent", s.caller.Name)
	if err != nil {
		return err
	}
	certificate, err := c.RevokeDelegation(ctx, args)
	if err != nil {
		return err
	}
	result := struct {
		api.DelegationRevokeArgs
		Ended []string `json:"ended"`
		recordInfo
	}{DelegationRevokeArgs: args, recordInfo: recordOf(certificate)}
	for _, event := range certificate.Record.Events {
		if event.Type == api.EventDelegationEnded && event.ID != args.Name {
			result.Ended = append(result.Ended, event.ID)
		}
	}
	below := result.Ended
	result.Ended = append([]string{args.Name}, below...)
	return a.Result(result, func() {
		a.Printf("Revoked %s as %s.\n", args.Name, result.By)
		if len(below) > 0 {
			a.Printf("This also ended %s.\n", join(below))
		}
	})
}
