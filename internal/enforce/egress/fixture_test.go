package egress

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

const testTimeout = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A fixture is a mission and its proxy. Names resolve from a table, and every dial leads to the test's own server.
type fixture struct {
	testing.TB
	cluster *testcluster.Cluster
	mission contract.Mission
	config  Config
	proxy   *Proxy
	address string
	// serve is the server. By default it echoes.
	serve    func(net.Conn)
	names    map[string][]string
	received atomic.Int64
	server   net.Listener

	mu             sync.Mutex
	lookups, dials []string
}

func runScenarios(t *testing.T, scenarios map[string]func(*fixture)) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1})
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newFixture(t, cluster))
		})
	}
}

func newFixture(t testing.TB, c *testcluster.Cluster) *fixture {
	f := &fixture{TB: t, cluster: c, names: map[string][]string{}, mission: contract.Mission{
		MissionID: "m" + strings.ToLower(rand.Text()), Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work", ParticipatingAgents: []string{"agent"},
		AllowedActionClasses: []string{contract.ClassHTTP}, Budget: contract.UnlimitedBudget(),
		FailurePolicy: contract.FailureAbort, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli()}}
	f.serve = func(conn net.Conn) {
		n, _ := io.Copy(conn, conn)
		f.received.Add(n)
	}
	f.server = f.listen()
	f.config = Config{Agent: c.Client("agent"), Executor: c.Client("executor"), ExecutorName: "executor", Mission: f.mission.MissionID, Wait: testTimeout,
		Lookup: func(_ context.Context, name string) (addrs []netip.Addr, _ error) {
			f.note(&f.lookups, name)
			for _, addr := range f.names[name] {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			if addrs == nil {
				addrs = append(addrs, netip.MustParseAddr("203.0.113.1"))
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			f.note(&f.dials, to.String())
			return net.Dial("tcp", f.server.Addr().String())
		}}
	return f
}

func (f *fixture) listen() net.Listener {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	f.Cleanup(func() { _ = l.Close() })
	return l
}

func (f *fixture) note(list *[]string, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, text)
}

func (f *fixture) wantNoted(list *[]string, want ...string) {
	f.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(*list, want) {
		f.Errorf("got %q, want %q", *list, want)
	}
}

// install makes a version of f.mission with this scope.
func (f *fixture) install(scope ...string) {
	f.mission.ResourceScope = slices.Sorted(slices.Values(scope))
	c := f.cluster
	authority := c.Client("authority")
	version := must(authority.NextVersion(f.Context(), f.mission))
	must(authority.InstallMission(f.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))))
}

func (f *fixture) prohibit(rule string) {
	f.mission.ProhibitedOutcomes = append(f.mission.ProhibitedOutcomes, contract.Prohibition{ID: rule, Severity: contract.SeverityHigh})
}

func (f *fixture) start(scope ...string) {
	f.install(scope...)
	go func() {
		for conn, err := f.server.Accept(); err == nil; conn, err = f.server.Accept() {
			go func() {
				defer func() { _ = conn.Close() }()
				f.serve(conn)
			}()
		}
	}()
	f.proxy = New(f.config)
	f.proxy.dialer.own = func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr("203.0.113.9")}, nil }
	f.Cleanup(f.proxy.Close)
	l := f.listen()
	f.address = l.Addr().String()
	f.proxy.Serve(f.Context(), l)
}

// serveHTTP answers with the request, as it arrived.
func (f *fixture) serveHTTP(conn net.Conn) {
	in := bufio.NewReader(conn)
	head, _ := peekHead(in)
	text := string(head)
	if request, err := http.ReadRequest(in); err == nil {
		text += string(readAll(request.Body))
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(text), text)
	}
}

func readAll(r io.Reader) []byte {
	b, _ := io.ReadAll(r)
	return b
}

func (f *fixture) dial(address string) net.Conn {
	conn := must(net.Dial("tcp", address))
	f.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testTimeout))
	return conn
}

// connect returns a tunnel, and the status of the answer.
func (f *fixture) connect(authority string) (net.Conn, string) {
	conn := f.dial(f.address)
	_, _ = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", authority)
	head, err := peekHead(bufio.NewReader(oneByteReader{conn}))
	if err != nil {
		return conn, err.Error()
	}
	status, _, _ := strings.Cut(strings.TrimPrefix(string(head), "HTTP/1.1 "), "\r")
	return conn, status
}

// open returns a tunnel that has carried four bytes each way.
func (f *fixture) open(authority string) net.Conn {
	f.Helper()
	conn, status := f.connect(authority)
	if f.want(status, "200 "); !echoes(conn) {
		f.Errorf("the tunnel to %s carries nothing", authority)
	}
	return conn
}

func echoes(conn net.Conn) bool {
	_, _ = io.WriteString(conn, "ping")
	return string(readAll(io.LimitReader(conn, 4))) == "ping"
}

func (f *fixture) refused(authority string, parts ...string) {
	f.Helper()
	conn, status := f.connect(authority)
	_ = conn.Close()
	f.want(status, append(parts, "403 ")...)
}

// exchange returns the whole answer to a request.
func (f *fixture) exchange(address, request string) string {
	conn := f.dial(address)
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, request)
	return string(readAll(conn))
}

func (f *fixture) get(host, path string) string {
	return f.exchange(f.address, "GET http://"+host+path+" HTTP/1.1\r\nHost: "+host+"\r\n\r\n")
}

func (f *fixture) want(got string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			f.Errorf("%.900q lacks %q", got, part)
		}
	}
}

func (f *fixture) wantCut(conn net.Conn) {
	f.Helper()
	_, err := io.Copy(io.Discard, conn)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		f.Error("the connection is still open")
	}
}

func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(testTimeout); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) used(d contract.Dimension) int64 {
	return must(f.config.Agent.Mission(f.Context(), f.mission.MissionID)).Budget[d.String()].Used
}

func (f *fixture) wantUsed(d contract.Dimension, want int64) {
	f.Helper()
	if got := f.used(d); got != want {
		f.Errorf("%s: used %d, want %d", d, got, want)
	}
}

// journal returns the mission's records that have every part.
func (f *fixture) journal(parts ...string) []string {
	return slices.DeleteFunc(f.cluster.Journal(0), func(record string) bool {
		return slices.ContainsFunc(append(parts, f.mission.MissionID), func(part string) bool { return !strings.Contains(record, part) })
	})
}

func (f *fixture) wantJournaled(parts ...string) {
	f.Helper()
	f.await(fmt.Sprint("a record with ", parts), func() bool { return len(f.journal(parts...)) > 0 })
}

func (f *fixture) pending() (request api.RequestView) {
	f.await("a request", func() bool {
		for r, err := range f.cluster.Client("alice").Requests(f.Context(), f.mission.MissionID, api.RequestPending) {
			request = must(r, err)
			return true
		}
		return false
	})
	return request
}

func (f *fixture) approve() {
	must(f.cluster.Client("alice").ApproveAction(f.Context(), api.RequestArgs{MissionID: f.mission.MissionID, RequestID: f.pending().RequestID}))
}
