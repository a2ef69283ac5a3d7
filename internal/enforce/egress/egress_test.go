package egress

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/remedy"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestScope(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){
		"a host outside it is never looked up, and a new version opens it at once": func(f *fixture) {
			var told atomic.Int32
			f.config.OnRefusal = func(Refusal) { told.Add(1) }
			f.start("net:a.test/**")
			for range 50 {
				f.refused("B.test.:443", "OUT_OF_SCOPE", `resource_scope: ["net:b.test/**"]`)
			}
			f.refused("a.test:8443", "net:a.test:8443/**")
			f.wantNoted(&f.lookups)
			if n := len(f.journal("net:b.test", "OUT_OF_SCOPE")); n < 1 || n > 8 || told.Load() != 2 || f.proxy.Report().Refusals[0].Count != 50 {
				f.Errorf("%d records, %d calls, report %v", n, told.Load(), f.proxy.Report())
			}
			f.install("net:b.test/**", "net:c.test:443/**")
			f.open("b.test:443")
			f.open("c.test:443")
		},
		"ever new hosts do not flood the journal": func(f *fixture) {
			f.start("net:a.test/**")
			for i := range refusalBurst + 100 {
				f.refused(fmt.Sprintf("h%d.test:443", i), "resource_scope")
			}
			if n, listed := len(f.journal("OUT_OF_SCOPE")), len(f.proxy.Report().Refusals); n > refusalBurst+50 || listed != maxRefusals+1 {
				f.Errorf("%d records, %d in the report", n, listed)
			}
			f.open("a.test:443")
		},
		"no wildcard opens a private address": func(f *fixture) {
			f.names = map[string][]string{"db.test": {"10.0.0.5"}, "me.test": {"203.0.113.9"}, "mixed.test": {"127.0.0.1", "203.0.113.2"}, "bad.test": {"203.0.113.3"}}
			f.prohibit("resource:net:203.0.113.3/**")
			f.start("net:**", "net:localhost/**", "net:127.0.0.1:*/**", "net:10.0.0.5:5432/**", "net:10.0.0.5:81/api/**")
			for _, authority := range []string{"127.0.0.1:81", "0x7f.1:81", "localhost:443", "a.localhost:81", "[::ffff:10.0.0.5]:22", "db.test:22", "db.test:81", "me.test:443"} {
				f.refused(authority, "PRIVATE_ADDRESS")
			}
			f.refused("db.test:443", `"net:10.0.0.5:443/**"`)
			f.refused("10.0.0.5:81", "PATHS_NOT_VISIBLE")
			f.refused("bad.test:443", "PROHIBITED_ADDRESS")
			f.want(f.get("10.0.0.5:81", "/admin"), "403 ")
			f.wantJournaled(classPrivate, "net:db.test:22")
			f.open("10.0.0.5:5432")
			byName := f.open("db.test:5432")
			f.open("mixed.test:443")
			f.wantNoted(&f.dials, "10.0.0.5:5432", "10.0.0.5:5432", "203.0.113.2:443")
			f.install("net:**")
			f.wantCut(byName)
		},
		"nodes and providers stay closed, even with the class of the refusal": func(f *fixture) {
			f.config.Nodes, f.config.Providers = []string{"https://127.0.0.1:7001", "node.test:7002"}, []string{"https://model.test/v1", "http://localhost:9000"}
			f.names = map[string][]string{"node.test": {"203.0.113.7"}, "alias.test": {"203.0.113.7"}}
			f.mission.AllowedActionClasses = []string{contract.ClassHTTP, classProvider}
			f.mission.Budget[contract.MaxConcurrency] = 1
			f.start("net:**", "net:localhost:7001/**", "net:127.0.0.2:7001/**", "net:127.0.0.1:9000/**", "net:127.0.0.1:9001/**")
			for _, authority := range []string{"localhost:7001", "127.0.0.2:7001", "alias.test:7002"} {
				f.refused(authority, "CLUSTER_NODE")
			}
			for _, authority := range []string{"MODEL.test.:443", "model.test:8443", "127.0.0.1:9000", "203.0.113.1:443"} {
				f.refused(authority, "MODEL_PROVIDER")
			}
			f.wantNoted(&f.dials)
			f.open("127.0.0.1:9001")
			f.open("same-address.test:443")
		},
		"a path opens no tunnel": func(f *fixture) {
			f.serve = f.serveHTTP
			f.prohibit("resource:net:d.test/**/admin/**")
			f.mission.RequiredApprovals = []contract.RequiredApproval{{When: "resource:net:e.test/pay", Approver: "alice"}, {When: "resource:net:f.test/**", Approver: "alice"}}
			f.mission.Exemptions = []string{"resource:net:f.test"}
			f.config.Wait = 0
			f.start("net:a.test/docs/**", "net:b.test", "read:net:c.test/**", "net:d.test/**", "net:e.test/**", "net:f.test/**")
			f.refused("a.test:443", "shows no paths", "net:a.test/**")
			f.refused("c.test:443", "OUT_OF_SCOPE")
			for _, host := range []string{"b.test", "d.test", "e.test", "f.test"} {
				f.refused(host+":443", "PATHS_NOT_VISIBLE")
			}
			for _, address := range []string{"a.test/x", "a.test/docs/../x", "a.test/docs/%2e%2e/x", "b.test/x", "d.test/x/%41dmin", "d.test//admin", "e.test/pay", "f.test/x"} {
				host, path, _ := strings.Cut(address, "/")
				f.want(f.get(host, "/"+path), "403 ")
			}
			f.wantNoted(&f.lookups)
			for _, address := range []string{"a.test/docs/x?q=1", "b.test/", "d.test/x", "e.test/x", "f.test/"} {
				host, path, _ := strings.Cut(address, "/")
				f.want(f.get(host, "/"+path), "200 OK", "GET /"+path+" ")
			}
		},
		"a narrower version cuts only what it closes": func(f *fixture) {
			f.start("net:*.test/**")
			a, b, c := f.open("a.test:443"), f.open("b.test:443"), f.open("c.test:443")
			f.prohibit("resource:net:b.test/admin")
			f.install("net:b.test/**", "net:c.test/**")
			f.wantCut(a)
			f.wantCut(b)
			if f.refused("a.test:443"); !echoes(c) {
				f.Error("the third tunnel was cut")
			}
		},
		"a cancellation cuts and settles": func(f *fixture) {
			f.start("net:*.test/**")
			a, b := f.open("a.test:443"), f.open("b.test:443")
			must(f.cluster.Client("alice").Cancel(f.Context(), "alice", f.mission.MissionID, "enough"))
			f.wantCut(a)
			f.wantCut(b)
			f.refused("a.test:443", "MISSION_CANCELLED")
			f.proxy.Close()
			f.wantUsed(contract.MaxBytesEgress, 8)
		},
	})
}

func TestAGrantsPathOpensNoTunnel(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testcluster.Start(t, testcluster.Options{Nodes: 1}))
	f.install("net:**")
	bounds := must(permit.ReadBounds(t.Context(), f.config.Agent, f.mission.MissionID))
	bounds.Scopes = append(bounds.Scopes, []string{"net:a.test", "net:b.test/**"})
	r := newRules(bounds)
	if r.objection(place{resource: "net:a.test", whole: true}) == nil || r.objection(place{resource: "net:b.test", whole: true}) != nil {
		t.Error("a grant's pattern must cover all of a host")
	}
}

func TestApprovals(t *testing.T) {
	always := func(f *fixture, want string) {
		done := make(chan bool)
		go func() { defer close(done); f.open("b.test:443") }()
		lines := must(remedy.Lines(new(f.pending())))
		if f.want(remedy.Join(lines), want); lines[0].Field == "exemptions" {
			f.mission.Exemptions = []string{lines[0].Value}
			f.install(f.mission.ResourceScope...)
		} else {
			f.install(lines[0].Value)
		}
		<-done
	}
	runScenarios(t, map[string]func(*fixture){
		"connections share one request, and the approval lasts": func(f *fixture) {
			var opened atomic.Int32
			f.config.OnOpen = func(*permit.Pending) { opened.Add(1) }
			f.mission.ApprovalScope, f.mission.Budget[contract.MaxConcurrency] = []string{"net:**"}, 3
			f.start("net:*.a.test/**")
			var wg sync.WaitGroup
			for range 20 {
				wg.Go(func() { _ = f.open("b.test:443").Close() })
			}
			f.pending()
			f.wantNoted(&f.lookups)
			f.approve()
			wg.Wait()
			f.install("net:*.a.test/**", "net:c.test/**")
			for i := range 5 {
				_ = f.open(fmt.Sprintf("h%d.a.test:443", i)).Close()
			}
			if f.open("b.test:443"); opened.Load() != 1 {
				f.Errorf("%d requests", opened.Load())
			}
		},
		"a private address asks if the approval scope names it, and no wildcard would pass it unasked": func(f *fixture) {
			f.names = map[string][]string{"db.test": {"10.0.0.5"}}
			f.mission.ApprovalScope, f.config.Wait = []string{"net:**", "net:10.0.0.5:81/**", "net:10.0.0.6:81/**", "net:10.0.0.7:81/**"}, 0
			f.start("net:db.test:81/**", "net:10.0.0.6:*/**", "net:10.0.0.7:*/open/**")
			for _, authority := range []string{"10.0.0.5:82", "10.0.0.6:81", "db.test:81"} {
				f.refused(authority, "PRIVATE_ADDRESS")
			}
			f.refused("10.0.0.5:81", "APPROVAL_REQUIRED")
			f.wantNoted(&f.dials)
			f.approve()
			f.open("10.0.0.5:81")
			f.want(f.get("10.0.0.7:81", "/open/x"), "403 ")
		},
		"always, for the approval scope": func(f *fixture) {
			f.mission.ApprovalScope = []string{"net:**"}
			f.start("net:a.test/**")
			always(f, `resource_scope: ["net:b.test/**"]`)
		},
		"always, for a rule": func(f *fixture) {
			f.mission.RequiredApprovals = []contract.RequiredApproval{{When: "class:http", Approver: "alice"}}
			f.start("net:b.test/**")
			always(f, `exemptions: ["resource:net:b.test/**"]`)
		},
		"an approval after the wait serves the next try": func(f *fixture) {
			f.mission.ApprovalScope, f.config.Wait = []string{"net:**"}, 0
			f.start("net:a.test/**")
			f.refused("b.test:443", "APPROVAL_REQUIRED", "alice", "net:b.test/**")
			f.approve()
			f.open("b.test:443")
		},
	})
}

func TestBudgets(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){
		"exactly the budget leaves": func(f *fixture) {
			const budget = 300_001
			f.mission.Budget[contract.MaxBytesEgress] = budget
			f.serve = func(conn net.Conn) {
				for buffer := make([]byte, 1<<20); ; {
					n, err := conn.Read(buffer)
					if f.received.Add(int64(n)); err != nil {
						return
					}
				}
			}
			f.start("net:*.test/**")
			f.connect("idle.test:443") // holds a slice that it never uses
			conn, _ := f.connect("a.test:443")
			_, _ = conn.Write(make([]byte, budget))
			f.await("all of it", func() bool { return f.received.Load() == budget })
			_, _ = conn.Write([]byte{0})
			f.wantCut(conn)
			f.refused("a.test:443", "BUDGET_EXHAUSTED", "max_bytes_egress")
			f.want(f.get("b.test", "/"), "403 ", "max_bytes_egress")
			f.proxy.Close()
			if f.wantUsed(contract.MaxBytesEgress, budget); f.received.Load() != budget {
				f.Errorf("the server got %d", f.received.Load())
			}
		},
		"an upload past the budget gets a 403": func(f *fixture) {
			f.mission.Budget[contract.MaxBytesEgress], f.serve = 1000, f.serveHTTP
			f.start("net:a.test/**")
			f.want(f.exchange(f.address, "POST http://a.test/ HTTP/1.1\r\nContent-Length: 9000\r\n\r\n"+strings.Repeat("x", 9000)), "403 ", "max_bytes_egress")
		},
		"a slice meets no cost rule that the bytes do not": func(f *fixture) {
			f.prohibit("cost:bytes_egress>=9")
			f.start("net:a.test/**")
			if conn := f.open("a.test:443"); !echoes(conn) || echoes(conn) {
				f.Error("want 8 bytes, and no more")
			}
		},
		"large transfers arrive whole": func(f *fixture) {
			f.start("net:a.test/**")
			conn, data := f.open("a.test:443"), make([]byte, 20<<20)
			_, _ = rand.Read(data)
			go func() { _, _ = conn.Write(data); closeWrite(conn) }()
			if !bytes.Equal(readAll(conn), data) {
				f.Error("the echo differs")
			}
			f.proxy.Close()
			total := int64(len(data) + 4)
			if f.wantUsed(contract.MaxBytesEgress, total); f.proxy.Report().Hosts[0] != (Host{"a.test", 1, total, total}) {
				f.Errorf("report %v", f.proxy.Report())
			}
		},
		"hundreds of connections are three actions": func(f *fixture) {
			f.mission.Budget[contract.MaxConcurrency] = 4
			f.start("net:*.test/**")
			var wg sync.WaitGroup
			for i := range 300 {
				wg.Go(func() { f.open(fmt.Sprintf("h%d.test:443", i%3)) })
			}
			wg.Wait()
			f.wantUsed(contract.MaxNetworkCalls, 3)
		},
		"a hundred hosts share four slots": func(f *fixture) {
			f.mission.Budget[contract.MaxConcurrency] = 4
			f.start("net:*.test/**")
			var kept []net.Conn
			for i := range 100 {
				if conn := f.open(fmt.Sprintf("h%d.test:443", i)); i < 8 {
					kept = append(kept, conn)
				} else {
					_ = conn.Close()
				}
			}
			for _, conn := range kept {
				if !echoes(conn) {
					f.Error("a tunnel that gave up its slot did not go on")
				}
			}
			f.await("a slot for others", func() bool { return f.used(contract.MaxConcurrency) < 4 })
			f.proxy.Close()
			f.wantUsed(contract.MaxBytesEgress, 4*108)
		},
	})
}

func TestProtocols(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){
		"the TLS server name must match": func(f *fixture) {
			names := make(chan string, 4)
			f.serve = func(conn net.Conn) {
				name, ok := serverName(bufio.NewReader(conn))
				names <- fmt.Sprint(name, " ", ok)
			}
			f.start("net:*.test/**")
			for name, want := range map[string]string{"A.test": "A.test true", "b.test": " false", "203.0.113.1": " false"} {
				conn, _ := f.connect("a.test:443")
				_ = tls.Client(conn, &tls.Config{ServerName: name}).Handshake()
				if got := <-names; got != want {
					f.Errorf("for %s the server saw %q", name, got)
				}
			}
			f.wantJournaled(classMismatch)
		},
		"the Host header must match": func(f *fixture) {
			f.serve = f.serveHTTP
			f.start("net:*.test/**")
			f.want(f.exchange(f.address, "GET http://a.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n"), "403 ", "HOST_MISMATCH")
			for host, want := range map[string]string{"a.test": "200 OK", "b.test": "HOST_MISMATCH"} {
				f.want(f.exchange(f.address, "CONNECT a.test:80 HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nHost: "+host+"\r\n\r\n"), want)
			}
		},
		"one request passes, and its secrets reach only the server": func(f *fixture) {
			f.serve = f.serveHTTP
			f.start("net:a.test/docs/**")
			rest := "?token=SECRET HTTP/1.1\r\nAuthorization: SECRET\r\nProxy-Authorization: x\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n"
			got := f.exchange(f.address, "POST http://u:SECRET@a.test/docs/x"+rest+"GET http://a.test/second HTTP/1.1\r\n\r\n")
			if f.want(got, "Connection: close", "POST /docs/x?token=SECRET ", "Authorization: SECRET", "\r\n\r\nbody"); strings.Contains(got, "Proxy-") || strings.Contains(got, "second") {
				f.Errorf("the server got %q", got)
			}
			f.want(f.exchange(f.address, "POST http://u:SECRET@b.test/SECRET"+rest), "403 ")
			if f.proxy.Close(); len(f.journal("SECRET")) > 0 || strings.Contains(fmt.Sprint(f.proxy.Report()), "SECRET") {
				f.Error("a secret was recorded")
			}
		},
		"interim answers and upgrades": func(f *fixture) {
			f.serve = func(conn net.Conn) {
				in := bufio.NewReader(conn)
				if request, err := http.ReadRequest(in); err == nil && request.Header.Get("Upgrade") == "websocket" {
					_, _ = io.WriteString(conn, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 101 Switching Protocols\r\n\r\n")
					_, _ = io.CopyN(conn, in, 4)
				}
			}
			f.start("net:a.test/ws")
			request := "GET http://a.test/ws HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\nping"
			f.want(f.exchange(f.address, fmt.Sprintf(request, "websocket")), " 103 ", " 101 ", "ping")
			f.want(f.exchange(f.address, fmt.Sprintf(request, "h2c")), " 502 ")
		},
		"bad requests": func(f *fixture) {
			f.start("net:**")
			for _, line := range []string{"nonsense", "GET / HTTP/1.1", "GET ftp://a.test/ HTTP/1.1", "CONNECT a.test HTTP/1.1", "CONNECT /x HTTP/1.1"} {
				f.want(f.exchange(f.address, line+"\r\n\r\n"), " 400 ")
			}
			f.want(f.get("a.test", "/"+strings.Repeat("x", maxHeadBytes)), " 431 ")
			f.wantNoted(&f.lookups)
		},
		"the supervisor's proxy gets the checked address": func(f *fixture) {
			f.names["parent.test"] = []string{"10.0.0.1"}
			f.serve = func(conn net.Conn) {
				if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s", r.Host, r.Header.Get("Proxy-Authorization"))
				}
			}
			f.proxy = New(f.config)
			f.proxy.dialer.parent = http.ProxyURL(must(url.Parse("http://u:p@parent.test:3128")))
			go func() { f.serve(must(f.server.Accept())) }()
			conn := must(f.proxy.dialer.connectTo(f.Context(), must(parseTarget("a.test", 443)), netip.MustParseAddr("203.0.113.1"), true))
			want := "203.0.113.1:443 Basic dTpw"
			f.want(string(readAll(io.LimitReader(conn, int64(len(want))))), want)
			f.wantNoted(&f.dials, "10.0.0.1:3128")
			_ = conn.Close()
		},
		"literal loopback ports are forwarded": func(f *fixture) {
			f.start("net:localhost:5432/**", "net:127.0.0.1:*/**", "net:localhost/**", "net:10.0.0.1:81/**", "net:127.0.0.1:81/api/**")
			var listeners sync.Map
			inside := func(at string) (address string) {
				f.await("a listener at "+at, func() bool {
					l, ok := listeners.Load(at)
					address, _ = l.(string)
					return ok
				})
				return address
			}
			must(0, f.proxy.Forward(f.Context(), func(at netip.AddrPort) (net.Listener, error) {
				if !strings.Contains("127.0.0.1:5432 [::1]:5432 127.0.0.1:81 127.0.0.1:6379", at.String()) {
					f.Errorf("a listener at %s", at)
				}
				l := f.listen()
				listeners.Store(at.String(), l.Addr().String())
				return l, nil
			}))
			f.want(f.exchange(inside("127.0.0.1:81"), "GET /admin HTTP/1.1\r\nHost: localhost:81\r\n\r\n"), " 403 ")
			f.want(f.exchange(inside("127.0.0.1:81"), "\x00"), " 403 ")
			f.wantNoted(&f.dials)
			f.want(f.exchange(inside("127.0.0.1:81"), "GET /api/x HTTP/1.1\r\n\r\n"), " 502 ") // an echo is no response
			conn := f.dial(inside("[::1]:5432"))
			if !echoes(conn) {
				f.Error("nothing is forwarded")
			}
			f.wantJournaled("net:localhost:5432", string(api.Allow))
			f.install("net:127.0.0.1:6379/**")
			if f.wantCut(conn); !echoes(f.dial(inside("127.0.0.1:6379"))) {
				f.Error("the new port is not forwarded")
			}
		},
	})
}

func BenchmarkDownload(b *testing.B) {
	const size = 1 << 30
	f := newFixture(b, testcluster.Start(b, testcluster.Options{Nodes: 1}))
	f.serve = func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		for i, block := 0, make([]byte, 1<<20); i < size/len(block); i++ {
			_, _ = conn.Write(block)
		}
	}
	f.start("net:a.test/**")
	const get = "GET http://a.test/ HTTP/1.1\r\n\r\n"
	for _, way := range [][3]string{{"direct", f.server.Addr().String(), get}, {"plain", f.address, get}, {"tunnel", f.address, "CONNECT a.test:80 HTTP/1.1\r\n\r\n" + get}} {
		b.Run(way[0], func(b *testing.B) {
			for b.SetBytes(size); b.Loop(); {
				conn := f.dial(way[1])
				_, _ = io.WriteString(conn, way[2])
				if n, _ := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, 128<<10)); n < size {
					b.Fatalf("got %d bytes", n)
				}
			}
		})
	}
}
