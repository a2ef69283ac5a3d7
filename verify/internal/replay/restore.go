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

// An adminClaim says that a key is an admin's in a roster, or with 0 in any.
type adminClaim struct {
	key    wire.Key
	roster int64
}

// claimedRoster returns the roster under which a tenant was created. It is 0 for a
// refusal, and under rules version 1, whose records do not say.
func (r *Record) claimedRoster() int64 {
	result := struct {
		Rules  int64 `json:"rules"`
		Roster int64 `json:"roster"`
	}{}
	if r.Kind != "TENANT" || r.result(&result) != nil || result.Rules < 2 {
		return 0
	}
	return max(result.Roster, 1)
}

// isAdmin checks a key immediately if the commands are for the trusted cluster. An earlier
// cluster's rosters are only in the RESTORE record that ends it, so the check is deferred
// until then.
func (t *Tenant) isAdmin(key wire.Key, roster int64) bool {
	if t.cluster == t.chain.Cluster() {
		return t.chain.HasAdmin(key, roster)
	}
	t.claimedAdmins[adminClaim{key, roster}] = true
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
	for claim := range t.claimedAdmins {
		if !old.HasAdmin(claim.key, claim.roster) {
			return failure.Forbidden.Errorf("an earlier tenant.create was not signed by an admin of cluster %q", t.cluster)
		}
	}
	t.cluster = result.Cluster
	clear(t.claimedAdmins)
	clear(t.nonces)
	clear(t.registry.invited)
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
