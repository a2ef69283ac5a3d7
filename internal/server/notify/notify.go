// Package notify tells a chat channel what needs a person: requests, proposals, budgets that
// are running out, and missions that are blocked or about to expire.
//
// Nothing is queued. The leader looks at the state once a second (survey.go), and posts what the
// ledger of delivered notices (ledger.go) lacks. So a notice outlasts a broken receiver, a restart and
// a failover for as long as its subject does, and no decision ever waits for one.
package notify

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/util/watch"
)

// AnyTenant is the key of the URL for tenants that have none of their own.
const AnyTenant = "*"

const (
	surveyEvery = time.Second
	maxBackoff  = time.Minute
	// A webhook gets burst messages at once, and then one for each refill. What does not fit is summarised.
	burst  = 10
	refill = 10 * time.Second
	// warnEvery separates a leader's warnings that it has no webhooks.
	warnEvery = 10 * time.Minute
)

// URLs has an incoming webhook's URL by tenant. Such a URL is a secret, so no
// error or log line contains one.
type URLs map[string]string

// Validate checks the tenants' names and the URLs' form.
func (urls URLs) Validate() error {
	for tenant, text := range urls {
		if tenant != AnyTenant && !contract.ValidName(tenant) {
			return fmt.Errorf("webhooks: each key must be a tenant's name or %q", AnyTenant)
		}
		if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return fmt.Errorf("webhooks: the value for %s is not an http or https URL", tenant)
		}
	}
	return nil
}

// keyOf returns the key of the URL that a tenant's notices go to.
func (urls URLs) keyOf(tenant string) string {
	if _, own := urls[tenant]; own {
		return tenant
	}
	return AnyTenant
}

// Config is what a Notifier needs of its node.
type Config struct {
	URLs URLs
	// Page is the address of 'cainctl approvals serve', or empty.
	Page string
	// LedgerPath is the file that remembers what was delivered.
	LedgerPath string
	Log        hclog.Logger
	// Term returns the Raft term if the node leads and is current, and otherwise 0.
	Term func() uint64
	// View runs read on the state, with the cluster's time.
	View func(read func(state *fsm.State, now int64)) error
	// Exchange calls Answer on the other members, and returns the answers that came.
	Exchange func(context.Context, Ledger) []Answer
}

// A Notifier sends notices while its node leads.
type Notifier struct {
	Config
	ledger  *ledgerFile
	senders []*sender

	mu   sync.Mutex
	term uint64 // the latest in which it has asked its peers for their ledgers
}

// New returns a notifier that sends nothing until Run is called.
func New(config Config) *Notifier {
	config.Page = strings.TrimRight(config.Page, "/")
	n := &Notifier{Config: config, ledger: openLedger(config.LedgerPath, config.Log)}
	for key := range config.URLs {
		n.senders = append(n.senders, &sender{Notifier: n, key: key})
	}
	return n
}

// An Answer is a member's side of an exchange of ledgers.
type Answer struct {
	// Newer is its ledger, if that is newer than the caller's.
	Newer       *Ledger `json:"newer,omitzero"`
	HasWebhooks bool    `json:"has_webhooks"`
}

// Answer keeps the newer of a leader's ledger and this node's.
func (n *Notifier) Answer(_ context.Context, theirs Ledger) (Answer, error) {
	answer := Answer{HasWebhooks: len(n.URLs) > 0}
	if ours := n.ledger.adopt(theirs); ours.newerThan(theirs) {
		answer.Newer = &ours
	}
	return answer, nil
}

// exchange reports whether any peer has webhooks.
func (n *Notifier) exchange(ctx context.Context) (others bool) {
	for _, answer := range n.Exchange(ctx, n.ledger.get()) {
		if answer.Newer != nil {
			n.ledger.adopt(*answer.Newer)
		}
		others = others || answer.HasWebhooks
	}
	return others
}

// leading is Term, once the node has learnt what earlier leaders delivered.
func (n *Notifier) leading(ctx context.Context) uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	term := n.Term()
	if term != 0 && term != n.term {
		n.exchange(ctx)
		n.term = term
	}
	return term
}

// Waiting counts the notices that this node has found and not delivered.
func (n *Notifier) Waiting() (count int64) {
	for _, s := range n.senders {
		count += s.waiting.Load()
	}
	return count
}

// Run sends notices until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	if len(n.senders) == 0 {
		n.warnIfOthersSend(ctx)
	}
	var running sync.WaitGroup
	for _, s := range n.senders {
		running.Go(func() {
			for pause := surveyEvery; watch.Sleep(ctx, pause); {
				pause = s.round(ctx, time.Now())
			}
		})
	}
	running.Wait()
}

func (n *Notifier) warnIfOthersSend(ctx context.Context) {
	var asked time.Time
	for watch.Tick(ctx, surveyEvery) {
		if n.Term() == 0 {
			asked = time.Time{}
		} else if time.Since(asked) >= warnEvery {
			if asked = time.Now(); n.exchange(ctx) {
				n.Log.Warn("no notices are sent while this node leads: other members have webhooks, and its node.yaml has none")
			}
		}
	}
}

// A sender serves one URL, so that a slow receiver delays no other.
type sender struct {
	*Notifier
	key      string
	waiting  atomic.Int64
	refilled time.Time // when it may send a whole burst again
	backoff  time.Duration
}

// round delivers what is new, and returns how long to wait for the next.
func (s *sender) round(ctx context.Context, now time.Time) time.Duration {
	term := s.leading(ctx)
	found := newSurvey(s.ledger.get(), s.Page)
	if term == 0 || s.View(func(state *fsm.State, now int64) {
		for tenant := range state.TenantNames() {
			if s.URLs.keyOf(tenant) == s.key {
				found.addTenant(state, tenant, now)
			}
		}
	}) != nil {
		s.waiting.Store(0)
		return surveyEvery
	}
	s.waiting.Store(found.count)
	s.record(ctx, term, found.delivered)
	if s.refilled.Before(now) {
		s.refilled = now
	}
	var failure error
	for _, m := range found.messages(int((burst*refill - s.refilled.Sub(now)) / refill)) {
		if s.Term() != term {
			break
		}
		if err := post(ctx, s.URLs[s.key], m.body); err != nil {
			// A receiver that refuses one message may take the next.
			if failure = err; refusesMessage(err) {
				continue
			}
			break
		}
		s.refilled = s.refilled.Add(refill)
		s.waiting.Add(-int64(len(m.ids)))
		found.delivered[m.tenant] = append(found.delivered[m.tenant], m.ids...)
		s.record(ctx, term, found.delivered)
	}
	if failure == nil || ctx.Err() != nil {
		s.backoff = 0
		return surveyEvery
	}
	s.Log.Warn("cannot deliver notices, and will try again", "webhook", s.key, "waiting", s.waiting.Load(), "error", failure)
	s.backoff = min(max(2*s.backoff, surveyEvery), maxBackoff)
	if refused, ok := errors.AsType[*statusError](failure); ok {
		return max(s.backoff, refused.retryAfter)
	}
	return s.backoff
}

func (n *Notifier) record(ctx context.Context, term uint64, delivered map[string][]noticeID) {
	if n.ledger.update(term, delivered) {
		n.exchange(ctx)
	}
}
