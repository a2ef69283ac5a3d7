package replay

import (
	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/wire"
)

// MarkChallenge returns the challenge of an AUDIT_MARK, and "" for other records.
func (r *Record) MarkChallenge() string {
	var args struct {
		Challenge string `json:"challenge"`
	}
	if r.Kind != "AUDIT_MARK" || r.args(&args) != nil {
		return ""
	}
	return args.Challenge
}

// RestoredFrom returns the rosters of the cluster that a RESTORE record ends, and nil for other records.
func (r *Record) RestoredFrom() *certificate.Chain {
	var result struct {
		Rosters []wire.Signed `json:"rosters"`
	}
	if r.Kind != "RESTORE" || r.result(&result) != nil || len(result.Rosters) == 0 {
		return nil
	}
	old, err := certificate.Trust(wire.Encode(result.Rosters[0]))
	if err != nil || old.Extend(result.Rosters) != nil {
		return nil
	}
	return old
}

// AwaitsRestore reports whether the commands so far are for another cluster than the trusted one.
func (t *Tenant) AwaitsRestore() bool { return t.cluster != t.chain.Cluster() }
