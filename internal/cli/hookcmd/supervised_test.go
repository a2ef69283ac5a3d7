package hookcmd_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/hookcmd"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/run"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A supervised is a fixture whose hooks have no profile, as inside a run. Its folder is the supervisor's home.
type supervised struct {
	*fixture
	outside *fixture
	hooks   *run.Hooks
	store   string
	stop    context.CancelFunc
}

func supervise(t *testing.T, cluster *testcluster.Cluster) supervised {
	outside := newFixture(t, cluster, 9)
	inside := *outside
	s := supervised{fixture: &inside, outside: outside, store: t.TempDir()}
	t.Chdir(s.dir + "/app")
	t.Setenv("HOME", s.dir)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("CAIN_DESKTOP_NOTICE", "off")
	s.hooks = hookcmd.Supervised(app.New(), &exec.Runner{Agent: cluster.Client("agent"), Mission: s.mission, RestoreStore: s.store})
	policy := &confine.Policy{Scopes: [][]string{{"file:" + s.dir + "/app/**"}}, Temp: s.dir + "/app/tmp", Isolation: &confine.Isolation{Home: t.TempDir()}}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(t.Context())
	env, err := s.hooks.Serve(ctx, func(at netip.AddrPort) (net.Listener, error) { return net.Listen("tcp", at.String()) }, policy)
	check(t, err)
	t.Cleanup(s.hooks.Close)
	s.env = append(env, "CAIN_PROFILE="+s.dir+"/absent.json")
	return s
}

func TestSupervisedHooks(t *testing.T) { //nolint:paralleltest // a supervisor uses the process's folder and variables
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1})
	for name, scenario := range map[string]func(supervised){
		"paths":        func(s supervised) { testPaths(s.fixture) },
		"patches":      func(s supervised) { testPatches(s.fixture) },
		"the run's":    testTheRunsMission,
		"host's files": testHostFiles,
		"approvals":    testSupervisedApprovals,
		"no answer":    testNoSupervisor,
	} {
		t.Run(name, func(t *testing.T) { scenario(supervise(t, cluster)) })
	}
}

func testTheRunsMission(s supervised) {
	ls := s.call("claude", "Bash", fields{"command": "ls"})
	s.outside.send(ls, "")
	s.send(ls, "", "--mission", "another", "--as", "alice", "--profile", "absent")
	s.send(ls.as("SessionEnd", nil), "")
	s.send(s.call("claude", "Bash", fields{"command": "echo x > $TMPDIR/a"}), "")
	s.send(s.call("claude", "Read", fields{"file_path": s.dir + "/keys/k"}), "OUT_OF_SCOPE")
	s.hooks.Close()
	s.cluster.Await("only the run's calls to end", func() bool { return len(s.open(api.ActionUnknown)) == 2 })
	if open, report := s.open(""), s.hooks.Report(); len(open) != 3 || report.Calls != 3 || report.Stops != 1 || len(report.Reasons) != 1 {
		s.Errorf("%+v of %+v", report, open)
	}
	if left, _ := filepath.Glob(s.dir + "/.config/cain/hooks-runs/*"); len(left) > 0 {
		s.Errorf("left behind: %s", left)
	}
}

func testHostFiles(s supervised) {
	check(s, os.WriteFile(s.dir+"/keys/data", []byte("x"), 0o600))
	check(s, os.WriteFile(s.dir+"/app/data", []byte("x"), 0o600))
	check(s, os.Symlink("/private-target", s.dir+"/keys/link"))
	read := s.call("claude", "Read", fields{"file_path": s.dir + "/keys/link"})
	s.outside.send(read, "private-target")
	if output := s.send(read, "OUT_OF_SCOPE"); strings.Contains(output, "private-target") {
		s.Errorf("a link of the host's is revealed: %s", output)
	}
	saved := func() bool {
		entries, err := os.ReadDir(s.store)
		check(s, err)
		return len(entries) > 0
	}
	write := s.call("claude", "Bash", fields{"command": "echo y > data"})
	if s.send(write.as("PreToolUse", fields{"cwd": s.dir + "/keys"}), "OUT_OF_SCOPE"); saved() {
		s.Error("a folder of the host's was copied")
	}
	if s.send(write, ""); !saved() {
		s.Error("the workspace has no restore point")
	}
}

func testSupervisedApprovals(s supervised) {
	release := func(content string) event {
		return s.call("claude", "Write", fields{"file_path": s.dir + "/app/release", "content": content})
	}
	finish := s.start(s.hook(release("1"), "--wait", "1m"))
	s.outside.cainctl("approvals", "approve", s.awaitRequest(), "--yes")
	finish("")

	finish = s.start(s.hook(release("2"), "--wait", "1m"))
	s.awaitRequest()
	s.stop()
	finish("CAIN denied")
}

func testNoSupervisor(s supervised) {
	ls, variable := s.call("claude", "Bash", fields{"command": "ls"}), s.env[0]
	s.env[0] = variable + "x"
	s.send(ls, "is not this run's")

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer other.Close()
	s.env[0] = hook.SupervisorVariable + "=" + other.Listener.Addr().String() + "/token"
	s.send(ls, "could not be read")
	s.outside.env = s.env[:1]
	s.outside.send(ls, "") // a hook with a key judges for itself

	s.env[0] = variable
	s.hooks.Close()
	s.send(ls, "CAIN denied")
	check(s, s.hook(ls.as("PostToolUse", nil)).Run())
}
