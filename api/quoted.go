package api

import (
	"encoding/json"
	"errors"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// Erased stands in a view for text that has been erased.
const Erased = "(erased)"

// Quoted are the parts of a DECISION that quote its input. If the tenant's policy has a retention, they
// are stored beside the record, which has the digest of their canonical JSON and copies without the quotations.
type Quoted struct {
	// Salt keeps the digest from confirming a guess of the rest.
	Salt        string                `json:"salt"`
	Assessment  *forecast.Assessment  `json:"assessment"`
	Details     *Details              `json:"details,omitzero"`
	BlastRadius *forecast.BlastRadius `json:"blast_radius,omitzero"`
}

// AddDetails completes a record for display with the details that were stored beside it, which must match its digest.
// If they are empty, it marks them as erased. A record without a DetailsDigest stays as it is.
//
// The record then no longer encodes to its bytes in the journal, nor its forecast to ForecastDigest.
func (r *Record) AddDetails(details string) error {
	if r.DetailsDigest == "" {
		return nil
	}
	if details == "" {
		r.markErased()
		return nil
	}
	if contract.Digest([]byte(details)) != r.DetailsDigest {
		return errors.New("the details are not those that the record has the digest of")
	}
	var q Quoted
	if err := json.Unmarshal([]byte(details), &q); err != nil {
		return err
	}
	r.Assessment, r.Details = q.Assessment, q.Details
	if r.Forecast != nil && q.BlastRadius != nil {
		r.Forecast = new(*r.Forecast)
		r.Forecast.BlastRadius = *q.BlastRadius
	}
	return nil
}

func (r *Record) markErased() {
	r.DetailsErased = true
	if r.Assessment != nil {
		r.Assessment = new(*r.Assessment)
		r.Assessment.Summary = Erased
	}
}
