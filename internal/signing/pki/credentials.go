package pki

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Files are the paths of a node's PEM files, as node.yaml names them.
type Files struct {
	// CA is the bundle that verifies peers.
	CA       string `yaml:"ca"`
	PeerCert string `yaml:"peer_cert"`
	PeerKey  string `yaml:"peer_key"`
	// APITLS makes the API serve HTTPS, with APICert and APIKey.
	APITLS  bool   `yaml:"api_tls"`
	APICert string `yaml:"api_cert,omitempty"`
	APIKey  string `yaml:"api_key,omitempty"`
}

// Fingerprint changes whenever the content of a file does.
func (f Files) Fingerprint() string {
	sum := sha256.New()
	for _, path := range []string{f.CA, f.PeerCert, f.PeerKey, f.APICert, f.APIKey} {
		text, _ := os.ReadFile(path) // Load says what is wrong
		sum.Write(append(text, 0))
	}
	return string(sum.Sum(nil))
}

// Credentials are a node's certificates, loaded and validated.
type Credentials struct {
	Peer *tls.Certificate
	API  *tls.Certificate // nil without APITLS
	// Expiry is when the first of them, or of the CAs above Peer, expires.
	Expiry time.Time

	cluster string
	roots   *x509.CertPool
}

// Load reads the files of node id, and refuses any that other nodes would refuse.
func (f Files) Load(cluster, id string) (*Credentials, error) {
	roots, err := Pool(f.CA)
	if err != nil {
		return nil, fmt.Errorf("ca: %w", err)
	}
	c := &Credentials{cluster: cluster, roots: roots}
	var chain []*x509.Certificate
	if c.Peer, chain, err = loadPair(f.PeerCert, f.PeerKey); err != nil {
		return nil, fmt.Errorf("peer_cert and peer_key: %w", err)
	}
	holder, verified, err := c.verify(chain)
	if err == nil && holder != id {
		err = fmt.Errorf("it is for the node %.80q, not %s", holder, id)
	}
	if err != nil {
		return nil, fmt.Errorf("peer_cert %s: %w", f.PeerCert, err)
	}
	if f.APITLS {
		if c.API, chain, err = loadPair(f.APICert, f.APIKey); err != nil {
			return nil, fmt.Errorf("api_cert and api_key: %w", err)
		}
		if leaf, now := chain[0], time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
			return nil, fmt.Errorf("api_cert %s is valid only from %v to %v", f.APICert, leaf.NotBefore, leaf.NotAfter)
		}
		verified = append(verified, chain[0])
	}
	c.Expiry = slices.MinFunc(verified, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	return c, nil
}

// Identify returns the id of the node of this cluster that chain, leaf first, belongs to.
func (c *Credentials) Identify(chain []*x509.Certificate) (string, error) {
	id, _, err := c.verify(chain)
	return id, err
}

func (c *Credentials) verify(chain []*x509.Certificate) (id string, verified []*x509.Certificate, err error) {
	if len(chain) == 0 {
		return "", nil, errors.New("there is no certificate")
	}
	uris, prefix := chain[0].URIs, peerURI(c.cluster, "").String()
	var ids []string
	for _, uri := range uris {
		if id, ok := strings.CutPrefix(uri.String(), prefix); ok {
			ids = append(ids, id)
		}
	}
	if len(ids) != 1 {
		return "", nil, fmt.Errorf("it is not a peer certificate of this cluster, which has one URI name %sID", prefix)
	}
	options := x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	// Verify accepts any one of the usages that it is given; a peer needs both.
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		chains, err := chain[0].Verify(options)
		if err != nil {
			return "", nil, err
		}
		verified = chains[0]
	}
	return ids[0], verified, nil
}

// Pool returns the certificates in the given PEM files.
func Pool(paths ...string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	for _, path := range paths {
		text, err := readPEM(path)
		if err != nil {
			return nil, err
		}
		certs, err := parseCertificates(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, cert := range certs {
			pool.AddCert(cert)
		}
	}
	return pool, nil
}

func loadPair(certPath, keyPath string) (*tls.Certificate, []*x509.Certificate, error) {
	cert, err := readPEM(certPath)
	if err != nil {
		return nil, nil, err
	}
	key, err := readPEM(keyPath)
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, nil, fmt.Errorf("%s and %s: %w", certPath, keyPath, err)
	}
	chain, err := parseCertificates(cert)
	return &pair, chain, err
}

func readPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), err // a bundle has a BOM for each file joined into it
}

func parseCertificates(text []byte) (certs []*x509.Certificate, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, errors.New("it contains no PEM certificate")
	}
	return certs, nil
}
