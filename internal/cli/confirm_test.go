package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A user runs cainctl in a folder of their own.
type user struct {
	*testing.T
	dir, profile string
}

func newUser(t *testing.T) (*user, *testcluster.Cluster) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1})
	u := &user{t, t.TempDir(), cluster.ProfilePath}
	u.writeMission(100, 100)
	return u, cluster
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) write(name, text string) {
	u.check(os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600))
}

func (u *user) writeMission(actions, tokens int) {
	u.write("mission.yaml", fmt.Sprintf(`{mission_id: work, principal: alice, participating_agents: [agent], allowed_action_classes: [job],
  resource_scope: ["job:*"], required_approvals: ["class:job"], expires: never,
  budget: {max_actions: %d, max_tokens: %d, max_irreversible_actions: 9}}`, actions, tokens))
}

func (u *user) command(line string) *exec.Cmd {
	cmd := exec.Command("cainctl", strings.Fields(line)...)
	cmd.Dir, cmd.Env = u.dir, []string{"HOME=" + u.dir, "CAIN_PROFILE=" + u.profile, "NO_COLOR=1", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func (u *user) expect(cmd *exec.Cmd, output string, exit int, texts []string) {
	u.Helper()
	if got := cmd.ProcessState.ExitCode(); got != exit {
		u.Fatalf("%v: exit code %d, want %d:\n%s", cmd.Args, got, exit, output)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			u.Fatalf("%v does not say %q:\n%s", cmd.Args, text, output)
		}
	}
}

// run runs cainctl without a terminal, and expects an exit code and some texts.
func (u *user) run(line string, exit int, texts ...string) {
	u.Helper()
	cmd := u.command(line)
	output, _ := cmd.CombinedOutput() // expect checks how it ended
	u.expect(cmd, string(output), exit, texts)
}

// confirm is run on a terminal. Once cainctl asks, it calls meanwhile, and then says yes.
func (u *user) confirm(line string, meanwhile func(), exit int, texts ...string) {
	u.Helper()
	cmd := u.command(line)
	terminal, err := pty.Start(cmd)
	u.check(err)
	defer terminal.Close()
	output, screen := bufio.NewReader(terminal), ""
	for !strings.HasSuffix(screen, "[y/N]") {
		more, err := output.ReadString(']')
		if screen += more; err != nil {
			u.Fatalf("%s ended without asking (%v):\n%s", line, cmd.Wait(), screen)
		}
	}
	meanwhile()
	_, err = terminal.WriteString("y\r")
	u.check(err)
	rest, _ := io.ReadAll(output) // a terminal ends with an error
	_ = cmd.Wait()                // expect checks how it ended
	u.expect(cmd, screen+string(rest), exit, texts)
}

func TestDeclarationsChangeAtThePrompt(t *testing.T) {
	u, _ := newUser(t)
	declare := func(effect string) func() {
		return func() {
			u.write("policy.yaml", fmt.Sprintf("{version: %s, effects: [{class: job, effects: [%[1]s]}]}", effect))
			u.run("policy apply policy.yaml", 0)
		}
	}
	u.confirm("mission apply", declare("write"), 3, "DECLARATIONS_CHANGED", "run the same command again")
	u.run("mission apply --propose", 0)
	u.confirm("mission approve work", declare("delete"), 3, "DECLARATIONS_CHANGED")
	u.confirm("mission approve work", func() {}, 0, "job on any resource delete")
	declare("network")()
	u.confirm("mission accept-effects work", declare("read"), 3, "DECLARATIONS_CHANGED")
}

func TestRequestIsReopenedAtThePrompt(t *testing.T) {
	u, cluster := newUser(t)
	u.run("mission apply --yes", 0)
	ask := func(executor string) {
		args := api.AdmitArgs{MissionID: "work", Action: api.Action{Class: "job", Resource: "job:one"}, Executor: executor}
		if _, err := cluster.Client("agent").Admit(t.Context(), args, nil); client.CodeOf(err) != api.CodeApprovalRequired {
			t.Fatalf("got %v, want a request for approval", err)
		}
	}
	ask("executor")
	requests, err := client.Collect(cluster.Client("alice").Requests(t.Context(), "work", ""))
	u.check(err)
	u.run("approvals list", 0, "work agent (executor executor) waiting")
	u.confirm("approvals approve "+requests[0].RequestID, func() {
		u.run("mission suspend work", 0) // which closes the request
		u.run("mission resume work", 0)
		ask("")
	}, 3, "Executor executor", "opened again")
}

func TestResumeShowsWhatWasWidenedAfterARestore(t *testing.T) {
	u, old := newUser(t)
	u.run("mission apply --yes", 0)
	u.run("mission suspend work", 0)
	u.run("mission resume work", 0, "is at version 1 (sha256:")
	u.run("cluster backup --out backup", 0)

	// A widening is signed, and loses its race with a narrowing.
	alice := old.Client("alice")
	view, err := alice.Mission(t.Context(), "work")
	u.check(err)
	view.Mission.Budget[contract.MaxActions] = 900
	version, err := alice.NextVersion(t.Context(), view.Mission)
	u.check(err)
	widening, err := version.Sign(old.Signer("authority"), old.Signer("planner"), old.Signer("alice"))
	u.check(err)
	u.writeMission(50, 100)
	u.run("mission apply", 0)
	if _, err := alice.InstallMission(t.Context(), widening); client.CodeOf(err) != api.CodeStaleBase {
		t.Fatalf("the widening got %v on the old cluster", err)
	}

	_, err = u.restore(old, "backup").InstallMission(t.Context(), widening)
	u.check(err)
	const widened = "widened: ~ max_actions 100 -> 900"
	u.run("mission resume work", 2, "is at version 2", widened, "pass --yes")

	// A later version neither slips in under the confirmation, nor hides the widening.
	u.confirm("mission resume work", func() {
		u.writeMission(900, 99)
		u.run("mission apply", 0)
	}, 3, "STALE_BASE")
	u.run("mission show work", 0, "is SUSPENDED")
	u.run("mission resume work --yes", 0, "is at version 3", widened, "Resumed")
	u.run("mission show work", 0, "is ACTIVE")
}

// restore starts a one-node cluster from a backup, moves the user to it, and returns a client of its authority.
func (u *user) restore(old *testcluster.Cluster, backup string) *client.Client {
	u.run(fmt.Sprintf("cluster restore %s --dir new --node r1=127.0.0.1:%d", backup, testcluster.ReservePorts(u, 2)), 0)
	dir := filepath.Join(u.dir, "new")
	u.profile = clusterdir.ProfilePath(dir)
	for _, name := range []string{"alice", "authority", "planner", "agent"} {
		key, err := os.ReadFile(old.Profile.KeyPath(name))
		u.check(err)
		u.write("new/keys/"+name, string(key))
	}
	config, err := server.LoadConfig(clusterdir.NodeConfigPath(dir, "r1"), io.Discard, hclog.Off)
	u.check(err)
	node, err := server.Start(config, metrics.New)
	u.check(err)
	u.Cleanup(func() { u.check(node.Close()) })
	u.check(node.AwaitReady(u.Context()))
	profile, err := client.LoadProfile(u.profile)
	u.check(err)
	c, err := client.New(profile.Config(old.Signer("authority")))
	u.check(err)
	u.Cleanup(c.Close)
	return c
}
