package compat

import (
	"archive/zip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/pki"
	"github.com/cain42/cain/internal/testkit/ports"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
)

const fixturesDir = root + "/testdata/compat"

// A fixture is what one release wrote.
type fixture struct {
	expected
	t   *testing.T
	dir string
}

func eachFixture(t *testing.T, test func(*testing.T, fixture)) {
	found := append(must(filepath.Glob(fixturesDir+"/*/expected.json")), must(filepath.Glob(fixturesDir+"/*/*/expected.json"))...)
	if len(found) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, path := range found {
		t.Run(must(filepath.Rel(fixturesDir, filepath.Dir(path))), func(t *testing.T) {
			f := fixture{t: t, dir: filepath.Dir(path)}
			must(0, json.Unmarshal(must(os.ReadFile(path)), &f.expected))
			test(t, f)
		})
	}
}

// unpack returns a private folder with an archive's files.
func (f fixture) unpack(name string) string {
	files, dir := must(zip.OpenReader(filepath.Join(f.dir, name))), f.t.TempDir()
	defer files.Close()
	for _, file := range files.File {
		path := filepath.Join(dir, file.Name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, must(io.ReadAll(must(file.Open()))), 0o600))
	}
	return dir
}

func (f fixture) trust() []byte { return must(os.ReadFile(filepath.Join(f.dir, "trust.json"))) }

// cluster unpacks the cluster's folder, and issues its node certificates that are valid today.
func (f fixture) cluster() string {
	dir := f.unpack("cluster.zip")
	authority := must(pki.NewAuthority(must(quorum.ParseTrust(f.trust())).Cluster()))
	for _, folder := range []string{dir, dir + "/n1"} {
		must(0, authority.Write(folder+"/ca.pem", dir+"/keys/ca.key"))
	}
	must(0, clusterdir.Renew(dir, "n1", []string{"127.0.0.1"}))
	return dir
}

// A running node has a clock of the test's choice, so that the machine's date does not matter.
type running struct {
	*server.Node
	t     *testing.T
	now   func() time.Time
	trust *quorum.Trust
	keys  *client.Profile
}

func start(t *testing.T, dir string, at time.Time, trust *quorum.Trust, keys *client.Profile) running {
	config := must(server.NewConfig(must(clusterdir.LoadNodeConfig(clusterdir.NodeConfigPath(dir, "n1"))), t.Output()))
	port, source := testcluster.ReservePorts(t, 2), clock.System()
	source.Wall = func() time.Time { return at.Add(source.Monotonic()) }
	config.API, config.Peer, config.Clock = ports.Address(port), ports.Address(port+1), &source
	config.Dial = func(context.Context, string) (net.Conn, error) {
		return nil, errors.New("the stored addresses are not this test's")
	}
	n := must(server.Start(config, metrics.New))
	t.Cleanup(func() {
		if err := errors.Join(n.Close(), n.Err()); err != nil {
			t.Error(err)
		}
	})
	for deadline := time.Now().Add(time.Minute); n.Ready() != nil; time.Sleep(10 * time.Millisecond) {
		if n.Err() != nil || time.Now().After(deadline) {
			t.Fatalf("the node is not ready: %v", errors.Join(n.Err(), n.Ready()))
		}
	}
	return running{n, t, source.Wall, trust, keys}
}

// want sends a command, and checks its code and its receipt.
func (r running) want(code api.Code, signer string, op api.Op, args any) {
	r.t.Helper()
	command := api.Command{Cluster: r.trust.Cluster(), Tenant: r.keys.Tenant, Op: op, Args: cj1.MustMarshal(args),
		Nonce: rand.Text(), ExpiresAt: r.now().Add(2 * time.Minute).UnixMilli()}
	signed := must(contract.Sign(must(r.keys.Signer(signer, nil)), contract.DomainCommand, command))
	reply := r.Submit(r.t.Context(), []api.Request{{Command: signed}})[0]
	wantCode(r.t, reply.Code, code)
	must(reply.Receipt.Verify(r.trust))
}

// checkStillEnforced checks that each round's budget and cancellation are still enforced.
func (r running) checkStillEnforced(rules int64) {
	r.t.Helper()
	for _, round := range rounds {
		var read struct{ Status api.MissionStatus }
		token := must(contract.Sign(must(r.keys.Signer("alice", nil)), contract.DomainReadToken,
			api.ReadToken{Cluster: r.trust.Cluster(), Tenant: r.keys.Tenant, ExpiresAt: r.now().Add(time.Hour).UnixMilli()}))
		reply := r.Read(r.t.Context(), token, api.Query{Route: api.RouteMission, Mission: round + "-cancelled"})
		if _ = json.Unmarshal(reply.Result, &read); read.Status != api.MissionCancelled {
			r.t.Errorf("the cancelled mission reads as %s %s", reply.Code, reply.Result)
		}
		if rules >= 2 {
			r.want(api.CodeBudgetExhausted, "agent", api.OpInvoke, spend(round+"-overdrawn", 0))
		}
		r.want(api.CodeBudgetExhausted, "agent", api.OpInvoke, spend(round+"-open", tokensLeft+1))
		r.want(api.CodeOK, "agent", api.OpInvoke, spend(round+"-open", tokensLeft))
		r.want(api.CodeMissionCancelled, "agent", api.OpInvoke, spend(round+"-cancelled", 0))
	}
}
