package hookcmd_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"cainctl": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build compiles one of the module's programs, and returns its path.
func build(t testing.TB, name string) string {
	path := filepath.Join(t.TempDir(), name)
	if out, err := exec.Command("go", "build", "-o", path, "github.com/cain42/cain/cmd/"+name).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

// A fixture is one test's own mission, whose scope is the folder app.
type fixture struct {
	testing.TB
	cluster               *testcluster.Cluster
	program, dir, mission string
	calls                 int
	env                   []string
}

const missionText = `
mission_id: %s
principal: alice
objective: Test the hook
participating_agents: [agent]
allowed_action_classes: [exec, file.read, file.write, http, tool]
resource_scope: [./app/**, "mcp:notes/**"]
prohibited_outcomes: ["effect:delete", "resource:/**/.env"]
required_approvals: ["write:./app/release"]
budget: {max_actions: unlimited, max_runtime: 1h, max_bytes_written: 1MB, max_irreversible_actions: 9, max_failures: 9, max_concurrency: %d}
expires: 1h
`

var missions atomic.Int64

func newFixture(t testing.TB, cluster *testcluster.Cluster, concurrency int) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	r := &fixture{TB: t, cluster: cluster, program: "cainctl", dir: dir, mission: fmt.Sprint("m", missions.Add(1))}
	check(t, os.Mkdir(dir+"/app", 0o700))
	check(t, os.Mkdir(dir+"/keys", 0o700))
	check(t, os.Symlink("../keys", dir+"/app/out"))
	check(t, os.WriteFile(dir+"/mission.yaml", fmt.Appendf(nil, missionText, r.mission, concurrency), 0o600))
	r.cainctl("mission", "apply", "--yes")
	return r
}

func (r *fixture) command(args ...string) *exec.Cmd {
	cmd := exec.Command(r.program, args...)
	cmd.Dir = r.dir
	cmd.Env = []string{"HOME=" + r.dir + "/home", "CAIN_PROFILE=" + r.cluster.ProfilePath, "GORACE=atexit_sleep_ms=0"}
	cmd.Env = append(cmd.Env, r.env...)
	return cmd
}

func (r *fixture) cainctl(args ...string) {
	r.Helper()
	if out, err := r.command(args...).CombinedOutput(); err != nil {
		r.Fatalf("%q: %v: %s", args, err, out)
	}
}

type fields = map[string]any

// An event is what a host writes to its hook.
type event struct {
	host   string
	fields fields
}

func (r *fixture) call(host, tool string, input fields) event {
	r.calls++
	f := fields{"session_id": "s1", "transcript_path": r.dir + "/transcript", "cwd": r.dir + "/app", "tool_name": tool, "tool_input": input}
	switch host {
	case "gemini":
		return event{host, f}.as("BeforeTool", fields{"timestamp": "2026-01-01T00:00:00Z"})
	case "codex":
		f["turn_id"], f["model"] = "t1", "model"
	}
	return event{host, f}.as("PreToolUse", fields{"permission_mode": "default", "tool_use_id": fmt.Sprint("call", r.calls)})
}

func (e event) as(name string, more fields) event {
	f := fields{}
	for _, part := range []fields{e.fields, more, {"hook_event_name": name}} {
		for key, value := range part {
			f[key] = value
		}
	}
	return event{e.host, f}
}

func (r *fixture) hook(e event, flags ...string) *exec.Cmd {
	text, err := json.Marshal(e.fields)
	check(r, err)
	cmd := r.command(append([]string{"hook", e.host, "--mission", r.mission, "--wait", "0"}, flags...)...)
	cmd.Stdin = strings.NewReader(string(text))
	return cmd
}

// start runs a hook. If reason is empty, finish expects exit code 0 and no output;
// otherwise it expects 2 and that reason.
func (r *fixture) start(cmd *exec.Cmd) (finish func(reason string) string) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(r, cmd.Start())
	return func(reason string) string {
		r.Helper()
		_ = cmd.Wait() // the exit code is checked
		exit, output := cmd.ProcessState.ExitCode(), stderr.String()
		if stdout.Len() > 0 || reason == "" && (exit != 0 || output != "") || reason != "" && (exit != 2 || !strings.Contains(output, reason)) {
			r.Fatalf("exit %d, stdout %q, stderr %q; want %s", exit, &stdout, output, cmp.Or(reason, "no output"))
		}
		return output
	}
}

func (r *fixture) send(e event, reason string, flags ...string) string {
	r.Helper()
	return r.start(r.hook(e, flags...))(reason)
}

func (r *fixture) open(status api.ActionStatus) []api.ActionView {
	actions, err := client.Collect(r.cluster.Client("agent").Actions(r.Context(), r.mission, status))
	check(r, err)
	return actions
}

func (r *fixture) wantUsed(want map[string]int64) {
	r.Helper()
	m, err := r.cluster.Client("agent").Mission(r.Context(), r.mission)
	check(r, err)
	for budget, amount := range want {
		if got := m.Budget[budget].Used; got != amount {
			r.Errorf("%s: used %d, want %d", budget, got, amount)
		}
	}
}
