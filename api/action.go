package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// An Action is something that an agent asks to do.
type Action struct {
	Class string `json:"class"`
	// Resource is what it works on; for "exec", the working directory.
	Resource    string        `json:"resource"`
	InputDigest string        `json:"input_digest,omitzero"`
	Cost        contract.Cost `json:"cost,omitzero"`
	// Data lists the classifications of the data that it handles.
	Data []string `json:"data,omitzero"`
}

// Validate checks the action's form.
func (a *Action) Validate() error {
	if _, err := contract.ParseResource(a.Resource); err != nil {
		return fmt.Errorf("resource %.200q %w", a.Resource, err)
	}
	return cmp.Or(checkName("class", a.Class), checkOptionalDigest("input_digest", a.InputDigest),
		a.Cost.Validate(), checkNames("data", a.Data))
}

// CheckInput checks that input, which is nil if none was sent, matches the action's input
// digest. If the decision depends on the input, the digest alone is not enough.
func (a *Action) CheckInput(input *string) error {
	switch {
	case input != nil && a.InputDigest != contract.Digest([]byte(*input)):
		return errors.New("the action's input_digest is not the digest of the input")
	case input == nil && a.InputDigest != "" && (a.Class == contract.ClassExec || a.Class == contract.ClassMemoryWrite):
		return fmt.Errorf("a %s action's input must be sent beside the command", a.Class)
	}
	return nil
}

// AdmitArgs asks for an action.
type AdmitArgs struct {
	MissionID string `json:"mission_id"`
	Action    Action `json:"action"`
	// Step names the plan's step. By default it is the first that matches.
	Step string `json:"step,omitzero"`
	// Executor, if set, is the only identity that may report the outcome.
	Executor string `json:"executor,omitzero"`
	// Context, such as a session or a ticket, is only journaled.
	Context map[string]string `json:"context,omitzero"`
	// Stakes are not part of the action or its digest. They need rules version 2.
	Stakes *forecast.Stakes `json:"stakes,omitzero"`
}

const (
	maxContextEntries = 16
	maxContextBytes   = 4096
	maxChallengeBytes = 256
)

// Validate checks the arguments' form.
func (a *AdmitArgs) Validate() error {
	size := 0
	for key, value := range a.Context {
		size += len(key) + len(value)
	}
	if len(a.Context) > maxContextEntries || size > maxContextBytes {
		return fmt.Errorf("context has more than %d entries or %d bytes", maxContextEntries, maxContextBytes)
	}
	return cmp.Or(checkName("mission_id", a.MissionID), a.Action.Validate(),
		checkOptionalName("step", a.Step), checkOptionalName("executor", a.Executor), a.Stakes.Validate())
}

// DispatchOptions are the options of both dispatch and invoke.
type DispatchOptions struct {
	// LeaseMS is how long the action may run without being extended. Zero means DefaultLeaseMS.
	LeaseMS int64 `json:"lease_ms,omitzero"`
	// Challenge is echoed in the TX_INTENT record, so that whoever chose it can distinguish a
	// fresh certificate from a replayed one.
	Challenge string `json:"challenge,omitzero"`
}

func (o DispatchOptions) validate() error {
	if o.LeaseMS < 0 || o.LeaseMS > MaxLeaseMS {
		return fmt.Errorf("lease_ms must be between 1 and %d", MaxLeaseMS)
	}
	return require(len(o.Challenge) <= maxChallengeBytes, "challenge is longer than %d bytes", maxChallengeBytes)
}

// InvokeArgs admits and dispatches in one command.
type InvokeArgs struct {
	AdmitArgs
	DispatchOptions
}

// Validate checks the arguments' form.
func (a *InvokeArgs) Validate() error { return cmp.Or(a.AdmitArgs.Validate(), a.validate()) }

// AdmitResult is the result of admit and invoke. With APPROVAL_REQUIRED it
// has only RequestID, Approvers and Groups.
type AdmitResult struct {
	AuthorizationID string `json:"authorization_id,omitzero"`
	ForecastDigest  string `json:"forecast_digest,omitzero"`
	// LeaseExpiresAt is set by invoke.
	LeaseExpiresAt int64  `json:"lease_expires_at,omitzero"`
	RequestID      string `json:"request_id,omitzero"`
	// Approvers are the people who have yet to approve. If there are Groups, as in RequestView, some of them may be enough.
	Approvers []string        `json:"approvers,omitempty"`
	Groups    []ApproverGroup `json:"groups,omitempty"`
}

// DispatchArgs asks for authorization to run an admitted action, once.
type DispatchArgs struct {
	MissionID       string `json:"mission_id"`
	AuthorizationID string `json:"authorization_id"`
	DispatchOptions
	// Stakes are what the dispatcher measured. If they are worse than the admission's, it is voided. An
	// executor that gives none has measured nothing, which counts as the worst. They need rules version 2.
	Stakes *forecast.Stakes `json:"stakes,omitzero"`
}

// Validate checks the arguments' form.
func (a *DispatchArgs) Validate() error {
	return cmp.Or(checkActionID(a.MissionID, a.AuthorizationID), a.validate(), a.Stakes.Validate())
}

func checkActionID(mission, authorization string) error {
	return cmp.Or(checkName("mission_id", mission),
		require(authorization != "" && len(authorization) <= 128, "authorization_id is missing or too long"))
}

// ExtendArgs renews a running action's lease, from now.
type ExtendArgs struct {
	MissionID       string `json:"mission_id"`
	AuthorizationID string `json:"authorization_id"`
	LeaseMS         int64  `json:"lease_ms,omitzero"`
}

// Validate checks the arguments' form.
func (a *ExtendArgs) Validate() error {
	return cmp.Or(checkActionID(a.MissionID, a.AuthorizationID), DispatchOptions{LeaseMS: a.LeaseMS}.validate())
}

// LeaseResult is the result of dispatch and action.extend.
type LeaseResult struct {
	AuthorizationID string `json:"authorization_id"`
	LeaseExpiresAt  int64  `json:"lease_expires_at"`
}

// OutcomeStatus is how an action ended.
type OutcomeStatus string

// The ways in which an action ends. Only Failed counts as a failure.
const (
	Succeeded   OutcomeStatus = "SUCCEEDED"
	Failed      OutcomeStatus = "FAILED"
	Interrupted OutcomeStatus = "INTERRUPTED"
	NotRun      OutcomeStatus = "NOT_RUN"
)

func (s OutcomeStatus) validate() error {
	return require(slices.Contains([]OutcomeStatus{Succeeded, Failed, Interrupted, NotRun}, s),
		"status must be SUCCEEDED, FAILED, INTERRUPTED or NOT_RUN")
}

// An Observation is what an action was seen to do.
type Observation struct {
	// Effects lists effects, and the plain names of outcomes that occurred.
	Effects []string `json:"effects"`
	// Changed lists up to MaxChanged things that were written or deleted: as
	// resources, as absolute paths, or as paths below the action's resource.
	Changed []string `json:"changed"`
	// Truncated says that the observer could not see, or could not list, everything.
	Truncated bool `json:"truncated"`
}

// MaxChanged is the most that an Observation may list.
const MaxChanged = 1024

// A Confinement is the sandbox that an action's runner reports having applied to it.
type Confinement struct {
	Mechanism string `json:"mechanism"`
	// ABI is the mechanism's version.
	ABI int64 `json:"abi,omitzero"`
	// Enforced names what was restricted, such as "files" and "tcp".
	Enforced []string `json:"enforced,omitempty"`
}

// The mechanisms that cainctl reports. Another runner may name its own.
const (
	MechanismNone     = "none"
	MechanismLandlock = "landlock"
	// MechanismNamespaces is Landlock inside Linux namespaces.
	MechanismNamespaces = "namespaces"
)

func (c *Confinement) validate() error {
	if c == nil {
		return nil
	}
	return cmp.Or(checkName("confinement.mechanism", c.Mechanism), require(c.ABI >= 0, "confinement.abi is negative"),
		checkNames("confinement.enforced", c.Enforced))
}

// OutcomeArgs reports what a dispatched action did.
type OutcomeArgs struct {
	MissionID       string        `json:"mission_id"`
	AuthorizationID string        `json:"authorization_id"`
	Status          OutcomeStatus `json:"status"`
	// Cost is the real cost, in the dimensions that it names. Anyone may raise
	// what was charged; only an executor may lower it.
	Cost        contract.Cost `json:"cost,omitzero"`
	Observation *Observation  `json:"observation,omitzero"`
	// Confinement is only journaled.
	Confinement *Confinement `json:"confinement,omitzero"`
}

// Validate checks the arguments' form.
func (a *OutcomeArgs) Validate() error {
	if o := a.Observation; o != nil {
		if err := cmp.Or(checkNames("observation.effects", o.Effects),
			require(len(o.Changed) <= MaxChanged, "observation.changed has more than %d members", MaxChanged)); err != nil {
			return err
		}
	}
	return cmp.Or(checkActionID(a.MissionID, a.AuthorizationID), a.Status.validate(), a.Cost.Validate(), a.Confinement.validate())
}

// ReconcileArgs is a human's report on an action whose lease expired.
type ReconcileArgs struct {
	MissionID       string        `json:"mission_id"`
	AuthorizationID string        `json:"authorization_id"`
	Status          OutcomeStatus `json:"status"`
	Cost            contract.Cost `json:"cost,omitzero"`
	Reason          string        `json:"reason,omitzero"`
}

// Validate checks the arguments' form.
func (a *ReconcileArgs) Validate() error {
	return cmp.Or(checkActionID(a.MissionID, a.AuthorizationID), a.Status.validate(), a.Cost.Validate(), checkReason(a.Reason))
}

// OutcomeResult is the result of outcome and reconcile.
type OutcomeResult struct {
	PredictionError forecast.PredictionError `json:"prediction_error"`
	// Violations lists the ids of the prohibited outcomes that were reported.
	Violations []string `json:"violations,omitempty"`
	// TooComplex says that the changed paths took too much work to match, so that every
	// resource and write prohibition counts as violated.
	TooComplex bool `json:"too_complex,omitzero"`
	// MissionStatus is the mission's status once the outcome has had its effect.
	MissionStatus MissionStatus `json:"mission_status"`
}

// RequestArgs approves or rejects a pending request.
type RequestArgs struct {
	MissionID string `json:"mission_id"`
	RequestID string `json:"request_id"`
	Reason    string `json:"reason,omitzero"`
	// OpenedSeq, if set, is that of the RequestView that the approver looked at. The same id may have
	// been opened again since, with another executor, and an approval is then refused. It needs rules version 2.
	OpenedSeq int64 `json:"opened_seq,omitzero"`
}

// Validate checks the arguments' form.
func (a *RequestArgs) Validate() error {
	return cmp.Or(checkName("mission_id", a.MissionID), require(a.RequestID != "", "request_id is missing"),
		checkOptionalDigest("request_id", a.RequestID), checkReason(a.Reason))
}

// RequestBinding is all that an approval of one action covers. The digest of
// its canonical JSON is the request's id, which an approver can thus recompute.
type RequestBinding struct {
	ActionDigest  string `json:"action_digest"`
	Actor         string `json:"actor"`
	Cluster       string `json:"cluster"`
	MissionDigest string `json:"mission_digest"`
}
