// Package client is the Go SDK for a CAIN cluster.
//
// A Client signs commands as one identity, fails over between nodes, and recovers from a
// lost reply by sending the same bytes again. It trusts no single node: a command succeeds
// only if a majority certified a journal record that contains that exact command, and the
// result is read from that record.
//
// Act only when the error is nil. Whatever the cluster refuses or leaves
// unanswered is an *Error; CodeOf gives its code. Reads are linearizable, but
// carry no certificate.
package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

const (
	defaultTimeout = 8 * time.Second
	// defaultAttemptTimeout is longer than a node's own wait for a leader, so that the node's
	// definite "not applied" arrives before the client treats it as hung.
	defaultAttemptTimeout = 3500 * time.Millisecond
	maxIdleConnections    = 256
)

// Config says which cluster a Client calls, and as whom.
type Config struct {
	// Endpoints are the nodes' URLs, such as "http://127.0.0.1:7400".
	Endpoints []string
	// Trust names the cluster and the nodes whose certificates count.
	Trust  *quorum.Trust
	Tenant string
	Signer contract.Signer
	// Credential, if set, replaces Tenant and Signer, and gives the mission of a command that names none.
	Credential *Credential
	// RootCAs verifies https endpoints. Nil means the system's roots.
	RootCAs *x509.CertPool
	// Timeout bounds one call with all its retries. The default is 8 seconds.
	Timeout time.Duration
	// AttemptTimeout is how long a node may work on a request before it is given up. It
	// doubles with each round of the nodes. The default is 3.5 seconds. A node that
	// does not even answer /readyz delays a call by only about 200 ms.
	AttemptTimeout time.Duration
	// StateFile, if set, is where the client remembers the last node that answered and the largest
	// checkpoint that it verified, for the next process. It need not exist, or be writable.
	// The two checkpoints of a fork are kept in a file beside it.
	StateFile string
	// OnFork, if set, is called when the client learns that the cluster has lost records which it had
	// certified. The message is safe to print, and says what to do. Any goroutine may call it.
	OnFork func(fork quorum.Fork, message string)
	// Now, if set, replaces the machine's clock for the expiry of commands and read tokens.
	Now func() time.Time
}

// A Client calls a cluster as one identity. It is safe for concurrent use, and
// fastest when shared: concurrent actions are sent in batches.
type Client struct {
	config Config
	*connection
	// borrowed says that another Client made the connection, and closes it.
	borrowed bool

	tokenMu      sync.Mutex
	token        string
	tokenRenewAt int64
}

// A connection is what a Client knows of the cluster, whoever signs.
type connection struct {
	http      *http.Client
	endpoints []*endpoint
	// preferred indexes the endpoint to try first.
	preferred    atomic.Int64
	leaderFinder leaderFinder
	// remembered indexes the endpoint that the state file names, as far as this client knows.
	remembered  atomic.Int64
	checkpoints checkpoints
	rules       atomic.Pointer[seenRules]

	trustMu  sync.Mutex
	trust    *quorum.Trust
	verifier *quorum.Verifier
}

// New returns a Client. It makes no connection yet.
func New(config Config) (*Client, error) {
	if config.Credential != nil {
		credential := *config.Credential
		config.Tenant, config.Signer, config.Credential = credential.Tenant, credential.Signer(), &credential
	}
	switch {
	case len(config.Endpoints) == 0:
		return nil, errors.New("a client needs at least one endpoint")
	case config.Trust == nil:
		return nil, errors.New("a client needs the cluster's trust, from trust.json")
	case config.Signer == nil:
		return nil, errors.New("a client needs a signer")
	case !contract.ValidName(config.Tenant):
		return nil, fmt.Errorf("the tenant %.80q is not a valid name", config.Tenant)
	case config.Timeout < 0 || config.AttemptTimeout < 0:
		return nil, errors.New("a timeout is negative")
	}
	endpoints := make([]*endpoint, len(config.Endpoints))
	for i, address := range config.Endpoints {
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return nil, fmt.Errorf("endpoint %d is not a URL of the form http://HOST:PORT or https://HOST:PORT", i+1)
		}
		endpoints[i] = &endpoint{url: strings.TrimRight(u.String(), "/"), batcher: batcher{maxDelay: maxBatchDelay}}
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	config.AttemptTimeout = cmp.Or(config.AttemptTimeout, defaultAttemptTimeout)
	c := &Client{config: config, connection: &connection{http: newHTTPClient(config), endpoints: endpoints,
		trust: config.Trust, verifier: quorum.NewVerifier(config.Trust)}}
	digest, err := config.Trust.Records()[0].Digest()
	if err != nil {
		return nil, err
	}
	c.checkpoints.state = stateFile{config.StateFile, c.Cluster(), digest}
	state := c.checkpoints.state.load()
	c.recallPreferred(state)
	c.rules.Store(&seenRules{state.Rules, state.RulesAt})
	c.checkpoints.recall(state)
	return c, nil
}

func newHTTPClient(config Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: config.Timeout}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: config.RootCAs},
			TLSHandshakeTimeout: config.Timeout,
			MaxIdleConnsPerHost: maxIdleConnections,
			IdleConnTimeout:     30 * time.Second,
		},
		// A redirect would carry a token or an input to a host that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Close saves the last checkpoint, and releases idle connections.
func (c *Client) Close() {
	if c.borrowed {
		return
	}
	c.checkpoints.save()
	c.http.CloseIdleConnections()
}

// Cluster returns the cluster's id.
func (c *Client) Cluster() string { return c.config.Trust.Cluster() }
