// Package report turns a tenant's records into reports on its actions.
//
// Summarize reduces a record to a Summary, and a Builder follows each action through the summaries.
// A node takes them from its index, and cainctl from a verified export, so both give the same rows.
package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Amounts has the dimensions that an action is charged in for good: all before concurrency.
type Amounts [contract.MaxConcurrency]int64

// A Summary is what filters and reports need of a record. It has names, numbers and the signed
// resource, and nothing that is quoted from an input: that can be erased, and an index is not.
type Summary struct {
	Index, At                     int64
	Kind                          api.Kind
	Verdict                       api.Verdict
	Tenant, Actor, Agent, Mission string
	// Action is the index of the decision that the record's authorization id names, or zero.
	Action  int64
	Request string
	// Class and Resource are a decision's. Result is its code, or an outcome's status.
	Class, Resource, Result string
	Charge                  Amounts
	Events                  []Event
}

// An Event is an api.Event, with the action or the request that it concerns.
type Event struct {
	Type             api.EventType
	Mission, Request string
	Action           int64
}

// ActionIndex returns the index in an authorization id, or zero if id is not one.
func ActionIndex(id string) int64 {
	digits, isAction := strings.CutPrefix(id, "a")
	if index, err := strconv.ParseInt(digits, 10, 64); isAction && err == nil {
		return index
	}
	return 0
}

// summarized is the part of a record that a Summary depends on.
type summarized struct {
	Kind            api.Kind         `json:"kind"`
	At              int64            `json:"at"`
	Tenant          string           `json:"tenant"`
	Actor           string           `json:"actor"`
	Agent           string           `json:"agent"`
	MissionID       string           `json:"mission_id"`
	AuthorizationID string           `json:"authorization_id"`
	RequestID       string           `json:"request_id"`
	Code            api.Code         `json:"code"`
	Verdict         api.Verdict      `json:"verdict"`
	Charge          map[string]int64 `json:"charge"`
	Events          []api.Event      `json:"events"`
	Command         struct {
		Body json.RawMessage `json:"body"`
	} `json:"command"`
}

// Summarize reads a record. The caller sets the Index, which is not in it.
func Summarize(record []byte) (Summary, error) {
	var r summarized
	if err := cj1.UnmarshalLoose(record, &r); err != nil {
		return Summary{}, fmt.Errorf("decode a record: %w", err)
	}
	return r.summary()
}

// SummarizeRecord is Summarize for a record that is in memory.
func SummarizeRecord(record *api.Record) (Summary, error) {
	r := summarized{Kind: record.Kind, At: record.At, Tenant: record.Tenant, Actor: record.Actor, Agent: record.Agent,
		MissionID: record.MissionID, AuthorizationID: record.AuthorizationID, RequestID: record.RequestID,
		Code: record.Code, Verdict: record.Verdict, Charge: record.Charge, Events: record.Events}
	if record.Command != nil {
		r.Command.Body = record.Command.Body
	}
	return r.summary()
}

func (r *summarized) summary() (Summary, error) {
	s := Summary{At: r.At, Kind: r.Kind, Verdict: r.Verdict, Tenant: r.Tenant, Actor: r.Actor, Agent: r.Agent,
		Mission: r.MissionID, Action: ActionIndex(r.AuthorizationID), Request: r.RequestID}
	for d := 0; d < len(s.Charge) && len(r.Charge) > 0; d++ {
		s.Charge[d] = r.Charge[contract.Dimension(d).String()]
	}
	s.Events = slices.Grow(s.Events, len(r.Events))
	for _, e := range r.Events {
		event := Event{Type: e.Type, Mission: e.MissionID}
		switch e.Type {
		case api.EventRequestOpened, api.EventRequestClosed:
			event.Request = e.ID
		case api.EventDelegationEnded: // an agent may name one "a17"
		default:
			event.Action = ActionIndex(e.ID)
		}
		s.Events = append(s.Events, event)
	}
	if r.Kind == api.KindDecision {
		s.Result = string(r.Code)
	}
	if len(r.Command.Body) > 0 { // the denial of a large command has none
		if err := s.readCommand(r.Command.Body); err != nil {
			return Summary{}, fmt.Errorf("decode a record's command: %w", err)
		}
	}
	return s, nil
}

func (s *Summary) readCommand(body []byte) (err error) {
	switch s.Kind {
	case api.KindDecision:
		var command struct {
			Args struct {
				Action struct {
					Class    string `json:"class"`
					Resource string `json:"resource"`
				} `json:"action"`
			} `json:"args"`
		}
		err = cj1.UnmarshalLoose(body, &command)
		s.Class, s.Resource = command.Args.Action.Class, command.Args.Action.Resource
	case api.KindOutcome:
		var command struct {
			Args struct {
				Status string `json:"status"`
			} `json:"args"`
		}
		err = cj1.UnmarshalLoose(body, &command)
		s.Result = command.Args.Status
	default:
	}
	return err
}

func (a *Amounts) add(more *Amounts) {
	for d, amount := range more {
		a[d] = min(a[d]+amount, contract.Unlimited) // as a ledger saturates
	}
}

func (a *Amounts) view() api.ReportAmounts {
	return api.ReportAmounts{Actions: a[contract.MaxActions], CostMicros: a[contract.MaxCostMicros], Tokens: a[contract.MaxTokens],
		RuntimeMS: a[contract.MaxRuntimeMS], NetworkCalls: a[contract.MaxNetworkCalls], BytesWritten: a[contract.MaxBytesWritten],
		BytesEgress: a[contract.MaxBytesEgress], IrreversibleActions: a[contract.MaxIrreversibleActions], Failures: a[contract.MaxFailures]}
}
