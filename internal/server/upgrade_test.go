package server_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// startMixed starts three nodes, of which the last supports only rules 1 for as long as old is true.
func startMixed(t *testing.T) (c *testcluster.Cluster, old *atomic.Bool) {
	t.Parallel()
	old = new(atomic.Bool)
	old.Store(true)
	founded := false
	c = testcluster.Start(t, testcluster.Options{Configure: func(i int, config *server.Config) {
		if old.Load() && (i == 2 || !founded) {
			config.MaxRules = 1
		}
	}})
	founded = true
	for i := range 2 {
		c.Restart(i)
		c.AwaitReady()
	}
	return c, old
}

func TestANewClusterStartsAtTheNewestRules(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	if rules := must(c.Client("agent").Rules(t.Context()))(t); rules != fsm.Rules {
		t.Errorf("got %d", rules)
	}
}

func TestRulesRiseOnlyOnRequestAndWhenEveryMemberSupportsThem(t *testing.T) {
	c, old := startMixed(t)
	admin := c.Client("admin")
	refused := func(rules int64, want string) {
		t.Helper()
		_, err := admin.UpgradeCluster(t.Context(), rules)
		if wantError(t, err, want); client.CodeOf(err) != api.CodeUpgradeNotReady {
			t.Fatalf("got %v", err)
		}
	}
	refused(fsm.Rules, "n3 supports only version 1")
	_, err := c.Client("alice").AcceptEffects(t.Context(), api.EffectsAcceptArgs{MissionID: "m", EffectsDigest: contract.Digest(nil)})
	wantError(t, err, "cainctl cluster upgrade")
	c.Stop(2)
	refused(fsm.Rules, "n3 does not answer")
	old.Store(false)
	c.Restart(2)
	c.AwaitReady()
	refused(fsm.Rules+1, "n1 supports only")
	c.Converge()
	if journal := strings.Join(c.Journal(0), ""); strings.Contains(journal, "cluster.upgrade") || strings.Contains(journal, "effects.accept") {
		t.Error("a refused command was journaled")
	}
	if view := c.Node(2).View(); view.Rules != 1 || view.SupportedRules != fsm.Rules {
		t.Errorf("before the raise: %+v", view)
	}

	raised := must(admin.UpgradeCluster(t.Context(), fsm.Rules))(t)
	wantJournaled(t, c, raised.Certificate, assertFact(t, c.Client("alice"), "afterwards"))
	for i := range c.Size() {
		if view := c.Node(i).View(); view.Rules != fsm.Rules || raised.Result.Rules != fsm.Rules {
			t.Errorf("after the raise: %+v", view)
		}
	}
}
