// Package linearizability checks that what clients saw of a cluster could have
// come from one machine that took their requests one at a time.
//
// The model in this package is written from the rules of a mission and shares
// no code with the cluster. It knows one budget, versions, cancellation,
// admissions, approvals and delegations. Missions are checked separately, so
// nothing that a history does may draw on a limit that missions share.
package linearizability

import (
	"errors"
	"fmt"
	"time"
)

// The sizes of one mission in a history.
const (
	MaxVersions = 64
	MaxTickets  = 100
	MaxActors   = 5
)

// A History is what clients did and what was done to the cluster meanwhile.
// Times count from its start, on one monotonic clock.
type History struct {
	Operations []Operation
	Faults     []Fault
}

// A Fault is the period of one injected fault. It is shown in reports, and no check depends on it.
type Fault struct {
	Name   string        `json:"name"`
	Detail string        `json:"detail,omitzero"`
	Start  time.Duration `json:"start_ns"`
	End    time.Duration `json:"end_ns"`
}

// An Operation is one command or read, from its first sending to its last answer.
type Operation struct {
	Client  int           `json:"client"`
	Mission string        `json:"mission"`
	Call    time.Duration `json:"call_ns"`
	Return  time.Duration `json:"return_ns"`
	Request Request       `json:"request"`
	// Code is the cluster's. An operation that ended in Unknown may take effect
	// at any later time, or never; one that ended in Unavailable is left out.
	Code string `json:"code"`
	// View is what a read returned.
	View View `json:"view,omitzero"`
}

// The codes that are not refusals.
const (
	OK          = "OK"
	Unknown     = "OUTCOME_UNKNOWN"
	Unavailable = "UNAVAILABLE"
)

// A Kind is a kind of request. Each names the fields of Request that it uses.
type Kind string

// The kinds.
const (
	Read     Kind = "read"
	Install  Kind = "install" // Version, Base, Seq, Amount as the limit, Approved
	Cancel   Kind = "cancel"
	Admit    Kind = "admit"    // Actor, Ticket, Amount as the cost, Guarded
	Invoke   Kind = "invoke"   // as Admit
	Dispatch Kind = "dispatch" // Ticket
	Outcome  Kind = "outcome"  // Ticket, Amount as the cost that an executor reports
	Approve  Kind = "approve"  // Actor, Seq as the version that the request was made under
	Delegate Kind = "delegate" // Actor, Delegate, Amount as the limit
	Revoke   Kind = "revoke"   // Delegate
	Raise    Kind = "raise"    // the mission follows rules version 1 before it, and 2 after it
	Void     Kind = "void"     // Ticket, if it is only admitted, because the leader has another model set than the one that admitted it

	expire Kind = "expire" // Ticket; Check adds these
)

// A Request is a command with its keys and digests replaced by small numbers.
type Request struct {
	Kind Kind `json:"kind"`
	// Actor and Delegate are 0 for the mission's agent, and from 1 for delegates.
	Actor    int `json:"actor,omitzero"`
	Delegate int `json:"delegate,omitzero"`
	// Ticket names an admission. No two requests for one may share a ticket.
	Ticket int   `json:"ticket,omitzero"`
	Amount int64 `json:"amount,omitzero"`
	// Guarded marks the one action that needs a person's approval.
	Guarded bool `json:"guarded,omitzero"`
	// Version numbers a contract from 1. Base is the one that it is to replace,
	// or 0. Only its limit can make it wider.
	Version  int   `json:"version,omitzero"`
	Base     int   `json:"base,omitzero"`
	Seq      int64 `json:"seq,omitzero"`
	Approved bool  `json:"approved,omitzero"`
}

// A View is a mission as a read shows it.
type View struct {
	Cancelled bool  `json:"cancelled,omitzero"`
	Seq       int64 `json:"seq"`
	Version   int   `json:"version"`
	Limit     int64 `json:"limit"`
	Used      int64 `json:"used"`
	Held      int64 `json:"held"`
}

func (o *Operation) validate() error {
	r := o.Request
	within := func(n, limit int) bool { return 0 <= n && n < limit }
	switch {
	case rules[r.Kind] == nil && r.Kind != Read || r.Kind == expire:
		return fmt.Errorf("%.40q is not a kind of request", r.Kind)
	case !within(r.Actor, MaxActors) || !within(r.Delegate, MaxActors) || !within(r.Ticket, MaxTickets) || !within(r.Version, MaxVersions):
		return fmt.Errorf("a mission has actors below %d, tickets below %d and versions below %d", MaxActors, MaxTickets, MaxVersions)
	case o.Code == "":
		return errors.New("it has no code")
	case o.Return < o.Call:
		return errors.New("it returns before its call")
	}
	return nil
}
