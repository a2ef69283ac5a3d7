package inflight

import (
	"container/list"
	"net/http"
	"sync"
	"time"
)

// Replies is a budget for the replies that clients have yet to read. A reply exists
// before it is counted, so none is refused: the oldest are cut off to make room.
type Replies struct {
	limit    int64
	exceeded func(string)

	mu      sync.Mutex
	used    int64
	writing list.List // of *reply, oldest first
}

type reply struct {
	to    http.ResponseWriter
	bytes int64 // zero once it is no longer counted
}

// Write sends text, unless the client is so slow that later replies need the room.
func (r *Replies) Write(w http.ResponseWriter, text []byte) {
	if len(text) > SmallBytes {
		defer r.hold(&reply{w, int64(len(text))})()
	}
	_, _ = w.Write(text) // a disconnected client resends
}

func (r *Replies) hold(held *reply) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.used += held.bytes; r.used > r.limit && r.writing.Len() > 0; {
		_ = http.NewResponseController(r.remove(r.writing.Front()).to).SetWriteDeadline(time.Now())
		r.exceeded(LimitSlowReply)
	}
	element := r.writing.PushBack(held)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.remove(element)
	}
}

func (r *Replies) remove(element *list.Element) *reply {
	removed := r.writing.Remove(element).(*reply)
	r.used, removed.bytes = r.used-removed.bytes, 0
	return removed
}
