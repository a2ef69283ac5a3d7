// Package notify tells a chat channel that an action waits for approval.
//
// It only informs. Notices are queued and sent in the background, so a slow or
// broken receiver can lose a notice, but never delays a decision.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// AnyTenant is the key of the URL for tenants that have none of their own.
const AnyTenant = "*"

const (
	queueLength = 256 // for each URL
	attempts    = 3
	timeout     = 5 * time.Second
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

// A Notifier sends notices, in order for each URL.
type Notifier struct {
	urls   URLs
	queues map[string]chan []byte
	log    hclog.Logger
	client *http.Client
	pause  time.Duration // before the second attempt; it doubles after that
}

// New returns a notifier that sends nothing until Run is called.
func New(urls URLs, log hclog.Logger) *Notifier {
	n := &Notifier{urls: urls, queues: map[string]chan []byte{}, log: log, pause: time.Second, client: &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for tenant := range urls {
		n.queues[tenant] = make(chan []byte, queueLength)
	}
	return n
}

// Announce queues a notice for each request that the records opened. It never waits.
func (n *Notifier) Announce(records []*api.Record) {
	opens := func(e api.Event) bool { return e.Type == api.EventRequestOpened }
	for _, record := range records {
		if record.Code != api.CodeApprovalRequired || !slices.ContainsFunc(record.Events, opens) {
			continue
		}
		queue := n.queues[record.Tenant]
		if queue == nil {
			queue = n.queues[AnyTenant]
		}
		if queue == nil {
			continue
		}
		select {
		case queue <- notice(record):
		default:
			n.log.Warn("dropped a notice, since the webhook is not keeping up", "tenant", record.Tenant)
		}
	}
}

// Run sends notices until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var senders sync.WaitGroup
	for tenant, queue := range n.queues {
		senders.Go(func() {
			for {
				select {
				case body := <-queue:
					if err := n.deliver(ctx, n.urls[tenant], body); err != nil && ctx.Err() == nil {
						n.log.Warn("cannot deliver a notice", "webhook", tenant, "error", err)
					}
				case <-ctx.Done():
					return
				}
			}
		})
	}
	senders.Wait()
}

func (n *Notifier) deliver(ctx context.Context, address string, body []byte) error {
	for attempt := 1; ; attempt++ {
		err := n.post(ctx, address, body)
		if err == nil || attempt == attempts {
			return err
		}
		select {
		case <-time.After(n.pause << (attempt - 1)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (n *Notifier) post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is malformed")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // Do returns a *url.Error, which quotes the URL
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", response.StatusCode)
	}
	return nil
}

// notice is a Slack message. What the agent wrote goes only into a plain-text
// block, where it can neither format, link nor mention; "text", which other
// receivers show as markup, contains only validated names.
func notice(record *api.Record) []byte {
	id := strings.TrimPrefix(record.RequestID, "sha256:")[:12]
	headline := fmt.Sprintf("CAIN: %s waits for the approval of %s, in mission %s of tenant %s. See: cainctl approvals show %s",
		record.Actor, strings.Join(record.Details.Names, ", "), record.MissionID, record.Tenant, id)
	detail := "Effects: " + strings.Join(record.Assessment.Effects, ", ")
	if hazards := record.Assessment.Hazards; len(hazards) > 0 {
		detail += "\nHazards: " + forecast.DescribeHazards(hazards)
	}
	if stakes := record.DescribeStakes(); stakes != "" {
		detail += "\nStakes: " + stakes
	}
	if record.Forecast != nil {
		detail += "\nRisk: " + string(record.Forecast.Risk())
	}
	if summary := record.Assessment.Summary; summary != "" {
		detail += fmt.Sprintf("\nInput begins: %.200q", summary)
	}
	section := func(text string) map[string]any {
		return map[string]any{"type": "section", "text": map[string]any{"type": "plain_text", "text": slackEscape.Replace(text), "emoji": false}}
	}
	body, _ := json.Marshal(map[string]any{ // strings and booleans always encode
		"text": headline, "mrkdwn": false, "unfurl_links": false, "blocks": []any{section(headline), section(detail)},
	})
	return body
}

var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
