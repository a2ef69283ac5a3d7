package mcp

import "slices"

// maxEvents is how far behind its stream a client may be, and still be recognised by
// the event that it resumes from. Further back, the call's response still counts.
const maxEvents = 64

// noteEvent records that a request's stream can be resumed, as it could until
// 2025-11-25: by a GET in the same session that names an event.
func (t *table) noteEvent(r *request, id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.session == "" {
		return
	}
	r.events = append(r.events[max(0, len(r.events)-maxEvents+1):], id)
	if r.idle != nil && r.ended.Err() == nil {
		t.resetIdleTimer(r)
	}
}

func (t *table) resumable(r *request) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(r.events) > 0
}

// resumed finds the call whose stream had an event, or returns nil.
func (t *table) resumed(session, event string) *request {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.requests {
		if r.isCall() && r.session == session && slices.Contains(r.events, event) {
			return r
		}
	}
	return nil
}

// suspend keeps a request whose stream has closed, if its answer can still come
// on another, and reports whether it did. If the server would not stream, it can't.
func (t *table) suspend(r *request, streamed bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case !streamed || len(r.events) == 0 || t.requests[r.key] != r:
		return false
	case !r.isCall():
		t.retireLocked(r)
	case r.ended.Err() != nil:
		return false
	default:
		t.resetIdleTimer(r)
	}
	return true
}

// endUnanswered ends a call unless it has become a task, which outlives its stream.
func (t *table) endUnanswered(r *request, e ending) (ended bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.task == "" {
		t.endLocked(r, e)
	}
	return r.task == ""
}
