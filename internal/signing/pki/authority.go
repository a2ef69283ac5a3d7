// Package pki issues a cluster's certificates, and loads and checks them for a node.
//
// A peer certificate names its holder in one URI, cain://CLUSTER/node/ID. Peers do not check
// host names, so a node can move and keep its certificate.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	year              = 365 * 24 * time.Hour
	authorityLifetime = 20 * year
	leafLifetime      = 2 * year       // macOS refuses server certificates of over 825 days
	backdating        = 24 * time.Hour // for machines whose clocks are behind
)

// A Pair is a certificate and its private key, both as PEM.
type Pair struct{ Cert, Key []byte }

// Write replaces the two files, each atomically, since a node may be reading them.
func (p Pair) Write(certPath, keyPath string) error {
	if err := replace(keyPath, p.Key, 0o600); err != nil {
		return err
	}
	return replace(certPath, p.Cert, 0o644)
}

func replace(path string, text []byte, mode os.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(text)
	if err := errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// An Authority signs certificates.
type Authority struct{ pair tls.Certificate }

// NewAuthority makes a cluster's CA.
func NewAuthority(cluster string) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "CAIN CA " + cluster},
		NotAfter: time.Now().Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil)
}

// LoadAuthority reads a CA. If certPath is a bundle, the CA must come first.
func LoadAuthority(certPath, keyPath string) (*Authority, error) {
	pair, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return nil, fmt.Errorf("load the CA from %s and %s: %w", certPath, keyPath, err)
	}
	return &Authority{pair}, nil
}

// Peer issues the certificate with which node id of cluster authenticates to other nodes.
func (a *Authority) Peer(cluster, id string) (Pair, error) {
	return a.Issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: id},
		URIs:        []*url.URL{peerURI(cluster, id)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// API issues the certificate with which node id serves clients, at hosts and on loopback.
func (a *Authority) API(id string, hosts []string) (Pair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: id}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(hosts, []string{"localhost", "127.0.0.1"})))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.Issue(template)
}

// Issue signs template for a new key. It lasts two years unless template says otherwise.
func (a *Authority) Issue(template *x509.Certificate) (Pair, error) {
	template.KeyUsage = x509.KeyUsageDigitalSignature
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(leafLifetime)
	}
	return issue(template, &a.pair)
}

// issue signs template by issuer or, given none, by its own key.
func issue(template *x509.Certificate, issuer *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-backdating)
	cert, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, err
}

func peerURI(cluster, id string) *url.URL {
	return &url.URL{Scheme: "cain", Host: cluster, Path: "/node/" + id}
}

// Hosts returns the names and addresses for which the first certificate in a file is valid.
func Hosts(path string) ([]string, error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	certs, err := parseCertificates(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	hosts := certs[0].DNSNames
	for _, ip := range certs[0].IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts, nil
}
