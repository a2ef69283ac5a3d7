package mcp

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

const testTimeout = 60 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Fatalf("got %.400q, which lacks %q", got, want)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testTimeout):
		t.Fatal("timed out waiting for a value")
	}
	return value
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// A fixture is a mission of its own, and a gateway under it.
type fixture struct {
	*testing.T
	cluster *testcluster.Cluster
	gateway *Gateway
	alice   *client.Client
	// listen is for serve, and stop tells that gateway to drain.
	listen gateway.Options
	stop   func()
}

// runScenarios runs scenarios side by side on one cluster.
func runScenarios(t *testing.T, scenarios map[string]func(*fixture)) {
	cluster := testcluster.Start(t, testcluster.Options{})
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newFixture(t, cluster))
		})
	}
}

// newFixture allows any tool of the server "s" but "banned", and asks alice about "risky".
func newFixture(t *testing.T, c *testcluster.Cluster) *fixture {
	f := &fixture{T: t, cluster: c, gateway: &Gateway{Agent: c.Client("agent"), Mission: "m" + strings.ToLower(rand.Text()), Server: "s", Wait: testTimeout}, alice: c.Client("alice")}
	f.install(func(*contract.Mission) {})
	return f
}

func (f *fixture) install(change func(*contract.Mission)) {
	c := f.cluster
	mission := contract.Mission{
		MissionID: f.gateway.Mission, Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work", ParticipatingAgents: []string{"agent"},
		ResourceScope: []string{"mcp:s/*"}, AllowedActionClasses: []string{"tool", "file.write", "exec"},
		ProhibitedOutcomes: []contract.Prohibition{{ID: "resource:mcp:s/banned", Severity: "LOW"}},
		RequiredApprovals:  []contract.RequiredApproval{{Approver: "alice", When: "resource:mcp:s/risky"}},
		Budget:             contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}
	change(&mission)
	authority := c.Client("authority")
	version := must(authority.NextVersion(f.Context(), mission))
	must(authority.InstallMission(f.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))))
}

func (f *fixture) cancelMission() {
	must(f.alice.Cancel(f.Context(), "alice", f.gateway.Mission, "enough"))
}

func (f *fixture) pendingRequest() api.RequestArgs {
	var pending []api.RequestView
	await(f.T, "a request for approval", func() bool {
		pending = must(client.Collect(f.alice.Requests(f.Context(), f.gateway.Mission, api.RequestPending)))
		return len(pending) > 0
	})
	return api.RequestArgs{MissionID: f.gateway.Mission, RequestID: pending[0].RequestID}
}

// journaled returns a member of the arguments of each of the mission's records of a kind.
func (f *fixture) journaled(kind api.Kind, member argument) (values []string) {
	for _, entry := range must(client.Collect(f.alice.Journal(f.Context(), api.JournalFilter{Mission: f.gateway.Mission, Kind: kind}))) {
		values = append(values, must(("args." + member).text(objectOf(entry.Record.Command.Body))))
	}
	return values
}

// outcomes waits for as many as are wanted, and compares them.
func (f *fixture) outcomes(want ...string) {
	f.Helper()
	var got []string
	await(f.T, fmt.Sprint("the outcomes ", want), func() bool {
		got = f.journaled(api.KindOutcome, "status")
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		f.Fatalf("the outcomes are %v, want %v", got, want)
	}
}

// A peer is one side of a stdio gateway, played by the test.
type peer struct {
	t     *testing.T
	w     io.WriteCloser
	lines chan string
	// lists has the gateway's own tools/list requests, which come in no fixed order with the rest.
	lists chan string
}

func newPeer(t *testing.T, r io.Reader, w io.WriteCloser) *peer {
	e := &peer{t, w, make(chan string, 100), make(chan string, 100)}
	go func() {
		for reader := bufio.NewReader(r); ; {
			line, err := reader.ReadString('\n')
			if err != nil {
				return
			}
			if strings.HasPrefix(line, `{"id":"cain-`) && strings.Contains(line, methodList) {
				e.lists <- line
				continue
			}
			e.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	return e
}

func (e *peer) send(line string) { must(io.WriteString(e.w, line+"\n")) }

func (e *peer) receives(parts ...string) string {
	e.t.Helper()
	line := receive(e.t, e.lines)
	contains(e.t, line, parts...)
	return line
}

// passes requires that line is the next one that the other peer receives, unchanged.
func (e *peer) passes(line string, to *peer) {
	e.t.Helper()
	e.send(line)
	if got := to.receives(); got != line {
		e.t.Fatalf("received %.300q, want %.300q", got, line)
	}
}

// runStdio starts the gateway in front of a server, and returns the client's streams.
func (f *fixture) runStdio(argv ...string) (io.ReadCloser, io.WriteCloser) {
	in, toGateway := io.Pipe()
	fromGateway, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		_, err := f.gateway.RunStdio(f.Context(), argv, in, out, io.Discard)
		out.Close()
		done <- err
	}()
	f.Cleanup(func() {
		in.Close()
		fromGateway.Close()
		check(f, receive(f.T, done))
	})
	return fromGateway, toGateway
}

// stdio lets the test play both the client and, through named pipes, the server.
func (f *fixture) stdio() (client, server *peer) {
	fifo := func() *os.File {
		path := filepath.Join(f.TempDir(), "fifo")
		check(f, syscall.Mkfifo(path, 0o600))
		file := must(os.OpenFile(path, os.O_RDWR, 0))
		f.Cleanup(func() { file.Close() })
		return file
	}
	serverIn, serverOut := fifo(), fifo()
	r, w := f.runStdio("sh", "-c", `cat "$1" & exec cat >"$2"`, "sh", serverOut.Name(), serverIn.Name())
	return newPeer(f.T, r, w), newPeer(f.T, serverIn, serverOut)
}

// serve starts the gateway in front of an HTTP server, and returns its address.
func (f *fixture) serve(address string, header http.Header) string {
	listener := must(f.listen.Open(nil))
	ctx, stop := context.WithCancel(context.Background())
	f.stop = stop
	done := make(chan error, 1)
	go func() {
		done <- f.gateway.ServeHTTPOn(ctx, listener, Upstream{URL: must(url.Parse(address)), Header: header})
	}()
	f.Cleanup(func() {
		stop()
		check(f, receive(f.T, done))
	})
	return listener.URL() + Path
}

func call(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func result(id int, value string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":%s}`, id, value)
}

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

// marker shows, by arriving next, that nothing else was relayed.
const marker = `{"jsonrpc":"2.0","method":"notifications/marker"}`

func loadMap(t *testing.T, text string) (Map, error) {
	path := filepath.Join(t.TempDir(), "map.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadMap(path)
}
