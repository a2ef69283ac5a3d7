package run

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestTakesFiles(t *testing.T) {
	type scopes = [][]string
	app := []string{"file:/app/**", "net:example.com/**"}
	for name, c := range map[string]struct {
		before, next scopes
		want         bool
	}{
		"no grant":       {nil, nil, false},
		"the same":       {scopes{app}, scopes{app}, false},
		"grant removed":  {scopes{app}, nil, false},
		"a host less":    {scopes{app}, scopes{app[:1]}, false},
		"a folder more":  {scopes{app}, scopes{{"file:/app/**", "file:/data/**"}}, false},
		"a first grant":  {nil, scopes{app}, true},
		"made read-only": {scopes{app}, scopes{{"read:file:/app/**"}}, true},
	} {
		if got := takesFiles(c.before, c.next); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestDelegateInAWorktreeIsNotTakenForNarrowed(t *testing.T) {
	t.Parallel()
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	setUp := exec.Command("sh", "-ec", "git init -q app; cd app; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a; git worktree add -q ../other")
	setUp.Dir, setUp.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Skipf("it needs git: %v: %s", err, out)
	}
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1})
	mission := contract.Mission{
		MissionID: "m", Tenant: cluster.Profile.Tenant, Principal: "alice", Objective: "Work", ParticipatingAgents: []string{"agent"},
		ResourceScope: []string{"file:" + dir + "/app/**", contract.WorktreesOf(dir + "/app")}, AllowedActionClasses: []string{"exec"},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}
	authority := cluster.Client("authority")
	version := must(authority.NextVersion(t.Context(), mission))
	must(authority.InstallMission(t.Context(), must(version.Sign(cluster.Signer("authority"), cluster.Signer("planner"), cluster.Signer("alice")))))
	agent := cluster.Client("agent")
	credential := must(agent.CreateCredential(t.Context(), api.DelegationCreateArgs{MissionID: "m", Name: "ticket"})).Result
	s := &Sandbox{Agent: agent.WithCredential(credential), Mission: "m", Dir: dir + "/other"}
	s.bounds = must(permit.ReadBounds(t.Context(), s.Agent, "m")).InWorktree(stakes.At(s.Dir).Paths)
	if own := s.bounds.Scopes[len(s.bounds.Scopes)-1]; !slices.Contains(own, "file:"+s.Dir+"/**") {
		t.Fatalf("the delegate's scope is %q", own)
	}
	if s.narrowed(must(permit.ReadBounds(t.Context(), s.Agent, "m")), false) {
		t.Error("nothing changed, and the run is stopped")
	}
}
