package missioncmd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/api"
)

func TestMissionThatExpiresDuringACommandCountsAsExpired(t *testing.T) {
	fx := newFixture(t)
	path := filepath.Join(t.TempDir(), "mission.yaml")
	text := `{mission_id: brief, principal: alice, participating_agents: [agent], allowed_action_classes: [job], resource_scope: ["job:*"], expires: 1h}`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	fx.cainctl("mission", "apply", "--yes", path)
	authority := fx.cluster.Client("authority")
	tenant, err := authority.Tenant(fx.Context())
	if err != nil {
		t.Fatal(err)
	}
	s := &session{ctx: fx.Context(), client: authority, tenant: tenant}

	m, err := s.current("brief")
	if err != nil || s.tenant.Now >= m.ExpiresAt {
		t.Fatalf("a live mission counts as expired: %v", err)
	}
	fx.cluster.Await("a version that ends soon is installed", func() bool {
		now, err := authority.Tenant(fx.Context())
		if err != nil {
			return false
		}
		m.Mission.ExpiresAt = now.Now + 500
		version, err := authority.NextVersion(fx.Context(), m.Mission)
		if err != nil {
			return false
		}
		args, err := version.Sign(fx.cluster.Signer("authority"), fx.cluster.Signer("planner"), fx.cluster.Signer("alice"))
		if err == nil {
			_, err = authority.InstallMission(fx.Context(), args)
		}
		return err == nil
	})
	fx.cluster.Await("it expires", func() bool {
		latest, err := s.current("brief")
		return err == nil && latest.Status == api.MissionExpired
	})
	if s.tenant.Now < m.Mission.ExpiresAt {
		t.Fatal("the session's time is before the end of an expired mission")
	}
}
