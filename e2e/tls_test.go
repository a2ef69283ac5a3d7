package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/signing/pki"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestPeerPortAdmitsOnlyMembers(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	ca, cluster := must(clusterdir.LoadAuthority(c.Dir)), c.Profile.Cluster
	certPath, keyPath := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "ca.key")
	must(0, must(pki.NewAuthority(cluster)).Write(certPath, keyPath))

	// connect returns nil if the node accepted the certificate and then read a greeting,
	// which, being all zeros, makes it hang up. A refusal is a TLS alert.
	connect := func(pair pki.Pair, version uint16) error {
		conn, err := tls.Dial("tcp", c.Config(0).Peer, &tls.Config{
			InsecureSkipVerify: true, MaxVersion: version, //nolint:gosec // the node's verdict is what is tested
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				cert, _ := tls.X509KeyPair(pair.Cert, pair.Key) // empty for no pair
				return &cert, nil
			},
		})
		if err != nil {
			return err
		}
		defer conn.Close()
		_, _ = conn.Write(make([]byte, 64))
		_, err = io.ReadAll(conn)
		return err
	}
	member := must(ca.Peer(cluster, "n2"))
	if err := connect(member, tls.VersionTLS13); err != nil {
		t.Errorf("a member: %v", err)
	}
	if connect(member, tls.VersionTLS12) == nil {
		t.Error("TLS 1.2 was accepted")
	}
	uris := must(tls.X509KeyPair(member.Cert, member.Key)).Leaf.URIs
	forClients := []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	for name, pair := range map[string]pki.Pair{
		"none":                          {},
		"a client's":                    must(ca.Issue(&x509.Certificate{DNSNames: []string{"n2"}, ExtKeyUsage: forClients})),
		"a client's with a node's name": must(ca.Issue(&x509.Certificate{URIs: uris, ExtKeyUsage: forClients})),
		"an API's":                      must(ca.API("n2", nil)),
		"another cluster's":             must(ca.Peer("other", "n2")),
		"another CA's":                  must(must(pki.LoadAuthority(certPath, keyPath)).Peer(cluster, "n2")),
		"a non-member's":                must(ca.Peer(cluster, "n9")),
		"an expired one":                must(ca.Issue(&x509.Certificate{URIs: uris, NotAfter: time.Now().Add(-time.Hour)})),
	} {
		if err := connect(pair, tls.VersionTLS13); err == nil || !strings.Contains(err.Error(), "remote error: tls") {
			t.Errorf("%s: got %v, want a TLS alert", name, err)
		}
	}
}

// A logWatch keeps a node's log, for a test to wait on.
type logWatch struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (w *logWatch) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

// await waits for a message, and discards the log up to it.
func (w *logWatch) await(t *testing.T, message string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		w.mu.Lock()
		_, rest, found := strings.Cut(w.text.String(), message)
		if found {
			w.text = *bytes.NewBufferString(rest)
		}
		w.mu.Unlock()
		if found {
			return
		}
	}
	t.Fatalf("the node never logged %q", message)
}

func TestCertificatesReloadWithoutARestart(t *testing.T) {
	t.Parallel()
	var log logWatch
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	config := c.Config(0)
	config.TLS.APITLS, config.Log = true, hclog.New(&hclog.LoggerOptions{Output: &log})
	c.Stop(0)
	n, files := must(server.Start(config, metrics.New)), config.TLS
	defer n.Close()
	served := func() *x509.Certificate {
		conn := must(tls.Dial("tcp", config.API, &tls.Config{RootCAs: must(pki.Pool(files.CA))}))
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0]
	}

	first := served()
	must(0, os.WriteFile(files.APIKey, must(os.ReadFile(files.PeerKey)), 0o600))
	log.await(t, "keeping the old certificates")
	if !served().Equal(first) {
		t.Error("a bad pair replaced a good one")
	}

	soon := time.Now().Add(time.Hour).Truncate(time.Second)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: soon}
	must(0, must(must(clusterdir.LoadAuthority(c.Dir)).Issue(template)).Write(files.APICert, files.APIKey))
	log.await(t, "near or past its expiry")
	if !served().NotAfter.Equal(soon) || !n.CertificateExpiry().Equal(soon) {
		t.Errorf("served until %v, reported until %v, want %v", served().NotAfter, n.CertificateExpiry(), soon)
	}

	must(0, clusterdir.Renew(c.Dir, "n1", nil))
	must(0, n.ReloadCertificates())
	if !served().NotAfter.After(soon) || !n.CertificateExpiry().After(soon) {
		t.Error("the renewed certificates are not in use")
	}
}
