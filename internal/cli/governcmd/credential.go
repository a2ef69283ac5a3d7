package governcmd

import (
	"context"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

// createCredential prints the credential alone on standard output, for a script to capture.
func createCredential(ctx context.Context, a *app.App, s *session, args api.DelegationCreateArgs) error {
	created, err := s.CreateCredential(ctx, args)
	if err != nil {
		return err
	}
	c := created.Result
	args.Name, args.Executor, args.Key = c.Name, c.Executor, c.Signer().Key()
	result := struct {
		api.DelegationCreateArgs
		Credential string `json:"credential"`
		recordInfo
	}{args, c.Secret(), recordOf(created.Certificate)}
	return a.Result(result, func() {
		a.Notef("%s delegated to %s in the mission %s. Its credential is a secret, and is shown only once.\n", result.By, c.Name, c.Mission)
		a.Printf("%s\n", result.Credential)
	})
}

func checkDelegationName(name string) error {
	if _, ok := api.CutCredentialName(name); ok {
		return nil
	}
	return app.CheckName("delegation", name)
}

// isNamed reports whether name is a delegation's full name, or the one that a credential was asked for with.
func isNamed(d api.DelegationView, name string) bool {
	asked, _ := api.CutCredentialName(d.Name)
	return d.Name == name || asked == name
}

// fullName returns the name of the one live credential that was asked for as name. It returns name
// itself if that is a delegation's full name, or matches nothing.
func fullName(ctx context.Context, s *session, mission, name string) (string, error) {
	if _, ok := api.CutCredentialName(name); ok {
		return name, nil
	}
	var found []string
	for d, err := range s.Delegations(ctx, mission) {
		switch {
		case err != nil:
			return "", err
		case d.Ended != "" || !isNamed(d, name):
		case d.Name == name:
			return name, nil
		default:
			found = append(found, d.Name)
		}
	}
	switch len(found) {
	case 0:
		return name, nil
	case 1:
		return found[0], nil
	}
	const shown = 5
	return "", app.Usagef("%d live credentials are called %s, such as %s", len(found), name, strings.Join(found[:min(len(found), shown)], ", ")).
		WithHint("give the full name; 'cainctl delegation list %s --mission %s' shows them", name, mission)
}
