package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/gateway"
)

const (
	maxOpen    = 1024 // requests that await an answer
	maxRetired = 4096 // ids kept after their request was given up
)

// An origin is where a message came from. Ids are unique within a scope, and
// task ids within a session. Stdio has one of each; over HTTP the scope is the
// session, or the one POST if there is none.
type origin struct {
	session, scope string
	// caller is nil unless the message came with a credential.
	caller *gateway.Caller
}

type key struct{ within, id string }

// An ending is how a call ended.
type ending struct {
	status api.OutcomeStatus
	// answer is what the gateway tells the client in the server's place, if anything.
	answer string
	// why, if set, is turned into the answer once it is known whether the call was sent.
	why string
	// stop says that the gateway must ask the server to stop.
	stop bool
	// byServer says that the server's own response is on its way to the client.
	byServer bool
	// toolError says that this response is a result with isError.
	toolError bool
}

func (e *ending) Error() string { return string(e.status) }

// A request is one that the server has yet to answer. All are tracked, not only
// calls, so that the answer to another cannot be mistaken for a call's.
type request struct {
	origin
	id     jsontext.Value
	key    key
	method string
	// resultOf is the task that a tasks/result request names.
	resultOf string
	// cursor is the page that a tools/list request asks for.
	cursor string
	// progressToken is a call's, if the client gave one.
	progressToken jsontext.Value
	// internal marks a request of the gateway's, whose answer the client must not see.
	internal bool

	// ended is done once a call is over, and settled once that is reported.
	ended   context.Context
	cancel  context.CancelCauseFunc
	settled chan struct{}
	// notify sends the server a message of the gateway's own, with meta as its _meta.
	notify func(notice)
	meta   object

	// The table's lock guards the rest.
	sent, retired bool
	task          string
	// notices counts the gateway's progress notices.
	notices int
	// events has the latest event ids of a call's stream, by which it can be resumed.
	events []string
	// idle runs while no stream is sure to bring the call's end.
	idle *time.Timer
}

func (r *request) isCall() bool { return r != nil && r.method == methodCall }

// ending is nil while the call goes on.
func (r *request) ending() *ending {
	e, _ := errors.AsType[*ending](context.Cause(r.ended))
	return e
}

// response returns the gateway's own answer to a settled call, or nil.
func (r *request) response() []byte {
	if e := r.ending(); e.answer != "" {
		return toolError(r.id, e.answer)
	}
	return nil
}

// A table tracks the requests and tasks that are in flight.
type table struct {
	mu       sync.Mutex
	requests map[key]*request
	tasks    map[key]*request
	open     int
	retired  []*request
	owned    *simplelru.LRU[ownedTask, struct{}]
	// draining admits only what running calls need, and closed nothing.
	draining, closed bool
	// calls counts those that are not settled.
	calls sync.WaitGroup
}

func newTable() *table {
	owned, _ := simplelru.NewLRU[ownedTask, struct{}](maxOwnedTasks, nil) // it fails only for a size below 1
	return &table{requests: map[key]*request{}, tasks: map[key]*request{}, owned: owned}
}

// accept notes a client's message. The request is nil unless it awaits an answer.
// A call must then be passed to govern.
func (t *table) accept(from origin, m *message) (*request, *rpcError) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if from.caller != nil {
		if err := t.checkCaller(from, m); err != nil {
			return nil, refusal(codeInvalid, m.id, err)
		}
	}
	if m.id == nil {
		if m.method == methodCancelled {
			t.cancelled(from, m.params["requestId"])
		}
		return nil, nil
	}
	id, _ := idKey(m.id)
	r := &request{origin: from, id: m.id, key: key{from.scope, id}, method: m.method, resultOf: m.params.text("taskId"), cursor: m.params.text("cursor")}
	switch {
	case t.requests[r.key] != nil:
		// Under that id, the refusal would be mistaken for the first request's answer.
		return nil, refusal(codeInvalid, nil, fmt.Errorf("the id %s is already in use", m.id))
	case t.open >= maxOpen:
		return nil, refusal(codeInternal, m.id, fmt.Errorf("the limit of %d unanswered requests is reached", maxOpen))
	case t.closed || t.draining && !strings.HasPrefix(m.method, "tasks/") && m.method != "ping":
		return nil, refusal(codeInternal, m.id, gateway.ErrShutdown)
	}
	if r.isCall() {
		r.ended, r.cancel = context.WithCancelCause(context.Background())
		r.settled, r.progressToken = make(chan struct{}), m.progressToken()
		t.calls.Add(1)
	}
	t.requests[r.key] = r
	t.open++
	return r, nil
}

func (t *table) cancelled(from origin, requestID jsontext.Value) {
	id, ok := idKey(requestID)
	switch r := t.requests[key{from.scope, id}]; {
	case !ok:
	case r.isCall():
		t.endLocked(r, ending{status: api.Interrupted})
	case r != nil:
		t.retireLocked(r)
	case from.session != from.scope:
		// With no session it could mean the call of any client with this credential, or with none. No call with that id may start.
		for _, r := range t.requests {
			if r.isCall() && r.session == "" && r.key.id == id && r.callerID() == from.callerID() && !r.sent {
				t.endLocked(r, ending{why: "a client cancelled a call with this id"})
			}
		}
	}
}

// start reports whether a call may still be sent, and if so counts it as sent.
func (t *table) start(r *request, leased context.Context) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	r.sent = r.ended.Err() == nil && leased.Err() == nil
	return r.sent
}

// end ends a call, unless it has ended.
func (t *table) end(r *request, e ending) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endLocked(r, e)
}

func (t *table) endLocked(r *request, e ending) {
	if r.ended.Err() != nil {
		return
	}
	if !r.sent {
		e.status, e.stop = api.NotRun, false
	}
	if e.why != "" && r.sent {
		e.answer = interrupted(e.why)
	} else if e.why != "" {
		e.answer = notRun(errors.New(e.why))
	}
	if r.task != "" {
		e.answer = "" // the task id was its answer
		delete(t.tasks, key{r.session, r.task})
	}
	if r.idle != nil {
		r.idle.Stop()
	}
	r.cancel(&e)
	if r.sent {
		t.retireLocked(r)
	} else {
		t.forgetLocked(r)
	}
}

// endWhere ends the calls that match, and their tasks.
func (t *table) endWhere(matches func(*request) bool, e ending) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, requests := range []map[key]*request{t.requests, t.tasks} {
		for _, r := range requests {
			if r.isCall() && matches(r) {
				t.endLocked(r, e)
			}
		}
	}
}

// drain admits no more calls, and ends those that have not been sent. The channel is closed once all are reported.
func (t *table) drain(e ending) <-chan struct{} {
	t.mu.Lock()
	t.draining = true
	t.mu.Unlock()
	t.endWhere(func(r *request) bool { return !r.sent }, e)
	settled := make(chan struct{})
	go func() {
		t.calls.Wait()
		close(settled)
	}()
	return settled
}

// close ends every call, and returns once all are reported.
func (t *table) close(e ending) {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.endWhere(func(*request) bool { return true }, e)
	t.calls.Wait()
}

// forget frees an id for which no answer can come any more.
func (t *table) forget(r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetLocked(r)
}

func (t *table) forgetLocked(r *request) {
	if t.requests[r.key] == r {
		delete(t.requests, r.key)
		if !r.retired {
			t.open--
		}
	}
}

// retireLocked keeps the id of a request that may yet be answered, or never.
func (t *table) retireLocked(r *request) {
	if t.requests[r.key] != r || r.retired {
		return
	}
	r.retired, t.retired = true, append(t.retired, r)
	t.open--
	if len(t.retired) > maxRetired {
		t.forgetLocked(t.retired[0])
		t.retired = slices.Delete(t.retired, 0, 1)
	}
}
