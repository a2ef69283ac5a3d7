package inflight

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

const (
	// roomTimeout is how long a body waits for room, and roomInterval how often it looks for slow senders meanwhile.
	roomTimeout  = time.Second
	roomInterval = 100 * time.Millisecond
	// A sender is slow once it is slowGrace behind a pace of slowBytesPerSecond.
	slowGrace          = 500 * time.Millisecond
	slowBytesPerSecond = 1 << 20
	// Refused bodies are read in pieces of discardBytes.
	discardBytes          = 256 << 10
	discardBytesPerSecond = 128 << 20
)

var (
	// ErrFull reports a body for which there was no room.
	ErrFull = errors.New("too many bytes are in flight")
	// ErrTooLarge reports a body over the caller's limit.
	ErrTooLarge = errors.New("the body is too large")
)

// Bodies is a budget for request bodies. A body is counted as it arrives, so a
// sender holds little more than it has sent. One body at a time is outside the
// budget, so that a body of any size can pass, and some body always finishes.
type Bodies struct {
	limit    int64
	exceeded func(string)
	released watch.Value[struct{}]

	mu       sync.Mutex
	used     int64
	outside  *claim
	arriving map[*claim]struct{} // those that wait for their senders

	nextDiscard time.Time
}

// A claim is one body's part of the budget.
type claim struct {
	bytes     int64
	due       time.Time // from when its sender counts as slow
	interrupt func()
	dropped   bool
}

// Used returns the bytes that are held now.
func (b *Bodies) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outside != nil {
		return b.used + b.outside.bytes
	}
	return b.used
}

// Read returns a request's body, of at most limit bytes. Whatever the error, the caller calls
// release, once it has dropped the body and all that it decoded from it.
func (b *Bodies) Read(w http.ResponseWriter, r *http.Request, limit int64) (body []byte, release func(), err error) {
	if r.ContentLength > limit {
		return nil, func() {}, ErrTooLarge
	}
	most := limit + 1 // one more than is expected, to see the end
	if r.ContentLength >= 0 {
		most = r.ContentLength + 1
	}
	body, _, err = fill(r.Body, make([]byte, 0, min(most, SmallBytes+1)), func(int) {})
	if len(body) <= SmallBytes || err != nil {
		return body, func() {}, err
	}
	c := &claim{due: time.Now().Add(slowGrace), interrupt: func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) }}
	if body, err = b.readRest(c, r, body, most); err == nil {
		return body, func() { b.release(c) }, nil
	}
	b.release(c)
	if errors.Is(err, ErrFull) && !c.dropped {
		b.exceeded(LimitBodies)
		b.discard(r, limit)
	}
	return nil, func() {}, err
}

// discard reads the rest of a refused body, since many clients read no answer until they have sent
// everything. All such bodies share one pace, or receiving them could take every processor.
func (b *Bodies) discard(r *http.Request, limit int64) {
	for ; limit > 0; limit -= discardBytes {
		if _, err := io.CopyN(io.Discard, r.Body, discardBytes); err != nil {
			return
		}
		b.mu.Lock()
		wait := max(time.Until(b.nextDiscard), 0)
		b.nextDiscard = time.Now().Add(wait + time.Second*discardBytes/discardBytesPerSecond)
		b.mu.Unlock()
		if !watch.Sleep(r.Context(), wait) {
			return
		}
	}
}

func (b *Bodies) readRest(c *claim, r *http.Request, body []byte, most int64) (_ []byte, err error) {
	for ended := false; !ended && err == nil; {
		size := min(2*int64(len(body)), most)
		if size == int64(len(body)) {
			return nil, ErrTooLarge
		}
		if r.ContentLength > b.limit/2 { // it will be outside the budget anyway
			size = most
		}
		if !b.grow(r.Context(), c, size) {
			return nil, ErrFull
		}
		body, ended, err = fill(r.Body, append(make([]byte, 0, size), body...), func(n int) {
			b.mu.Lock()
			defer b.mu.Unlock()
			c.due = c.due.Add(time.Duration(n) * time.Second / slowBytesPerSecond)
		})
		b.mu.Lock()
		if delete(b.arriving, c); c.dropped {
			err = ErrFull
		}
		b.mu.Unlock()
	}
	if err == nil && int64(len(body)) == most {
		err = ErrTooLarge
	}
	return body, err
}

// fill reads until buffer is full or from ends.
func fill(from io.Reader, buffer []byte, received func(int)) (_ []byte, ended bool, err error) {
	for len(buffer) < cap(buffer) && err == nil {
		var n int
		n, err = from.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		received(n)
	}
	if errors.Is(err, io.EOF) {
		return buffer, true, nil
	}
	return buffer, false, err
}

// grow waits for room to raise a claim to size.
func (b *Bodies) grow(ctx context.Context, c *claim, size int64) bool {
	for began := time.Now(); ; {
		_, released := b.released.Watch()
		if b.tryGrow(c, size, time.Since(began)) {
			return true
		}
		if time.Since(began) >= roomTimeout {
			return false
		}
		select {
		case <-released:
		case <-time.After(roomInterval):
		case <-ctx.Done():
			return false
		}
	}
}

func (b *Bodies) tryGrow(c *claim, size int64, waited time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.outside == c:
	case size <= b.limit/2 && b.used-c.bytes+size <= b.limit:
		b.used += size - c.bytes
	case b.outside == nil:
		b.outside, b.used = c, b.used-c.bytes
	default:
		b.dropSlow()
		return false
	}
	c.bytes, c.due, b.arriving[c] = size, c.due.Add(waited), struct{}{}
	return true
}

func (b *Bodies) dropSlow() {
	now := time.Now()
	for c := range b.arriving {
		if now.After(c.due) {
			delete(b.arriving, c)
			c.dropped = true
			c.interrupt()
			b.exceeded(LimitSlowBody)
		}
	}
}

func (b *Bodies) release(c *claim) {
	b.mu.Lock()
	if b.outside == c {
		b.outside = nil
	} else {
		b.used -= c.bytes
	}
	b.mu.Unlock()
	b.released.Set(struct{}{})
}
