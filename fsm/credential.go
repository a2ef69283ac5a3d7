package fsm

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm/internal/authority"
)

// A credential is a delegation that leaves nothing behind. Its name has the number of the record
// that created it, so no list of used names is needed. Its key is forgotten with it: the command that
// registered the key stays among the nonces until it expires, so a replay cannot register it again.

// maxLiveCredentials is for one mission, beside its other live delegations. Each adds to the work of a new
// version, of a cancellation, and of the forecasts of the agent above it.
const maxLiveCredentials = 4096

// credentialCounts are derived from a mission's delegations.
type credentialCounts struct {
	live int64
	kept int // live, or ended but with actions
}

func (c *credentialCounts) add(d *authority.Delegation) {
	if !d.IsCredential() {
		return
	}
	if c.kept++; d.Ended == "" {
		c.live++
	}
}

// setExecutor gives a new delegation its executor. One that its parent has cannot be changed.
func (m *mission) setExecutor(d *authority.Delegation, who caller, asked string) *refusal {
	switch d.Executor = who.executor(); {
	case asked == "":
		return nil
	case d.Executor != "" && d.Executor != asked:
		return refuse(api.CodeDelegationTooWide, api.Details{Holder: "delegation:" + d.Parent, Field: "executor", Value: asked})
	}
	d.Executor = asked
	return m.tenant.requireExecutor(asked)
}

func (t *tenant) requireExecutor(name string) *refusal {
	if name != "" && !t.Registry.Identities[name].Can(api.RoleExecutor) {
		return refuse(api.CodeIdentityNotFound, api.Details{Field: "executor", Value: name})
	}
	return nil
}

// executor returns the one that all the caller's actions have, if any.
func (c caller) executor() string {
	if c.delegation == nil {
		return ""
	}
	return c.delegation.Executor
}

// countAction counts an action that starts or ends, in its delegation and all above it: its
// outcome is charged to each of them.
func (m *mission) countAction(a *action, change int) {
	for d := range m.Delegations.Lineage(a.Delegation) {
		d.Actions += change
		m.dropIfDone(d)
	}
}

// dropIfDone removes a credential that has ended and has no actions left. What it spent stays charged above it.
func (m *mission) dropIfDone(d *authority.Delegation) {
	if d.Ended != "" && d.Actions == 0 && d.IsCredential() {
		delete(m.Delegations, d.Name)
		delete(m.tenant.Registry.Keys, d.Key)
		m.credentials.kept--
	}
}
