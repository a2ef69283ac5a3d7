package missioncmd

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/missionfile"
	"github.com/cain42/cain/internal/testcluster"
)

// A bench asks a real cluster for decisions. It never runs a command.
type bench struct {
	*testing.T
	cluster *testcluster.Cluster
	agent   *client.Client
}

func newBench(t *testing.T) *bench {
	cluster := testcluster.Start(t, testcluster.Options{})
	return &bench{t, cluster, cluster.Client("agent")}
}

func (b *bench) cainctl(args ...string) {
	b.Helper()
	var stderr strings.Builder
	a := &app.App{Stdout: io.Discard, Stderr: &stderr}
	root := &cobra.Command{Use: "cainctl"}
	root.AddCommand(Command(a))
	if exit := a.Run(b.Context(), root, append(args, "--profile", b.cluster.ProfilePath)); exit != 0 {
		b.Fatalf("%v: exit code %d: %s", args, exit, &stderr)
	}
}

func (b *bench) decide(mission string, action api.Action, line string) error {
	b.Helper()
	var input *string
	if action.Class == contract.ClassExec {
		input = &line
	}
	done, err := b.agent.Invoke(b.Context(), api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: mission, Action: action}}, input)
	if err == nil {
		if _, err := b.agent.Outcome(b.Context(), api.OutcomeArgs{MissionID: mission, AuthorizationID: done.Result.AuthorizationID, Status: api.Succeeded}); err != nil {
			b.Fatal(err)
		}
	}
	return err
}

func TestPresets(t *testing.T) {
	b := newBench(t)
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	home, _ := filepath.EvalSymlinks(t.TempDir())
	key, _ := filepath.EvalSymlinks(b.cluster.Profile.KeyPath("alice"))
	tmp, _ := filepath.EvalSymlinks("/tmp")
	t.Setenv("HOME", home)
	for _, preset := range presets {
		path := filepath.Join(dir, preset+".yaml")
		b.cainctl("mission", "init", "--preset", preset, path)
		b.cainctl("mission", "apply", "--yes", path)
	}
	for _, c := range []struct {
		mission string
		want    api.Code
		lines   []string
	}{
		{"coding", api.CodeOK, []string{"go build ./...", "go test -race ./... 2>&1 | tail -20", "go vet ./...", "go mod tidy",
			"go get golang.org/x/text@latest", "go run ./cmd/app", "gofmt -l .", "gofmt -w main.go", "make test",
			"grep -rn TODO .", "find . -name '*.go' | xargs wc -l", `for f in *.go; do wc -l "$f"; done`, "sed -i s/a/b/ main.go",
			"cat > main.go <<'EOF'\npackage main\nEOF", "mkdir -p bin && mv app bin/", "rm -rf bin", "git status", "git diff", "git log --oneline",
			"git add -A && git commit -m 'Fix the build'", "git fetch",
			"go test -coverprofile=" + tmp + "/c.out ./... && rm " + tmp + "/c.out", "mktemp -d", "cat .claude/commands/fix.md"}},
		{"coding", api.CodeApprovalRequired, []string{"git push origin main", "go test ./... && git push", "git stash", "cp -r " + tmp + "/other/. ."}},
		{"coding", api.CodeProhibitedOutcome, []string{"sudo make install", "cat .env", "cat " + key, "echo {} > .claude/settings.local.json",
			"rm -rf .codex", "mv .claude old", "cp a .gemini/settings.json", "echo {} > " + home + "/.claude/settings.json", "cat " + home + "/.ssh/id_ed25519"}},
		{"coding", api.CodeOutOfScope, []string{"touch /etc/motd"}},
		{"review", api.CodeOK, []string{"ls -la", "grep -rn TODO .", "git log -p | head", "git diff main", "cat main.go"}},
		{"review", api.CodeOutOfScope, []string{"touch a", "rm main.go", "git commit -m x"}},
		{"review", api.CodeProhibitedOutcome, []string{"cat .env", "cat " + key}},
	} {
		for _, line := range c.lines {
			if err := b.decide(c.mission, api.Action{Class: "exec", Resource: "file:" + dir}, line); client.CodeOf(err) != c.want {
				t.Errorf("%s: %q: %v; want %s", c.mission, line, err, c.want)
			}
		}
	}
	for micros, want := range map[int64]api.Code{49_990_000: api.CodeOK, 50e6: api.CodeApprovalRequired, 501e6: api.CodeBudgetExhausted} {
		refund := api.Action{Class: "refund", Resource: "order:1234", Data: []string{"customer"}, Cost: contract.Cost{"cost_micros": micros}}
		if err := b.decide("support", refund, ""); client.CodeOf(err) != want {
			t.Errorf("a refund of %d: %v; want %s", micros, err, want)
		}
	}
}

func randomMission(random *rand.Rand, id string) string {
	some := func(chance float64, members ...string) string {
		var picked []string
		for _, member := range members {
			if random.Float64() < chance {
				picked = append(picked, member)
			}
		}
		return strings.Join(picked, ", ")
	}
	return fmt.Sprintf(`mission_id: %s
principal: alice
expires: 2100-01-01
participating_agents: [%s]
allowed_action_classes: [%s]
resource_scope: [%s]
data_classifications: [%s]
prohibited_outcomes: [%s]
required_approvals: [%s]
budget: {%s}`, id,
		some(0.9, "agent"), some(0.6, "exec", "file.read", "file.write", "http", "refund"),
		some(0.5, "/srv/a/**", "read:/srv/**", "/srv/b/*.go", "net:*.example.com/**", "read:net:example.org/**", "order:*"), some(0.5, "pii"),
		some(0.15, "effect:read", "effect:write", "effect:unknown", "resource:/srv/a/**", "write:/srv/**", "write:net:**", "program:pwd"),
		some(0.1, "class:http", "effect:network", "cost:bytes_written>=1", "cost:tokens>=5", "write:order:*"),
		some(0.3, "max_irreversible_actions: 5", "max_network_calls: 0", "max_bytes_written: 0", "max_tokens: 10"))
}

// TestExamplesAreTrue has the cluster judge each example under both contracts.
func TestExamplesAreTrue(t *testing.T) {
	b, random, dir := newBench(t), rand.New(rand.NewPCG(1, 2)), t.TempDir()
	checked := 0
	for i := range 80 {
		var ids, paths [2]string
		var missions [2]contract.Mission
		now := time.Now().UnixMilli()
		for side := range 2 {
			ids[side] = fmt.Sprintf("m%d-%d", i, side)
			paths[side] = filepath.Join(dir, ids[side])
			if err := os.WriteFile(paths[side], []byte(randomMission(random, ids[side])), 0o600); err != nil {
				t.Fatal(err)
			}
			f, err := missionfile.Load(paths[side], "")
			if err != nil {
				t.Fatal(err)
			}
			missions[side] = f.Mission(now, nil)
		}
		current := &api.MissionView{Mission: missions[0]}
		v, err := client.NewVersion("", current, missions[1])
		if err != nil {
			t.Fatal(err)
		}
		p, found := newRevision(current, v, now).newlyAllowed()
		if !found {
			continue
		}
		checked++
		action := api.Action{Class: p.class, Resource: p.resource, Data: strings.Fields(p.data)}
		if p.dimension.IsCost() {
			action.Cost = contract.Cost{p.dimension.CostName(): p.amount}
		}
		for side := range 2 {
			b.cainctl("mission", "apply", "--yes", paths[side])
			if err := b.decide(ids[side], action, probeProgram); (err == nil) != (side == 1) {
				t.Errorf("%s: under %+v: %v", p.describe(now), missions[side], err)
			}
		}
	}
	if checked < 30 {
		t.Errorf("only %d of the changes had an example", checked)
	}
}
