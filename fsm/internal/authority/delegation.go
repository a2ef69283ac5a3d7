package authority

import (
	"iter"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/budget"
)

// A Delegation is part of an agent's authority in one mission, under a key of
// its own. One that has ended keeps its name and its account: its actions may
// still report their cost.
type Delegation struct {
	Name  string       `json:"name"`
	Key   contract.Key `json:"key"`
	Agent string       `json:"agent"`
	// Parent is empty if the root agent made it. Its Depth is then 1.
	Parent      string         `json:"parent,omitzero"`
	Depth       int64          `json:"depth"`
	Permissions *Permissions   `json:"reach"`
	Account     budget.Account `json:"account"`
	ExpiresAt   int64          `json:"expires_at"`
	Ended       string         `json:"ended,omitzero"`
	// Children are the live delegations made from it, oldest first.
	Children []string `json:"children,omitempty"`
	// Executor, if set, is that of all its actions. A credential names it, and its delegates inherit it.
	Executor string `json:"executor,omitzero"`
	// UsedApprovals are the last few requests whose approval a credential has used. The list is replaced, never changed.
	UsedApprovals []string `json:"used_approvals,omitempty"`
	// Actions counts the open and unknown actions of it and of all below it. It is derived.
	Actions int `json:"-"`
}

// IsCredential reports whether the delegation leaves the state once it has ended.
func (d *Delegation) IsCredential() bool { return strings.Contains(d.Name, "~") }

// Actor is the delegation's name in the journal. No identity's name has a "/".
func (d *Delegation) Actor() string { return d.Agent + "/" + d.Name }

// View describes the delegation.
func (d *Delegation) View() api.DelegationView {
	return api.DelegationView{Name: d.Name, Key: d.Key, Agent: d.Agent, Parent: d.Parent, Depth: d.Depth,
		Classes: d.Permissions.Classes, Scope: d.Permissions.Scope, Budget: d.Account.View(), ExpiresAt: d.ExpiresAt, Ended: d.Ended,
		Overdrawn: d.Account.OverdrawnNames(), Executor: d.Executor}
}

// Delegations are one mission's, by name.
type Delegations map[string]*Delegation

// Lineage yields the named delegation and its ancestors, nearest first. The
// root agent's lineage, "", is empty.
func (ds Delegations) Lineage(name string) iter.Seq[*Delegation] {
	return func(yield func(*Delegation) bool) {
		for d := ds[name]; d != nil && yield(d); {
			d = ds[d.Parent]
		}
	}
}
