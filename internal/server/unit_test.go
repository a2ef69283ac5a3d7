package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/journal"
)

func TestSharedFetchIsNeverOlderThanItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches uint64
		release := make(chan struct{})
		s := newShared(func(context.Context) (uint64, error) { fetches++; <-release; return fetches, nil })
		go s.run(t.Context())
		got := make([]uint64, 3)
		for i := range got {
			go func() { got[i], _ = s.do(t.Context()) }()
			synctest.Wait()
		}
		close(release)
		synctest.Wait()
		if want := []uint64{1, 2, 2}; !slices.Equal(got, want) {
			t.Errorf("the callers got fetches %v, want %v", got, want)
		}
	})
}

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

func TestFailedRestoreChangesNothingAndStops(t *testing.T) {
	encode := func(change func(*snapshot)) []byte {
		s := snapshot{header: snapshotHeader{Magic: snapshotMagic, Format: snapshotFormat}, state: fsm.New().Snapshot()}
		change(&s)
		var text bytes.Buffer
		if err := s.write(&text); err != nil {
			t.Fatal(err)
		}
		return text.Bytes()
	}
	for name, test := range map[string]struct {
		data []byte
		ok   bool
	}{
		"sound":          {encode(func(*snapshot) {}), true},
		"empty":          {},
		"newer":          {data: encode(func(s *snapshot) { s.header.Format++ })},
		"no frontier":    {data: encode(func(s *snapshot) { s.header.JournalSize = 1 })[:binary.Size(snapshotHeader{})]},
		"damaged state":  {data: encode(func(s *snapshot) { s.state = s.state[:len(s.state)/2] })},
		"sizes disagree": {data: encode(func(s *snapshot) { s.header.JournalSize, s.frontier = 4, make([]journal.Hash, 1) })},
	} {
		t.Run(name, func(t *testing.T) {
			j, err := journal.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			defer j.Close()
			var fault error
			r := newReplica(j, nil, nil, func(err error) { fault = err })
			err = r.Restore(io.NopCloser(bytes.NewReader(test.data)))
			readable := r.view(func(*fsm.State) {}) == nil
			if (err == nil) != test.ok || (fault == nil) != test.ok || readable != test.ok || j.Size() != 0 {
				t.Errorf("error %v, fault %v, readable %v, %d records", err, fault, readable, j.Size())
			}
		})
	}
}
