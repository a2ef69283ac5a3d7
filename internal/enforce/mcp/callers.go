package mcp

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/util/watch"
)

// The server sees every caller as the gateway, so it is the gateway that keeps them apart.

const (
	maxOpenPerCaller = maxOpen / 4
	maxOwnedTasks    = 65536
	// recheckInterval is how long a stream may outlive its credential. A call has its lease instead.
	recheckInterval = 2 * time.Second
)

// Credentials configure an HTTP gateway to which each caller brings a credential.
type Credentials struct {
	// Cluster lends its connections. Its own key need not be known to the cluster.
	Cluster *client.Client
	Tenant  string
	// Secret ties session and event ids to their callers. Gateways that share it accept each other's ids.
	Secret []byte
}

func (o origin) callerID() string {
	if o.caller == nil {
		return ""
	}
	return o.caller.ID
}

// actor returns who asks for a call, and in which mission.
func (g *Gateway) actor(from origin) (*client.Client, string) {
	if from.caller == nil {
		return g.Agent, g.Mission
	}
	return from.caller.Client, from.caller.Mission
}

// identify returns a nil caller if the gateway acts as the agent.
func (p *proxy) identify(req *http.Request) (*gateway.Caller, *gateway.Refusal) {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	if p.callers == nil {
		return nil, gateway.RefuseCredential(token)
	}
	return p.callers.Live(req, strings.TrimSpace(token))
}

// seal returns the form in which a caller sees the value of a header: the server's, behind a MAC.
func (p *proxy) seal(caller *gateway.Caller, header, value string) string {
	if caller == nil || value == "" {
		return value
	}
	mac := hmac.New(sha256.New, p.Credentials.Secret)
	fmt.Fprintf(mac, "%s\x00%s\x00%s", caller.ID, header, value)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18]) + "." + value
}

// unseal puts the server's own ids in the request's headers, if they were given to this caller.
func (p *proxy) unseal(caller *gateway.Caller, req *http.Request) (status int, err error) {
	if caller == nil {
		return 0, nil
	}
	for _, header := range []string{headerSession, headerLastEvent} {
		sealed := req.Header.Get(header)
		_, value, _ := strings.Cut(sealed, ".")
		if !hmac.Equal([]byte(sealed), []byte(p.seal(caller, header, value))) {
			// On a 404, a client starts a new session.
			return http.StatusNotFound, fmt.Errorf("its %s was not given to this credential", header)
		} else if value != "" {
			req.Header.Set(header, value)
		}
	}
	if req.Method != http.MethodPost && req.Header.Get(headerSession) == "" && (req.Method != http.MethodGet || req.Header.Get(headerLastEvent) == "") {
		return http.StatusMethodNotAllowed, errors.New("with no session, it could concern any caller")
	}
	return 0, nil
}

// whileLive returns a context that ends when the caller's credential does.
func (p *proxy) whileLive(ctx context.Context, caller *gateway.Caller) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for watch.Sleep(ctx, recheckInterval) {
			if refusal := p.callers.Check(ctx, caller); refusal != nil && refusal.Code != api.CodeUnavailable {
				cancel(refusal)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// An ownedTask is a task that a caller's call started.
type ownedTask struct{ caller, id string }

// checkCaller refuses a message that could touch another caller's work, or take all the room. It needs the table's lock.
func (t *table) checkCaller(from origin, m *message) error {
	tasks, err := m.namedTasks()
	if err != nil {
		return err
	}
	for _, id := range tasks {
		if _, ok := t.owned.Get(ownedTask{from.caller.ID, id}); !ok {
			return errors.New("a credential reaches only the tasks that it started through this gateway, by their ids")
		}
	}
	if m.id == nil || t.open < maxOpenPerCaller {
		return nil
	}
	open := 0
	for _, r := range t.requests {
		if !r.retired && r.callerID() == from.caller.ID {
			open++
		}
	}
	if open >= maxOpenPerCaller {
		return fmt.Errorf("the limit of %d unanswered requests for one credential is reached", maxOpenPerCaller)
	}
	return nil
}

// namedTasks returns the ids of the tasks that a message reads or changes. That of tasks/list is "".
func (m *message) namedTasks() (ids []string, err error) {
	switch method := fold(m.method); {
	case strings.HasPrefix(method, "tasks/"):
		return []string{m.params.text("taskId")}, m.params.checkKeys("taskId")
	case method == methodCancelled && m.id != nil:
		return nil, errors.New("a cancellation has no id of its own")
	case method == methodListen:
		filter := objectOf(m.params["notifications"])
		if filter["taskIds"] != nil && json.Unmarshal(filter["taskIds"], &ids) != nil {
			return nil, errors.New("its taskIds are not a list of strings")
		}
		return ids, errors.Join(m.params.checkKeys("notifications"), filter.checkKeys("taskIds"))
	}
	return nil, nil
}

// cancelsAnother reports whether the server could take a cancellation to mean another caller's
// request. Without a session it has only the id to go by.
func (t *table) cancelsAnother(from origin, m *message) bool {
	if from.caller == nil || from.session != "" || fold(m.method) != methodCancelled {
		return false
	}
	id, _ := idKey(m.params["requestId"])
	t.mu.Lock()
	defer t.mu.Unlock()
	own := false
	for _, r := range t.requests {
		if r.session == "" && r.key.id == id {
			if own = r.callerID() == from.caller.ID; !own {
				return true
			}
		}
	}
	return !own || m.params.checkKeys("requestId") != nil
}
