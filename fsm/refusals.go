package fsm

import (
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Anyone with a key can be refused, so a refusal's record must be small whatever was sent.
const (
	maxRefusedBytes    = 8 << 10 // of a command's body, and of an assessment
	maxRefusalText     = 4 << 10 // of each text in the details, and of their names together
	maxRefusalPrograms = 16
)

// shortenRefusal leaves out what is large. A denial with a forecast stays whole: the contract allowed
// its action, and the verifier and the approvers need all of it. So does a refusal that ends an admission,
// since only the signed command shows who ended it.
func shortenRefusal(r *api.Record, c *Command) {
	if r.Forecast != nil || len(r.Events) > 0 {
		return
	}
	if len(c.signed.Body) > maxRefusedBytes {
		r.Command, r.CommandDigest = nil, &api.CommandDigest{Digest: contract.Digest(c.message), Bytes: int64(len(c.signed.Body)),
			Cluster: c.body.Cluster, ExpiresAt: c.body.ExpiresAt, Nonce: c.body.Nonce, Op: c.body.Op, Key: c.signed.Key, Sig: c.signed.Sig}
	}
	if r.Details != nil {
		r.Details = shortDetails(*r.Details)
	}
	if a := r.Assessment; a != nil && len(cj1.MustMarshal(a)) > maxRefusedBytes {
		r.Assessment, r.AssessmentCut = shortAssessment(*a), true
	}
}

func shortDetails(d api.Details) *api.Details {
	for _, text := range []*string{&d.Field, &d.Rule, &d.Value} {
		if len(*text) > maxRefusalText {
			*text, d.Cut = strings.ToValidUTF8((*text)[:maxRefusalText], ""), true
		}
	}
	for i, size := 0, 0; i < len(d.Names); i++ {
		if size += len(d.Names[i]); size > maxRefusalText {
			d.Names, d.Cut = d.Names[:i], true
		}
	}
	return &d
}

func shortAssessment(a forecast.Assessment) *forecast.Assessment {
	a.Targets, a.Parts, a.Commands, a.Programs = nil, nil, nil, a.Programs[:min(len(a.Programs), maxRefusalPrograms)]
	return &a
}
