package gateway

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A running gateway is stopped at the test's end. done has what Serve returned.
type running struct {
	url  string
	stop func()
	done chan error
}

func start(t *testing.T, o Options, s Service) running {
	listener := must(o.Open(nil))
	s.Refuse = func(w http.ResponseWriter, _ *http.Request, r *Refusal) { http.Error(w, r.Message, r.Status) }
	ctx, stop := context.WithCancel(t.Context())
	g := running{listener.URL(), stop, make(chan error, 1)}
	go func() {
		g.done <- Serve(ctx, listener, s)
		close(g.done)
	}()
	t.Cleanup(func() {
		if err := <-g.done; err != nil {
			t.Error(err)
		}
	})
	return g
}

// get returns the status and the body as one line.
func (g running) get(path string, headers ...string) string {
	req := must(http.NewRequest(http.MethodGet, g.url+path, nil))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	return strings.TrimSpace(fmt.Sprint(reply.StatusCode, " ", string(must(io.ReadAll(reply.Body)))))
}

func TestHealthFollowsTheMajority(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	_, key, _ := ed25519.GenerateKey(nil)
	stranger := must(client.New(c.Profile.Config(contract.NewSigner(key))))
	keyed, keyless := start(t, Options{}, Service{Cluster: c.Client("executor")}), start(t, Options{}, Service{Cluster: stranger, Keyless: true})
	unknown := start(t, Options{}, Service{Cluster: stranger})
	c.Await("both to be healthy", func() bool { return keyed.get("/healthz") == "200 ok" && keyless.get("/healthz") == "200 ok" })
	c.Await("a wrong key to show", func() bool { return unknown.get("/healthz") == "503 the cluster refuses the gateway's key" })
	for _, header := range [][]string{{"Host", "localhost.example.org"}, {"Origin", "https://example.org"}} {
		if got := keyed.get("/metrics", header...); !strings.HasPrefix(got, "403") {
			t.Errorf("with %v: %s", header, got)
		}
	}
	for i := range c.Size()/2 + 1 {
		c.Stop(i)
	}
	for _, g := range []running{keyed, keyless} {
		c.Await("the loss to show", func() bool { return g.get("/healthz") == "503 the cluster is unavailable" })
	}
}

func TestDrainingLetsCallsFinishAndThenCutsThem(t *testing.T) {
	t.Parallel()
	for drain, want := range map[time.Duration]string{time.Minute: "200 finished", time.Millisecond: "200 the gateway is shutting down"} {
		started, finish, reported := make(chan struct{}), make(chan struct{}), false
		g := start(t, Options{Drain: drain}, Service{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			close(started)
			select {
			case <-finish:
				fmt.Fprint(w, "finished")
			case <-req.Context().Done():
				fmt.Fprint(w, context.Cause(req.Context()))
			}
			reported = true
		})})
		answer := make(chan string)
		go func() { answer <- g.get("/call") }()
		<-started
		g.stop()
		if drain == time.Minute {
			if health, call := g.get("/healthz"), g.get("/call"); health != "503 draining" || call != "503 the gateway is shutting down" {
				t.Errorf("while it drains, /healthz gives %q and a new call %q", health, call)
			}
			close(finish)
		}
		if err, got := <-g.done, <-answer; err != nil || got != want || !reported {
			t.Errorf("with --drain %s: %q, reported %v, %v", drain, got, reported, err)
		}
	}
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	listener := stallListener{must(net.Listen("tcp", "127.0.0.1:0")), 50 * time.Millisecond}
	defer listener.Close()
	reader := must(net.Dial("tcp", listener.Addr().String()))
	defer reader.Close()
	conn := must(listener.Accept())
	defer conn.Close()
	if _, err := conn.Write(make([]byte, 64<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the write ended with %v", err)
	}
}

func newPair(serial int64) (cert, key []byte) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
}

func TestARenewedCertificateIsUsedOnceBothFilesMatch(t *testing.T) {
	t.Parallel()
	o := Options{TLSCert: filepath.Join(t.TempDir(), "crt"), TLSKey: filepath.Join(t.TempDir(), "key")}
	roots := x509.NewCertPool()
	write := func(path string, text []byte) {
		roots.AppendCertsFromPEM(text)
		if err := os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := o.Open(nil); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("with no files: %v", err)
	}
	cert, key := newPair(1)
	write(o.TLSCert, cert)
	write(o.TLSKey, key)
	listener := must(o.Open(nil))
	done := make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { done <- Serve(ctx, listener, Service{}) }()
	defer func() {
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}()
	wantSerial := func(want int64) {
		t.Helper()
		listener.certificate.mu.Lock()
		listener.certificate.readAt = time.Time{}
		listener.certificate.mu.Unlock()
		conn := must(tls.Dial("tcp", listener.Addr().String(), &tls.Config{RootCAs: roots}))
		defer conn.Close()
		if got := conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64(); got != want {
			t.Errorf("it serves the certificate %d, want %d", got, want)
		}
	}
	cert, key = newPair(2)
	write(o.TLSCert, cert)
	wantSerial(1)
	write(o.TLSKey, key)
	wantSerial(2)
}

func TestMetricsStayBoundedAndReadable(t *testing.T) {
	var m Metrics
	counter := m.Counter("calls_total", "Calls.", "model", "result")
	m.Gauge("up", "Up.", func() int64 { return 1 })
	for i := range 2 * maxSeries {
		counter.Add(1, fmt.Sprint(i, "\"} 1\n\\\xff", strings.Repeat("é", 500)), "ok")
	}
	page := httptest.NewRecorder()
	m.write(page)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	series, total := must(parser.TextToMetricFamilies(page.Body))["calls_total"].GetMetric(), 0.0
	for _, s := range series {
		total += s.GetCounter().GetValue()
	}
	if len(series) != maxSeries+1 || total != 2*maxSeries {
		t.Errorf("%d series count %v", len(series), total)
	}
}

func TestCallersSpareTheCluster(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	callers := NewCallers(c.Client("executor"), c.Profile.Tenant, "executor", &Metrics{})
	asked := func() (n int64) {
		for _, count := range callers.checks.series {
			n += count
		}
		return n
	}
	madeUp := client.Credential{Tenant: c.Profile.Tenant, Mission: "work", Name: "ticket~1"}.Secret()
	req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil) // it is not from loopback
	if _, refusal := callers.Get(req, madeUp); refusal.Status != http.StatusForbidden {
		t.Errorf("in the clear: %v", refusal)
	}
	req.TLS = &tls.ConnectionState{}
	if _, refusal := callers.Get(req, madeUp+"a"); refusal.Status != http.StatusUnauthorized || asked() != 0 {
		t.Errorf("mistyped: %v, after %d reads", refusal, asked())
	}

	ctx, cancel := context.WithTimeout(t.Context(), 2*failurePause)
	defer cancel()
	began := time.Now()
	var flood sync.WaitGroup
	for range 200 {
		flood.Go(func() {
			if caller, _ := callers.Get(req.WithContext(ctx), madeUp); caller != nil {
				t.Error("a made-up credential was accepted")
			}
		})
	}
	flood.Wait()
	if limit := slotsPerQueue * int64(1+time.Since(began)/failurePause); asked() > limit || callers.known.Len() > 0 {
		t.Errorf("it asked the cluster %d times, over the limit of %d, or cached some: %d", asked(), limit, callers.known.Len())
	}
}
