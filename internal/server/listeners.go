package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/signing/pki"
	"github.com/cain42/cain/transport"
)

const (
	sweepInterval  = 250 * time.Millisecond
	reloadInterval = time.Second
	// From expiryNotice before a certificate expires, a warning is logged every expiryReminder.
	expiryNotice   = 30 * 24 * time.Hour
	expiryReminder = time.Hour
)

// listeners are the node's two ports, and their certificates.
type listeners struct {
	config      *Config
	api         net.Listener
	network     *transport.PeerNetwork
	credentials atomic.Pointer[pki.Credentials]
	gate        *pki.Gate

	mu          sync.Mutex
	fingerprint string // of the files as last tried, good or bad
	warned      time.Time
}

func (p *listeners) open(members *membership.Directory) (err error) {
	c := p.config
	if !c.TLS.APITLS && !clusterdir.IsLoopback(c.API) {
		return fmt.Errorf("api %q is not a loopback address, and plain HTTP is served on loopback only; set api_tls to true", c.API)
	}
	if err := p.loadCertificates(); err != nil {
		return err
	}
	if p.api, err = net.Listen("tcp", c.API); err != nil {
		return err
	}
	if c.TLS.APITLS {
		p.api = tls.NewListener(p.api, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.credentials.Load().API, nil },
		})
	}
	peerPort, err := net.Listen("tcp", c.Peer)
	if err != nil {
		return err
	}
	p.gate = pki.NewGate(peerPort, pki.GateConfig{
		Credentials: p.credentials.Load, Dial: c.dial, IsMember: members.IsMember, PeerAt: members.NodeAt, Log: p.config.Log,
	})
	p.network = transport.NewPeerNetwork(c.Trust.Cluster(), p.gate, p.gate.Dial)
	return nil
}

func (p *listeners) closePeers() {
	if p.network != nil {
		p.network.Close()
	}
}

func (p *listeners) closeAPI() {
	if p.api != nil {
		p.api.Close()
	}
}

// run accepts peers, disconnects those that are no longer members, and reloads
// the certificates when their files change.
func (p *listeners) run(ctx context.Context) {
	p.gate.Open()
	runAll(ctx, p.sweepRegularly, p.reloadRegularly)
}

func (p *listeners) sweepRegularly(ctx context.Context) {
	for p.config.tick(ctx, sweepInterval) {
		p.gate.Sweep()
	}
}

func (p *listeners) reloadRegularly(ctx context.Context) {
	for p.config.tick(ctx, reloadInterval) {
		if p.certificatesChanged() {
			_ = p.reload() // it logs the cause
		}
		p.warnOfExpiry()
	}
}

// CertificateExpiry returns when the first of the certificates in use expires.
func (n *Node) CertificateExpiry() time.Time { return n.listeners.credentials.Load().Expiry }

// ReloadCertificates reads the certificates and the CA bundle again, for new
// connections. If any is invalid, it keeps all the old ones, and logs and returns why.
func (n *Node) ReloadCertificates() error { return n.listeners.reload() }

func (p *listeners) reload() error {
	if err := p.loadCertificates(); err != nil {
		p.config.Log.Error("keeping the old certificates", "cause", err)
		return err
	}
	p.config.Log.Info("reloaded the certificates", "expiry", p.credentials.Load().Expiry)
	return nil
}

func (p *listeners) loadCertificates() error {
	c := p.config
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fingerprint = c.TLS.Fingerprint() // first, so that a change during Load is seen next time
	credentials, err := c.TLS.Load(c.Trust.Cluster(), c.ID)
	if err == nil {
		p.credentials.Store(credentials)
		p.warned = time.Time{}
	}
	return err
}

func (p *listeners) certificatesChanged() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fingerprint != p.config.TLS.Fingerprint()
}

func (p *listeners) warnOfExpiry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if expiry := p.credentials.Load().Expiry; time.Until(expiry) < expiryNotice && time.Since(p.warned) >= expiryReminder {
		p.warned = time.Now()
		p.config.Log.Warn("a certificate is near or past its expiry; renew it with 'cainctl cluster certs'", "expiry", expiry)
	}
}

func (c *Config) dial(ctx context.Context, address string) (net.Conn, error) {
	if c.Dial != nil {
		return c.Dial(ctx, address)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}
