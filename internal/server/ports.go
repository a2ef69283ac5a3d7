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

// ports is what the node keeps about its listeners.
type ports struct {
	credentials atomic.Pointer[pki.Credentials]
	gate        *pki.Gate

	mu          sync.Mutex
	fingerprint string // of the files as last tried, good or bad
	warned      time.Time
}

// openPorts sets n.apiPort and n.network.
func (n *Node) openPorts() (err error) {
	c, p := &n.config, &n.ports
	if !c.TLS.APITLS && !clusterdir.IsLoopback(c.API) {
		return fmt.Errorf("api %q is not a loopback address, and plain HTTP is served on loopback only; set api_tls to true", c.API)
	}
	if err := n.loadCertificates(); err != nil {
		return err
	}
	if n.apiPort, err = net.Listen("tcp", c.API); err != nil {
		return err
	}
	if c.TLS.APITLS {
		n.apiPort = tls.NewListener(n.apiPort, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.credentials.Load().API, nil },
		})
	}
	peerPort, err := net.Listen("tcp", c.Peer)
	if err != nil {
		return err
	}
	p.gate = pki.NewGate(peerPort, pki.GateConfig{
		Credentials: p.credentials.Load, Dial: c.dial, IsMember: n.isMember, PeerAt: n.peerAt, Log: n.log,
	})
	n.network = transport.NewPeerNetwork(c.Trust.Cluster(), p.gate, p.gate.Dial)
	return nil
}

// watchPorts lets peers in, drops those that are members no more, and follows the certificates' files.
func (n *Node) watchPorts(ctx context.Context) {
	n.ports.gate.Open()
	sweep, reload := time.Tick(sweepInterval), time.Tick(reloadInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-sweep:
			n.ports.gate.Sweep()
		case <-reload:
			if n.certificatesChanged() {
				_ = n.ReloadCertificates() // it logs the cause
			}
			n.warnOfExpiry()
		}
	}
}

// CertificateExpiry returns when the first of the certificates in use expires.
func (n *Node) CertificateExpiry() time.Time { return n.ports.credentials.Load().Expiry }

// ReloadCertificates reads the certificates and the CA bundle again, for new
// connections. If any is unfit, it keeps all the old ones, and logs and returns why.
func (n *Node) ReloadCertificates() error {
	if err := n.loadCertificates(); err != nil {
		n.log.Error("keeping the old certificates", "cause", err)
		return err
	}
	n.log.Info("reloaded the certificates", "expiry", n.CertificateExpiry())
	return nil
}

func (n *Node) loadCertificates() error {
	c, p := &n.config, &n.ports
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

func (n *Node) certificatesChanged() bool {
	n.ports.mu.Lock()
	defer n.ports.mu.Unlock()
	return n.ports.fingerprint != n.config.TLS.Fingerprint()
}

func (n *Node) warnOfExpiry() {
	p := &n.ports
	p.mu.Lock()
	defer p.mu.Unlock()
	if expiry := n.CertificateExpiry(); time.Until(expiry) < expiryNotice && time.Since(p.warned) >= expiryReminder {
		p.warned = time.Now()
		n.log.Warn("a certificate is near or past its expiry; renew it with 'cainctl cluster certs'", "expiry", expiry)
	}
}

func (c *Config) dial(ctx context.Context, address string) (net.Conn, error) {
	if c.Dial != nil {
		return c.Dial(ctx, address)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}
