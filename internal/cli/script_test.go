package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"cainctl": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

// TestScripts runs testdata/*.txtar. Besides testscript's commands, and cainctl
// on PATH, a script has:
//
//	tenant            a tenant of its own on a shared cluster
//	cluster [RULES]   a three-node cluster of its own, which supports up to that rules version
//	restartnode N R   start node N again, with support for rules version R
//	capture NAME KEY  set NAME to KEY of the first item on standard output
//	keep NAME         set NAME to all of standard output
//	stopnode N        stop node N, from 0, of its own cluster
//	losedetails       delete the details of every node of its own cluster
//	preparefork       stop node 2 of its own cluster, and copy the folder of node 1
//	fork              go on from those two, without node 0 and what was decided since
//	install FILE      install a mission, approved by alice
//	exits N PROG ...  exec, with exactly that exit code
//	await FILE        wait until a file exists
//
// tenant and cluster set CAIN_PROFILE and TENANT, and give the identities of
// 'cainnode dev'. Until then a script has no profile.
func TestScripts(t *testing.T) {
	shared := &sharedCluster{Cluster: testcluster.Start(t, testcluster.Options{})}
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("HOME", env.T().(testing.TB).TempDir())
			env.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
			env.Setenv("GOFLAGS", os.Getenv("GOFLAGS"))
			env.Values[scriptKey{}] = &script{t: env.T().(testing.TB)}
			return nil
		},
		Condition: func(name string) (bool, error) {
			switch name {
			case "landlock":
				return confine.ABI() >= confine.FullABI, nil
			case "namespaces":
				return confine.Probe() == nil, nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"tenant":      command(0, shared.newTenant),
			"cluster":     command(0, ownCluster),
			"stopnode":    command(1, stopNode),
			"restartnode": command(2, restartNode),
			"losedetails": command(0, loseDetails),
			"preparefork": command(0, prepareFork),
			"fork":        command(0, fork),
			"capture":     command(2, capture),
			"keep":        command(1, func(ts *testscript.TestScript, args []string) { ts.Setenv(args[0], ts.ReadFile("stdout")) }),
			"install":     command(1, install),
			"exits":       command(2, exits),
			"await":       command(1, await),
			"raisecharge": command(1, raiseCharge),
		},
	})
}

// A script is the state of one script's run.
type script struct {
	t       testing.TB
	cluster *testcluster.Cluster
	// maxRules is each node's Config.MaxRules.
	maxRules [3]int64
	fork     func()
}

type scriptKey struct{}

func command(minArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command takes no ! and at least %d arguments", minArgs)
		}
		run(ts, args)
	}
}

func must[T any](value T, err error) func(*testscript.TestScript) T {
	return func(ts *testscript.TestScript) T {
		ts.Check(err)
		return value
	}
}

func loseDetails(ts *testscript.TestScript, _ []string) {
	c := ts.Value(scriptKey{}).(*script).cluster
	c.Converge()
	for i := range c.Size() {
		ts.Check(os.Remove(filepath.Join(c.Config(i).DataDir, "details", "0000000000.txt")))
	}
}

type sharedCluster struct {
	*testcluster.Cluster
	tenants atomic.Int64
}

func (c *sharedCluster) newTenant(ts *testscript.TestScript, _ []string) {
	dir := ts.Value(scriptKey{}).(*script).t.TempDir()
	ts.Check(os.Mkdir(filepath.Join(dir, "keys"), 0o700))
	for _, name := range []string{"trust.json", "keys/admin"} {
		ts.Check(os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(filepath.Join(c.Dir, name)))(ts), 0o600))
	}
	profile := *c.Profile
	profile.Tenant = fmt.Sprintf("tenant%d", c.tenants.Add(1))
	ts.Check(os.WriteFile(clusterdir.ProfilePath(dir), must(json.Marshal(profile))(ts), 0o600))
	ts.Check(clusterdir.SetUpDev(context.Background(), must(client.LoadProfile(dir))(ts)))
	ts.Setenv("CAIN_PROFILE", clusterdir.ProfilePath(dir))
	ts.Setenv("TENANT", profile.Tenant)
}

func ownCluster(ts *testscript.TestScript, args []string) {
	s := ts.Value(scriptKey{}).(*script)
	if len(args) > 0 {
		rules := must(strconv.ParseInt(args[0], 10, 64))(ts)
		s.maxRules = [3]int64{rules, rules, rules}
	}
	s.cluster = testcluster.Start(s.t, testcluster.Options{Configure: func(i int, config *server.Config) { config.MaxRules = s.maxRules[i] }})
	ts.Setenv("CAIN_PROFILE", s.cluster.ProfilePath)
	ts.Setenv("TENANT", s.cluster.Profile.Tenant)
}

func stopNode(ts *testscript.TestScript, args []string) {
	cluster := ts.Value(scriptKey{}).(*script).cluster
	if cluster == nil {
		ts.Fatalf("stopnode needs the script's own cluster")
	}
	cluster.Stop(must(strconv.Atoi(args[0]))(ts))
	if len(cluster.Live()) > cluster.Size()/2 {
		cluster.Leader()
		cluster.AwaitReady()
	}
}

func restartNode(ts *testscript.TestScript, args []string) {
	s, i := ts.Value(scriptKey{}).(*script), must(strconv.Atoi(args[0]))(ts)
	s.maxRules[i] = must(strconv.ParseInt(args[1], 10, 64))(ts)
	if slices.Contains(s.cluster.Live(), i) {
		s.cluster.Stop(i)
	}
	s.cluster.Restart(i)
	s.cluster.Leader()
	s.cluster.AwaitReady()
}

func prepareFork(ts *testscript.TestScript, _ []string) {
	s := ts.Value(scriptKey{}).(*script)
	s.fork = s.cluster.PrepareFork()
}

func fork(ts *testscript.TestScript, _ []string) { ts.Value(scriptKey{}).(*script).fork() }

func install(ts *testscript.TestScript, args []string) {
	ctx, profile := context.Background(), must(client.LoadProfile(ts.Getenv("CAIN_PROFILE")))(ts)
	signer := func(name string) contract.Signer { return must(profile.Signer(name, nil))(ts) }
	c := must(client.New(profile.Config(signer("authority"))))(ts)
	defer c.Close()
	file := must(missionfile.Load(ts.MkAbs(args[0]), profile.Tenant))(ts)
	version := must(c.NextVersion(ctx, file.Mission(time.Now().UnixMilli(), nil)))(ts)
	if file.Steps != nil {
		version.Plan.Steps = file.Steps
	}
	must(c.InstallMission(ctx, must(version.Sign(signer("authority"), signer("planner"), signer("alice")))(ts)))(ts)
}

func exits(ts *testscript.TestScript, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

func await(ts *testscript.TestScript, args []string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		_, err := os.Stat(ts.MkAbs(args[0]))
		if err == nil || time.Now().After(deadline) {
			ts.Check(err)
			return
		}
	}
}
