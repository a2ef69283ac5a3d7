package server

import (
	"slices"
	"testing"

	"github.com/cain42/cain/api"
)

func TestQueue(t *testing.T) {
	propose := func(urgent bool) *proposal {
		return &proposal{bytes: 100, urgent: urgent, done: make(chan struct{})}
	}
	q := newQueue(3)
	first, behindFirst, abandoned, tooMany, urgent := propose(false), propose(true), propose(false), propose(false), propose(true)
	q.add([]*proposal{first, behindFirst})
	q.add([]*proposal{abandoned, tooMany})
	q.add([]*proposal{urgent})
	abandoned.claimed.Store(true)
	if r := tooMany.outcome.refusal; r == nil || r.Code != api.CodeRateLimited {
		t.Errorf("a command past the limit got %v", r)
	}
	if !slices.Equal(q.take(), []*proposal{urgent, first, behindFirst}) {
		t.Error("want the urgent command, then each caller's in order, and not the abandoned one")
	}

	q = newQueue(2 * maxEntryCommands)
	for range maxEntryCommands + 1 {
		q.add([]*proposal{propose(false)})
	}
	if a, b := len(q.take()), len(q.take()); a != maxEntryCommands || b != 1 || q.bytes != 0 {
		t.Errorf("entries of %d and %d commands, with %d bytes left", a, b, q.bytes)
	}
	first.bytes = maxEntryBytes
	first.claimed.Store(false)
	if q.add([]*proposal{first, propose(false)}); len(q.take()) != 1 {
		t.Error("an entry that was full by its bytes took another command")
	}
}
