package raftstore

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// content is what a store holds.
type content struct {
	term, voteTerm uint64
	candidate      string
	entries        []raft.Log
}

func (c content) equal(d content) bool {
	return c.term == d.term && c.voteTerm == d.voteTerm && c.candidate == d.candidate &&
		slices.EqualFunc(c.entries, d.entries, func(a, b raft.Log) bool {
			return a.Index == b.Index && a.Term == b.Term && a.Type == b.Type && a.AppendedAt.Equal(b.AppendedAt) &&
				bytes.Equal(a.Data, b.Data) && bytes.Equal(a.Extensions, b.Extensions)
		})
}

// holds fails unless the store holds exactly want.
func holds(s *Store, want content) error {
	var got content
	var errs [5]error
	var candidate []byte
	var first, last uint64
	got.term, errs[0] = s.GetUint64([]byte(keyCurrentTerm))
	got.voteTerm, errs[1] = s.GetUint64([]byte(keyVoteTerm))
	candidate, errs[2] = s.Get([]byte(keyVoteCandidate))
	got.candidate = string(candidate)
	first, errs[3] = s.FirstIndex()
	last, errs[4] = s.LastIndex()
	if err := errors.Join(slices.DeleteFunc(errs[:], func(err error) bool { return errors.Is(err, errKeyNotFound) })...); err != nil {
		return err
	}
	for index := max(first, 1); index <= last; index++ {
		var entry raft.Log
		if err := s.GetLog(index, &entry); err != nil {
			return err
		}
		got.entries = append(got.entries, entry)
	}
	if !got.equal(want) {
		return fmt.Errorf("other content: term %d, a vote for %q in %d, entries %d to %d", got.term, got.candidate, got.voteTerm, first, last)
	}
	return nil
}

// A history makes random writes of the kinds that Raft makes, and knows what the store should hold.
type history struct {
	*rand.Rand
	content
	t     *testing.T
	path  string
	store *Store
	next  uint64
	batch int // the most entries in an append
}

func newHistory(t *testing.T, seed uint64, batch int) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, path: filepath.Join(t.TempDir(), "raft.db"), next: 1, batch: batch}
	h.reopen()
	return h
}

func (h *history) reopen() {
	if h.store != nil {
		check(h.t, h.store.Close())
	}
	h.store, _ = open(h.t, h.path)
	h.store.bolt.NoSync = true
	check(h.t, holds(h.store, h.content))
}

func (h *history) file() []byte {
	data, err := os.ReadFile(h.path)
	check(h.t, err)
	return data
}

func (h *history) bytes(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(h.Uint32())
	}
	return data
}

func (h *history) append() {
	var batch []*raft.Log
	for range 1 + h.IntN(h.batch) {
		entry := raft.Log{Index: h.next, Term: h.term, Type: raft.LogNoop}
		if h.IntN(10) > 0 {
			entry.Type, entry.AppendedAt = raft.LogCommand, time.Unix(1_800_000_000, h.Int64N(1e9))
			entry.Data, entry.Extensions = h.bytes(h.IntN(600)), h.bytes(h.IntN(3))
		}
		if h.IntN(40) == 0 {
			entry.Data = h.bytes(4000 + h.IntN(6000)) // over several pages
		}
		batch, h.entries = append(batch, &entry), append(h.entries, entry)
		h.next++
	}
	check(h.t, h.store.StoreLogs(batch))
}

func (h *history) newTerm() {
	h.term++
	check(h.t, h.store.SetUint64([]byte(keyCurrentTerm), h.term))
}

func (h *history) vote() {
	h.voteTerm, h.candidate = h.term, fmt.Sprint("n", h.IntN(5))
	check(h.t, h.store.SetUint64([]byte(keyVoteTerm), h.voteTerm))
	check(h.t, h.store.Set([]byte(keyVoteCandidate), []byte(h.candidate)))
}

// trim drops the oldest n entries.
func (h *history) trim(n int) {
	check(h.t, h.store.DeleteRange(h.entries[0].Index, h.entries[n-1].Index))
	h.entries = h.entries[n:]
}

// step makes one commit.
func (h *history) step() {
	switch kind, n := h.IntN(20), len(h.entries); {
	case kind < 2:
		h.newTerm()
	case kind < 4:
		h.vote()
	case kind == 4 && n > 0:
		h.trim(1 + h.IntN(n))
	case kind == 5 && n > 0: // a new leader's log differs
		drop := 1 + h.IntN(min(n, 2*h.batch))
		check(h.t, h.store.DeleteRange(h.next-uint64(drop), h.next-1))
		h.entries, h.next = slices.Clone(h.entries[:n-drop]), h.next-uint64(drop)
	case kind == 6 && n > 0: // as when Bootstrap is repeated
		h.entries, h.next = slices.Clone(h.entries[:n-1]), h.next-1
		h.append()
	default:
		h.append()
	}
}
