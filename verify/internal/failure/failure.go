// Package failure defines the reasons for which a verification fails.
package failure

import "fmt"

// A Reason is a stable code. docs/reference/verification.md explains each.
type Reason string

// Reasons that concern the file and its certificate.
const (
	Malformed    Reason = "MALFORMED"
	TooLarge     Reason = "TOO_LARGE"
	Unsupported  Reason = "UNSUPPORTED"
	NotCanonical Reason = "NOT_CANONICAL"
	Roster       Reason = "ROSTER"
	Checkpoint   Reason = "CHECKPOINT"
	Quorum       Reason = "QUORUM"
	Proof        Reason = "PROOF"
	Foreign      Reason = "FOREIGN"
	Sequence     Reason = "SEQUENCE"
	Gap          Reason = "GAP"
	Truncated    Reason = "TRUNCATED"
	Challenge    Reason = "CHALLENGE"
	Reply        Reason = "REPLY"
)

// Reasons that concern the journal's rules.
const (
	Signature   Reason = "SIGNATURE"
	Signer      Reason = "SIGNER"
	Forbidden   Reason = "FORBIDDEN"
	Expired     Reason = "EXPIRED"
	Replay      Reason = "REPLAY"
	Identity    Reason = "IDENTITY"
	Contract    Reason = "CONTRACT"
	Succession  Reason = "SUCCESSION"
	Rollback    Reason = "ROLLBACK"
	Widening    Reason = "WIDENING"
	Plan        Reason = "PLAN"
	Status      Reason = "STATUS"
	Event       Reason = "EVENT"
	Scope       Reason = "SCOPE"
	Prohibited  Reason = "PROHIBITED"
	Fact        Reason = "FACT"
	Step        Reason = "STEP"
	Approval    Reason = "APPROVAL"
	Delegation  Reason = "DELEGATION"
	Quarantined Reason = "QUARANTINED"
	Overspend   Reason = "OVERSPEND"
	Accounting  Reason = "ACCOUNTING"
	Policy      Reason = "POLICY"
	Forecast    Reason = "FORECAST"
	Verdict     Reason = "VERDICT"
	Binding     Reason = "BINDING"
	Dispatch    Reason = "DISPATCH"
	Outcome     Reason = "OUTCOME"
	Score       Reason = "SCORE"
	Details     Reason = "DETAILS"
	Corpus      Reason = "CORPUS"
)

// An Error is a reason with a message. The message may contain text from the input.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error with this reason.
func (r Reason) Errorf(format string, args ...any) error {
	return &Error{Reason: r, Message: fmt.Sprintf(format, args...)}
}
