package api

import (
	"cmp"
	"fmt"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// PolicyArgs replaces the tenant's forecast policy.
type PolicyArgs struct {
	Policy forecast.Policy `json:"policy"`
}

// Validate checks the policy.
func (a *PolicyArgs) Validate() error { return a.Policy.Validate() }

// PolicyResult has the digest of the policy's canonical JSON, as PolicyView shows it.
type PolicyResult struct {
	Digest string `json:"digest"`
}

// PolicyView is the forecast policy in force.
type PolicyView struct {
	Policy forecast.Policy `json:"policy"`
	Digest string          `json:"digest"`
}

// MemoryReleaseArgs makes a quarantined note readable.
type MemoryReleaseArgs struct {
	Resource string `json:"resource"`
	// AuthorizationID, if set, is the write that the human looked at. The release
	// is refused if a later one has been quarantined since.
	AuthorizationID string `json:"authorization_id,omitzero"`
	Reason          string `json:"reason,omitzero"`
}

// Validate checks the arguments' form.
func (a *MemoryReleaseArgs) Validate() error {
	if _, err := contract.ParseResource(a.Resource); err != nil {
		return fmt.Errorf("resource %.200q %w", a.Resource, err)
	}
	return cmp.Or(checkReason(a.Reason), require(len(a.AuthorizationID) <= 128, "authorization_id is too long"))
}

// QuarantineView is a quarantined note, with the latest suspect write to it.
type QuarantineView struct {
	Resource        string `json:"resource"`
	MissionID       string `json:"mission_id"`
	AuthorizationID string `json:"authorization_id"`
	Actor           string `json:"actor"`
	At              int64  `json:"at"`
	Summary         string `json:"summary,omitzero"`
}

// A Preview shows how an action would be decided. It authorizes nothing.
type Preview struct {
	Forecast *forecast.Forecast `json:"forecast"`
	// Variants has one simulation for each of forecast.Variants, in that order.
	Variants []Simulation `json:"variants"`
}

// A Simulation is an action decided, forecast and gated with one thing changed.
type Simulation struct {
	Name forecast.Variant `json:"name"`
	// Status is always "SIMULATED".
	Status string `json:"status"`
	// Verdict, Code and Gate are left out where there is no action to evaluate.
	Verdict  Verdict            `json:"verdict,omitzero"`
	Code     Code               `json:"code,omitzero"`
	Message  string             `json:"message,omitzero"`
	Details  *Details           `json:"details,omitzero"`
	Gate     *forecast.Verdict  `json:"gate,omitzero"`
	Forecast *forecast.Forecast `json:"forecast"`
	// Exempted is as in a Record.
	Exempted *Exempted `json:"exempted,omitzero"`
}

// CalibrationView compares a tenant's forecasts with what was observed.
type CalibrationView struct {
	// CorpusHead is the head of the hash chain over all Scored outcomes.
	CorpusHead string                        `json:"corpus_head"`
	Scored     int64                         `json:"scored"`
	Classes    map[forecast.ErrorClass]int64 `json:"classes"`
	// Material counts the material divergences.
	Material int64            `json:"material"`
	BrierBP  *int64           `json:"brier_bp,omitzero"`
	Bins     []CalibrationBin `json:"bins"`
	Drift    forecast.Drift   `json:"drift"`
	Drifting bool             `json:"drifting"`
}

// A CalibrationBin has the effects that were forecast in one tenth of the
// range: their mean forecast, and how often they were seen.
type CalibrationBin struct {
	FromBP     int64  `json:"from_bp"`
	Trials     int64  `json:"trials"`
	ForecastBP *int64 `json:"forecast_bp,omitzero"`
	ObservedBP *int64 `json:"observed_bp,omitzero"`
}
