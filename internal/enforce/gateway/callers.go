package gateway

import (
	"context"
	"fmt"
	"hash/maphash"
	"net"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

const (
	maxCallers = 10_000

	// The first check of a credential takes a slot in its address's queue, and a failed one keeps
	// it for failurePause. That limits what made-up credentials cost the cluster, and they delay
	// neither a known caller nor, as a rule, a new one at another address.
	queues        = 16
	slotsPerQueue = 8
	failurePause  = 250 * time.Millisecond
	queueTimeout  = 5 * time.Second
)

// A Caller is the holder of a credential.
type Caller struct {
	// Client signs with the credential. It needs no Close.
	Client  *client.Client
	Mission string
	// Name is the delegation's, and ID its public key. Neither is secret.
	Name, ID string

	text string
}

// Callers turns credentials into clients, and remembers the most recent ones.
type Callers struct {
	cluster          *client.Client
	tenant, executor string
	known            *lru.Cache[string, *Caller]
	checks           *Counter

	seed  maphash.Seed
	slots [queues]chan struct{}
}

// NewCallers accepts the credentials of one tenant. Their clients share cluster's connections.
// executor is the gateway's, or "" if it has none.
func NewCallers(cluster *client.Client, tenant, executor string, metrics *Metrics) *Callers {
	c := &Callers{cluster: cluster, tenant: tenant, executor: executor, seed: maphash.MakeSeed()}
	c.known, _ = lru.New[string, *Caller](maxCallers) // it fails only for a size below 1
	for i := range c.slots {
		c.slots[i] = make(chan struct{}, slotsPerQueue)
	}
	if metrics != nil {
		c.checks = metrics.Counter("cain_gateway_credential_checks_total", "Credentials that the cluster was asked about, by result.", "result")
		metrics.Gauge("cain_gateway_credentials_cached", "Credentials that the gateway remembers.", func() int64 { return int64(c.known.Len()) })
	}
	return c
}

// Get returns the holder of the credential text, which req carried. It asks the cluster only about
// a credential that is new to it, so use it only where the cluster then decides on the call.
func (c *Callers) Get(req *http.Request, text string) (*Caller, *Refusal) {
	if refusal := requirePrivate(req); refusal != nil {
		return nil, refusal
	}
	if caller, ok := c.known.Get(text); ok {
		return caller, nil
	}
	return c.admit(req, text)
}

// Live is Get for a request that the cluster will not decide on. It asks each time whether the credential has ended.
func (c *Callers) Live(req *http.Request, text string) (*Caller, *Refusal) {
	if refusal := requirePrivate(req); refusal != nil {
		return nil, refusal
	}
	caller, ok := c.known.Get(text)
	if !ok {
		return c.admit(req, text)
	}
	if refusal := c.Check(req.Context(), caller); refusal != nil {
		return nil, refusal
	}
	return caller, nil
}

func requirePrivate(req *http.Request) *Refusal {
	if host, _, _ := net.SplitHostPort(req.RemoteAddr); req.TLS == nil && !IsLoopback(host) {
		return &Refusal{http.StatusForbidden, api.CodeForbidden, "a credential is accepted only over TLS or on loopback"}
	}
	return nil
}

func (c *Callers) admit(req *http.Request, text string) (*Caller, *Refusal) {
	credential, refusal := c.parse(text)
	if refusal != nil {
		return nil, refusal
	}
	host, _, _ := net.SplitHostPort(req.RemoteAddr)
	slots := c.slots[maphash.String(c.seed, host)%queues]
	ctx, cancel := context.WithTimeout(req.Context(), queueTimeout)
	defer cancel()
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return nil, &Refusal{http.StatusServiceUnavailable, api.CodeUnavailable, "too many new credentials are waiting to be checked; try again"}
	}
	caller := &Caller{Client: c.cluster.WithCredential(credential), Mission: credential.Mission,
		Name: credential.Name, ID: string(credential.Signer().Key()), text: strings.Clone(text)}
	if refusal := c.Check(req.Context(), caller); refusal != nil {
		time.AfterFunc(failurePause, func() { <-slots })
		return nil, refusal
	}
	<-slots
	c.known.Add(caller.text, caller)
	return caller, nil
}

// parse makes the checks that need no cluster.
func (c *Callers) parse(text string) (client.Credential, *Refusal) {
	credential, err := client.ParseCredential(text)
	forbidden := func(format string, args ...any) *Refusal {
		return &Refusal{http.StatusForbidden, api.CodeForbidden, fmt.Sprintf(format, args...)}
	}
	switch {
	case text == "":
		return credential, unauthorized("this gateway needs a CAIN credential; 'cainctl delegation create NAME --mission M --credential' prints one")
	case err != nil:
		return credential, unauthorized(err.Error())
	case credential.Tenant != c.tenant:
		return credential, forbidden("the credential is for the tenant %s, which this gateway does not serve", credential.Tenant)
	case credential.Executor != "" && credential.Executor != c.executor:
		return credential, forbidden("the credential names the executor %s, and this gateway is not that executor; use one that runs with --executor %[1]s", credential.Executor)
	}
	return credential, nil
}

func unauthorized(message string) *Refusal {
	return &Refusal{http.StatusUnauthorized, api.CodeUnknownKey, message}
}

// Check asks the cluster whether a caller's credential is still live.
func (c *Callers) Check(ctx context.Context, caller *Caller) *Refusal {
	refusal := check(ctx, caller)
	switch {
	case refusal == nil:
		c.checks.Add(1, "live")
	case refusal.Status == http.StatusServiceUnavailable:
		c.checks.Add(1, "unanswered")
	default:
		c.checks.Add(1, "refused")
		c.known.Remove(caller.text)
	}
	return refusal
}

func check(ctx context.Context, caller *Caller) *Refusal {
	tenant, err := caller.Client.Tenant(ctx)
	_, delegation, _ := strings.Cut(tenant.Caller.Name, "/")
	switch code := client.CodeOf(err); {
	case code == api.CodeDelegationEnded, code == api.CodeKeyRetired:
		return &Refusal{http.StatusUnauthorized, api.CodeDelegationEnded,
			"the credential " + caller.Name + " has expired, was revoked or ended with its mission, or is for another cluster; ask for a new one"}
	case err != nil: // its text may have the nodes' addresses
		return &Refusal{http.StatusServiceUnavailable, api.CodeUnavailable, "the cluster did not say whether the credential is valid; try again"}
	case delegation != caller.Name:
		return unauthorized("the key in the credential is not that of " + caller.Name)
	case tenant.Halted:
		return &Refusal{http.StatusForbidden, api.CodeTenantHalted, "the tenant is halted"}
	}
	return nil
}

// RefuseCredential is for a gateway that acts as the profile's agent. It refuses a key that is a
// credential, whose holder would otherwise get the agent's rights and budget without noticing.
func RefuseCredential(key string) *Refusal {
	if !strings.HasPrefix(strings.TrimSpace(key), client.CredentialPrefix) {
		return nil
	}
	return &Refusal{http.StatusForbidden, api.CodeForbidden,
		"it has a CAIN credential, but this gateway acts as one agent; to accept credentials, start it without --mission and CAIN_MISSION"}
}
