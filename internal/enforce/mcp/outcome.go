package mcp

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/cain42/cain/api"
)

// idleTimeout is how long a task, or a call whose stream broke, may go without an update.
const idleTimeout = time.Hour

// observe is table.observe for a message that may also be a list of tools, or a progress notice.
func (g *relay) observe(from origin, raw []byte) (settled <-chan struct{}, drop bool) {
	envelope := objectOf(raw)
	if envelope.text("method") == methodProgress {
		return nil, g.wouldGoBack(from, objectOf(envelope["params"]))
	}
	if r := g.answeredList(from, envelope); r != nil {
		if len(g.Map.tools) > 0 {
			g.listed(r, objectOf(envelope["result"]))
		}
		return nil, r.internal
	}
	return g.table.observe(from, envelope)
}

// observe learns from a server's message how calls ended. If it ends one, the message
// should wait for settled, so that the client's next call reaches the cluster after the
// outcome does. It is dropped if the client has had its answer.
func (t *table) observe(from origin, envelope object) (settled <-chan struct{}, drop bool) {
	if envelope["method"] != nil && !strings.HasPrefix(envelope.text("method"), "notifications/tasks") {
		return nil, false
	}
	result, params := objectOf(envelope["result"]), objectOf(envelope["params"])
	id, ok := idKey(envelope["id"])
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.requests[key{from.scope, id}]
	switch {
	case envelope["method"] != nil:
		return t.updateTask(from, params.text("taskId"), taskEnding(params)), false
	case !ok || r == nil:
		return nil, false
	case r.isCall() && !r.sent:
		return nil, true
	}
	t.forgetLocked(r)
	switch {
	case r.isCall():
		return t.answered(r, result)
	case r.method == methodTaskResult:
		return t.updateTask(from, r.resultOf, resultEnding(result)), false
	case strings.HasPrefix(r.method, "tasks/"):
		return t.updateTask(from, result.text("taskId"), taskEnding(result)), r.internal
	}
	return nil, false
}

func (t *table) answered(r *request, result object) (settled <-chan struct{}, drop bool) {
	task := objectOf(result["task"]) // as it was until 2025-11-25
	if result.text("resultType") == "task" {
		task = result
	}
	id := task.text("taskId")
	switch e := r.ending(); {
	case e != nil:
		if id != "" {
			go t.cancelTask(r, id) // it has no lease
		}
		return nil, e.answer != ""
	case id == "":
		t.endLocked(r, resultEnding(result))
		return r.settled, false
	}
	if earlier := t.tasks[key{r.session, id}]; earlier != nil {
		t.endLocked(earlier, ending{status: api.Interrupted})
	}
	if r.caller != nil {
		t.owned.Add(ownedTask{r.caller.ID, id}, struct{}{})
	}
	r.task, t.tasks[key{r.session, id}] = id, r
	return t.updateTask(r.origin, id, taskEnding(task)), false
}

// updateTask records a task's status. An empty status means that it is still running.
func (t *table) updateTask(from origin, id string, e ending) (settled <-chan struct{}) {
	r := t.tasks[key{from.session, id}]
	switch {
	case r == nil:
		return nil
	case e.status == "":
		t.resetIdleTimer(r)
		return nil
	}
	t.endLocked(r, e)
	return r.settled
}

func (t *table) resetIdleTimer(r *request) {
	if r.idle == nil {
		r.idle = time.AfterFunc(idleTimeout, func() {
			t.end(r, ending{status: api.Interrupted, stop: true, why: "the server sent no update on it for an hour"})
		})
	}
	r.idle.Reset(idleTimeout)
}

func resultEnding(result object) ending {
	return ending{status: resultStatus(result), byServer: true, toolError: result["isError"].Kind() == 't'}
}

func taskEnding(task object) ending {
	status := taskStatus(task)
	return ending{status: status, byServer: true, toolError: status == api.Failed && objectOf(task["result"])["isError"].Kind() == 't'}
}

func resultStatus(result object) api.OutcomeStatus {
	switch {
	case result == nil || result["isError"].Kind() == 't':
		return api.Failed
	case cmp.Or(result.text("resultType"), "complete") != "complete":
		// After "input_required" the client calls again. Nothing shows that this
		// round had no effect, so it stays charged, and the next is a new action.
		return api.Interrupted
	}
	return api.Succeeded
}

func taskStatus(task object) api.OutcomeStatus {
	switch task.text("status") {
	case "completed":
		if objectOf(task["result"])["isError"].Kind() == 't' {
			return api.Failed
		}
		return api.Succeeded
	case "failed":
		return api.Failed
	case "cancelled":
		return api.Interrupted
	}
	return ""
}

// A notice is a message of the gateway's own to the server.
type notice struct {
	method, task string
	raw          []byte
}

// stop asks the server to give up a call that has ended.
func (t *table) stop(r *request) {
	if r.task != "" {
		t.cancelTask(r, r.task)
		return
	}
	params := map[string]any{"requestId": r.id, "reason": "CAIN withdrew the authorization"}
	r.notify(notice{method: methodCancelled, raw: encode(map[string]any{"method": methodCancelled, "params": params})})
}

func (t *table) cancelTask(r *request, task string) {
	t.sendOwn(r, &request{method: methodTaskCancel}, task, map[string]any{"taskId": task})
}

// sendOwn sends a request of the gateway's, in the session and revision of another.
func (t *table) sendOwn(like, own *request, task string, params map[string]any) {
	own.origin, own.notify, own.meta = like.origin, like.notify, like.meta
	own.key, own.internal = key{like.scope, "cain-" + rand.Text()}, true
	t.mu.Lock()
	t.requests[own.key] = own
	t.open++
	t.retireLocked(own)
	t.mu.Unlock()
	if own.meta != nil {
		params["_meta"] = own.meta
	}
	own.notify(notice{own.method, task, encode(map[string]any{"id": own.key.id, "method": own.method, "params": params})})
}
