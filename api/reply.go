package api

import (
	"encoding/json"
	"fmt"

	"github.com/cain42/cain/quorum"
)

// A Reply answers every command and every read.
type Reply struct {
	OK   bool `json:"ok"`
	Code Code `json:"code"`
	// Message is for people. It is not certified, and its wording may change.
	Message string          `json:"message"`
	Details *Details        `json:"details,omitzero"`
	Result  json.RawMessage `json:"result,omitzero"`
	// Receipt certifies the record of a journaled command, refused or not.
	Receipt *quorum.Receipt `json:"receipt,omitzero"`
	// DigestReceipt takes the place of Receipt if the record has a CommandDigest. A client that knows only
	// Receipt could not match such a record with its command, and takes the reply as a plain refusal.
	DigestReceipt *quorum.Receipt `json:"digest_receipt,omitzero"`
	// Original is, with REPLAY, the reply that the command got the first time.
	Original *Reply `json:"original,omitzero"`
}

// Details give the specifics of a refusal. Which are set depends on the code.
type Details struct {
	// Field is the field of the contract, plan, grant or policy that refused.
	Field string `json:"field,omitzero"`
	// Rule is the member of that field, such as a selector.
	Rule string `json:"rule,omitzero"`
	// Rules are those that ask for an approval, as in RequestView.
	Rules []string `json:"rules,omitempty"`
	// Value is what broke the rule: a resource, a class, a name.
	Value string `json:"value,omitzero"`
	// Part is the part of a command line that broke the rule.
	Part string `json:"part,omitzero"`
	// Cause is a code that narrows the refusal's own.
	Cause string `json:"cause,omitzero"`
	// Holder is whose rule it is: "mission", "tenant", "step:<id>",
	// "grant:<agent>" or "delegation:<name>".
	Holder string   `json:"holder,omitzero"`
	Names  []string `json:"names,omitempty"`
	// Seq is a version's number: the head's, or that of the version repeated.
	Seq int64 `json:"seq,omitzero"`
	// Usage and Requested describe the budget or limit that ran out.
	Usage     *Usage `json:"usage,omitzero"`
	Requested int64  `json:"requested,omitzero"`
	// Unsettled is, from rules version 2 on, the part of Usage.Used that is charged to running
	// actions that an executor will report, and so may come back.
	Unsettled int64 `json:"unsettled,omitzero"`
	// Limit is, from rules version 2 on, the limit that ran out. A budget has none.
	Limit *Limit `json:"limit,omitzero"`
	// RetryAt is when the limit's window ends.
	RetryAt int64 `json:"retry_at,omitzero"`
	// Cut says that a long Field, Rule, Value or list of Names was shortened.
	Cut bool `json:"cut,omitzero"`
}

// Usage is the state of one budget. Held is admitted but not yet dispatched.
type Usage struct {
	Held  int64 `json:"held"`
	Limit int64 `json:"limit"`
	Used  int64 `json:"used"`
}

// Success returns the reply that carries result.
func Success(result json.RawMessage) Reply {
	return Reply{OK: true, Code: CodeOK, Message: explain(CodeOK, nil), Result: result}
}

// Refusal returns the reply for a code, with the message that its details call for.
func Refusal(code Code, details *Details) Reply {
	reply := Reply{Code: code, Message: explain(code, details), Details: details}
	if details != nil && details.Cut {
		reply.Message += " (the details were shortened)"
	}
	return reply
}

// Refusalf returns a refusal that is never journaled, with a custom message.
func Refusalf(code Code, format string, args ...any) Reply {
	return Reply{Code: code, Message: fmt.Sprintf(format, args...)}
}

// HeaderForwards is set on each response from a node that is not the leader. Any node accepts
// requests, but a busy client is faster at the leader.
const HeaderForwards = "Cain-Forwards"
