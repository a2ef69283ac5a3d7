package server

import (
	"context"
	"sync"
)

// A coalescer fetches an index for many callers at once. A caller never joins a
// fetch that has begun, whose answer could be older than its own request.
type coalescer struct {
	fetch func(context.Context) (uint64, error)
	wake  chan struct{}

	mu   sync.Mutex
	next *fetchResult
}

type fetchResult struct {
	done  chan struct{}
	index uint64
	err   error
}

func newCoalescer(fetch func(context.Context) (uint64, error)) *coalescer {
	return &coalescer{fetch: fetch, wake: make(chan struct{}, 1)}
}

// do returns the result of a fetch that began after the call.
func (s *coalescer) do(ctx context.Context) (uint64, error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &fetchResult{done: make(chan struct{})}
		s.wake <- struct{}{}
	}
	f := s.next
	s.mu.Unlock()
	select {
	case <-f.done:
		return f.index, f.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *coalescer) run(ctx context.Context) {
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		s.mu.Lock()
		f := s.next
		s.next = nil
		s.mu.Unlock()
		f.index, f.err = s.fetch(ctx)
		close(f.done)
	}
}
