package app

import (
	"os"

	"github.com/cain42/cain/client"
)

// credentialStandsFor is the identity whose key a credential replaces.
const credentialStandsFor = "agent"

// takeCredential moves the credential out of the environment, so that no child process inherits it.
func (a *App) takeCredential() {
	a.credential = os.Getenv(client.CredentialVariable)
	os.Unsetenv(client.CredentialVariable)
}

// Credential returns the one in CAIN_CREDENTIAL, or nil if there is none or --as names a key.
// A damaged one is an error, since the agent's own key would have more authority.
func (a *App) Credential() (*client.Credential, error) {
	if a.credential == "" || a.as != "" {
		return nil, nil //nolint:nilnil // most runs have none
	}
	credential, err := client.ParseCredential(a.credential)
	if err != nil {
		return nil, Usagef("%s: %w", client.CredentialVariable, err).
			WithHint("copy the whole line that 'cainctl delegation create --credential' printed, or unset the variable")
	}
	if a.tenant != "" && a.tenant != credential.Tenant {
		return nil, Usagef("%s is for the tenant %s, not %.80q", client.CredentialVariable, credential.Tenant, a.tenant).
			WithHint("leave out --tenant, or choose a key with --as")
	}
	return &credential, nil
}

// CredentialFor returns the credential that signs in place of the key name, or nil. Profile reports a damaged one.
func (a *App) CredentialFor(name string) *client.Credential {
	if name != credentialStandsFor {
		return nil
	}
	credential, _ := a.Credential()
	return credential
}

// CheckExecutor refuses to run actions whose outcomes could not be reported, because the credential
// names another executor than this one, which is "" if the agent itself would report.
func (a *App) CheckExecutor(name string) error {
	credential, err := a.Credential()
	if credential == nil || credential.Executor == "" || credential.Executor == name {
		return err
	}
	return Usagef("only the executor %s may report the actions of the credential %s", credential.Executor, credential.Name).
		WithHint("use it through that executor's gateway, or with --executor %s where its key is; or ask for a credential that names none", credential.Executor)
}
