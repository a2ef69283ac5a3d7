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

// observe learns from a server's message how calls ended. If it ends one, the message
// should wait for settled, so that the client's next call reaches the cluster after the
// outcome does. It is dropped if the client has had its answer.
func (t *table) observe(from origin, raw []byte) (settled <-chan struct{}, drop bool) {
	envelope := objectOf(raw)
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
		return t.updateTask(from, params.text("taskId"), taskStatus(params)), false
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
		return t.updateTask(from, r.resultOf, resultStatus(result)), false
	case strings.HasPrefix(r.method, "tasks/"):
		return t.updateTask(from, result.text("taskId"), taskStatus(result)), r.internal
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
		t.endLocked(r, ending{status: resultStatus(result), byServer: true})
		return r.settled, false
	}
	if earlier := t.tasks[key{r.session, id}]; earlier != nil {
		t.endLocked(earlier, ending{status: api.Interrupted})
	}
	r.task, t.tasks[key{r.session, id}] = id, r
	return t.updateTask(r.origin, id, taskStatus(task)), false
}

// updateTask records a task's status. An empty status means that it is still running.
func (t *table) updateTask(from origin, id string, status api.OutcomeStatus) (settled <-chan struct{}) {
	r := t.tasks[key{from.session, id}]
	switch {
	case r == nil:
		return nil
	case status == "":
		t.resetIdleTimer(r)
		return nil
	}
	t.endLocked(r, ending{status: status, byServer: true})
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
	internal := &request{key: key{r.scope, "cain-" + rand.Text()}, method: methodTaskCancel, internal: true}
	t.mu.Lock()
	t.requests[internal.key] = internal
	t.open++
	t.retireLocked(internal)
	t.mu.Unlock()
	params := map[string]any{"taskId": task}
	if r.meta != nil {
		params["_meta"] = r.meta
	}
	r.notify(notice{methodTaskCancel, task, encode(map[string]any{"id": internal.key.id, "method": methodTaskCancel, "params": params})})
}
