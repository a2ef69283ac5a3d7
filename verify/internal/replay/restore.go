package replay

import (
	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

// RequireCluster checks that the record's command, if it has one, was signed for cluster.
func (r *Record) RequireCluster(cluster string) error {
	if r.hasCommand() && r.command.Cluster != cluster {
		return failure.Foreign.Errorf("the command was signed for cluster %q, not %q", r.command.Cluster, cluster)
	}
	return nil
}

// isAdmin checks a key immediately if the commands are for the trusted cluster. An earlier
// cluster's rosters are only in the RESTORE record that ends it, so the check is deferred
// until then.
func (t *Tenant) isAdmin(key wire.Key) bool {
	if t.cluster == t.chain.Cluster() {
		return t.chain.HasAdmin(key)
	}
	t.claimedAdmins[key] = true
	return true
}

// applyRestore moves the tenant to a new cluster, in which nothing may act until a principal
// resumes its mission.
func applyRestore(t *Tenant, r *Record) error {
	var result struct {
		Cluster string `json:"cluster"`
		From    struct {
			Cluster string `json:"cluster"`
		} `json:"from"`
		Rosters []wire.Signed `json:"rosters"`
	}
	if err := r.result(&result); err != nil {
		return err
	}
	if result.From.Cluster != t.cluster || result.Cluster == t.cluster || t.cluster == t.chain.Cluster() || len(result.Rosters) == 0 {
		return failure.Foreign.Errorf("the record does not lead from cluster %q toward the trusted one", t.cluster)
	}
	old, err := certificate.Trust(wire.Encode(result.Rosters[0]))
	if err != nil {
		return err
	}
	if err := old.Extend(result.Rosters); err != nil {
		return err
	}
	if old.Cluster() != t.cluster {
		return failure.Roster.Errorf("the rosters are not those of cluster %q", t.cluster)
	}
	for key := range t.claimedAdmins {
		if !old.HasAdmin(key) {
			return failure.Forbidden.Errorf("an earlier tenant.create was not signed by an admin of cluster %q", t.cluster)
		}
	}
	t.cluster = result.Cluster
	clear(t.claimedAdmins)
	clear(t.nonces)
	t.epoch++
	if !t.older().forgetsRestore {
		t.restoredAt = t.now
	}
	t.voidEverywhere(anyAction)
	for _, m := range t.unfinished {
		t.closeRequests(m, anyRequest)
		t.suspend(m)
	}
	return nil
}
