package replay

import (
	"maps"
	"slices"
	"strconv"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/risk"
	"github.com/cain42/cain/verify/internal/wire"
)

const (
	maxCommandLifetimeMS = 300_000
	maxRefusedBytes      = 8192
	maxEvents            = 1024
)

// A Record is one entry of the journal.
type Record struct {
	Kind      string         `json:"kind"`
	At        int64          `json:"at"`
	Tenant    string         `json:"tenant"`
	Seq       int64          `json:"tenant_seq"`
	Code      string         `json:"code"`
	Result    wire.Raw       `json:"result"`
	Signed    *wire.Signed   `json:"command"`
	ByDigest  *commandDigest `json:"command_digest"`
	Actor     string         `json:"actor"`
	Details   wire.Raw       `json:"details"`
	Events    []event        `json:"events"`
	Mission   string         `json:"mission_id"`
	Agent     string         `json:"agent"`
	RequestID string         `json:"request_id"`
	Roster    wire.Raw       `json:"roster"`
	binding

	Verdict       string           `json:"verdict"`
	Assessment    wire.Raw         `json:"assessment"`
	AssessmentCut bool             `json:"assessment_cut"`
	DetailsDigest string           `json:"details_digest"`
	Charge        map[string]int64 `json:"charge"`
	BudgetBefore  map[string]usage `json:"budget_before"`
	Forecast      wire.Raw         `json:"forecast"`
	PolicyDigest  string           `json:"policy_digest"`
	Gate          *risk.Verdict    `json:"gate"`
	Exempted      *exempted        `json:"exempted"`

	provenance
	Challenge string `json:"challenge"`

	index     int64
	erased    bool // it has a DetailsDigest, and came without the details
	command   command
	key       wire.Key         // that signed it, if there is one
	origin    string           // at which a passkey signed it
	requested *requestedAction // of a DECISION with a forecast
}

// A binding is what a TX_INTENT repeats of its DECISION.
type binding struct {
	AuthorizationID string `json:"authorization_id"`
	ActionDigest    string `json:"action_digest"`
	MissionDigest   string `json:"mission_digest"`
	ContractSeq     int64  `json:"contract_seq"`
	Step            string `json:"step"`
	StepDigest      string `json:"step_digest"`
	ForecastDigest  string `json:"forecast_digest"`
}

// A provenance is what a TX_INTENT adds about its DECISION.
type provenance struct {
	DecisionDigest string `json:"authorization_digest"`
	DecisionSeq    int64  `json:"decision_seq"`
	StateDigest    string `json:"forecast_state_digest"`
}

type command struct {
	Args      wire.Raw `json:"args"`
	Cluster   string   `json:"cluster"`
	ExpiresAt int64    `json:"expires_at"`
	Nonce     string   `json:"nonce"`
	Op        string   `json:"op"`
	Tenant    string   `json:"tenant"`
}

// A commandDigest is what a refusal keeps of a large command. Its signature cannot be checked without the command.
type commandDigest struct {
	Digest    string   `json:"digest"`
	Bytes     int64    `json:"bytes"`
	Cluster   string   `json:"cluster"`
	ExpiresAt int64    `json:"expires_at"`
	Nonce     string   `json:"nonce"`
	Op        string   `json:"op"`
	Key       wire.Key `json:"key"`
	Sig       string   `json:"sig"`
}

func (r *Record) hasCommand() bool { return r.Signed != nil || r.ByDigest != nil }

// Parse reads a record and checks all that needs no other record. It returns
// as much of the record as it could read, even with an error.
func Parse(text []byte, details string, index int64) (*Record, error) {
	r := &Record{index: index}
	if !wire.IsCanonical(text) {
		return r, failure.NotCanonical.Errorf("the record is not canonical JSON")
	}
	if err := wire.Decode("the record", text, r); err != nil {
		return r, err
	}
	if r.Seq < 1 || r.At < 0 || r.Tenant != "" && !wire.IsName(r.Tenant) || r.Code == "" || r.Result.Kind() != '{' || len(r.Events) > maxEvents {
		return r, failure.Malformed.Errorf("the record lacks a field that all have, or has too many events")
	}
	for _, e := range r.Events {
		if !slices.Contains(eventTypes, e.Type) {
			return r, failure.Unsupported.Errorf("the event %q is unknown; use a newer verifier", e.Type)
		}
	}
	if err := first(r.openCommand(), r.addDetails(details)); err != nil {
		return r, err
	}
	if err := r.checkKind(); err != nil || r.Kind != "DECISION" {
		return r, err
	}
	return r, r.parseDecision(text, index)
}

func (r *Record) openCommand() error {
	c := &r.command
	switch d, plainRefusal := r.ByDigest, r.Code != "OK" && r.Forecast == nil && len(r.Events) == 0; {
	case (d != nil || r.AssessmentCut) && !plainRefusal:
		return failure.Malformed.Errorf("only a refusal with no forecast and no events may leave out its command or assessment")
	case d != nil:
		if r.Signed != nil || d.Bytes <= maxRefusedBytes || len(d.Digest) != len(wire.Digest(nil)) || d.Sig == "" {
			return failure.Malformed.Errorf("command_digest is incomplete, beside a command, or of a small one")
		}
		r.key, *c = d.Key, command{Args: wire.Raw("{}"), Cluster: d.Cluster, ExpiresAt: d.ExpiresAt, Nonce: d.Nonce, Op: d.Op, Tenant: r.Tenant}
	case r.Signed == nil:
		return nil
	default:
		if err := r.verifyCommand(); err != nil {
			return err
		}
		if err := wire.Decode("the command", r.Signed.Body, c); err != nil {
			return err
		}
		r.key = r.Signed.Key
	}
	switch {
	case c.Nonce == "" || len(c.Args) == 0:
		return failure.Malformed.Errorf("the command has no nonce or no args")
	case c.Tenant != r.Tenant:
		return failure.Foreign.Errorf("the command was signed for tenant %q", c.Tenant)
	case c.ExpiresAt <= r.At || c.ExpiresAt > r.At+maxCommandLifetimeMS:
		return failure.Expired.Errorf("the command had expired, or would last more than five minutes")
	}
	return nil
}

func (r *Record) verifyCommand() (err error) {
	const domain = "CAIN42/COMMAND/v1"
	if !r.Signed.Key.IsPasskey() {
		return r.Signed.Verify("the command", domain)
	}
	r.origin, err = r.Signed.VerifyAssertion(domain)
	return err
}

// checkKind checks that the kind, op, code and verdict belong together.
func (r *Record) checkKind() error {
	op, known := ops[r.command.Op]
	var fits bool
	switch ok := r.Code == "OK"; {
	case r.hasCommand() && !known:
		return failure.Unsupported.Errorf("the op %q is unknown; use a newer verifier", r.command.Op)
	case !r.hasCommand() && (r.Kind == "EXPIRY" || r.Kind == "CONTINUED" || withoutCommand[r.Kind] != nil):
		fits = ok
	case r.Kind == "ROSTER" || r.Kind == "RULES" || r.Kind == "FORK" || r.Kind == "ARCHIVE":
		fits = ok && r.Tenant == "" && (r.Signed == nil || op.kind == r.Kind)
	case r.Kind == "REFUSAL":
		fits = known && !ok && op.kind != "DECISION"
	case r.Kind == op.kind && known:
		fits = ok || r.Kind == "DECISION"
	case r.Kind == "TX_INTENT":
		fits = ok && r.command.Op == "invoke"
	case !slices.ContainsFunc(slices.Collect(maps.Values(ops)), func(o operation) bool { return o.kind == r.Kind }):
		return failure.Unsupported.Errorf("the kind %q is unknown; use a newer verifier", r.Kind)
	}
	if !fits || r.Kind != "DECISION" && r.Verdict != "" {
		return failure.Malformed.Errorf("the op %q, code %q and verdict %q do not belong in a record of this kind", r.command.Op, r.Code, r.Verdict)
	}
	return nil
}

func (r *Record) parseDecision(text []byte, index int64) error {
	allowed := r.Code == "OK"
	switch {
	case allowed && r.Verdict != "ALLOW" || !allowed && r.Verdict != "DENY":
		return failure.Verdict.Errorf("the verdict %q does not fit the code %q", r.Verdict, r.Code)
	case r.Gate == nil && r.Forecast == nil && !allowed && !slices.Contains(risk.Findings, r.Code):
		return nil
	case r.Gate == nil || r.Forecast == nil:
		return failure.Verdict.Errorf("the code %q needs a forecast and the gate's verdict", r.Code)
	case (allowed || slices.Contains(risk.Findings, r.Code)) && r.Code != r.Gate.Code:
		return failure.Verdict.Errorf("the decision is %q, but its gate says %q", r.Code, r.Gate.Code)
	case r.ForecastDigest != wire.Digest(r.Forecast):
		return failure.Binding.Errorf("forecast_digest is not the forecast's")
	case allowed && r.AuthorizationID != "a"+strconv.FormatInt(index, 10):
		return failure.Binding.Errorf("the authorization id %q is not from the record's index", r.AuthorizationID)
	}
	var err error
	if r.requested, err = parseRequestedAction(r); err != nil {
		return err
	}
	r.requested.provenance.DecisionDigest = wire.Digest(text)
	return r.requested.requireEffects(builtInEffects[r.requested.action.Class], false)
}

// args decodes the command's arguments. The op's handler declares those that the rules use.
func (r *Record) args(v any) error { return wire.DecodeKnown("the command's args", r.command.Args, v) }

func (r *Record) result(v any) error { return wire.DecodeKnown("the result", r.Result, v) }

// Label reads only the kind and tenant_seq that an uncertified record claims, to name it by.
func Label(text []byte) *Record {
	var label struct {
		Kind string `json:"kind"`
		Seq  int64  `json:"tenant_seq"`
	}
	if wire.DecodeKnown("the record", text, &label) != nil {
		return nil
	}
	return &Record{Kind: label.Kind, Seq: label.Seq}
}
