package logstore

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

var rounds = flag.Int("rounds", 6, "how many `times` to grow and cut the long log")

// content is what a store should hold.
type content struct {
	entries []raft.Log
	term    uint64
	vote    string // the term and the candidate
}

func holds(s *Store, want content) error {
	first, _ := s.FirstIndex()
	last, _ := s.LastIndex()
	if count := uint64(len(want.entries)); count == 0 && last != 0 || count > 0 && (first != want.entries[0].Index || last != first+count-1) {
		return fmt.Errorf("it has entries %d to %d, and should have %d", first, last, count)
	}
	for _, w := range want.entries {
		var e raft.Log
		if err := s.GetLog(w.Index, &e); err != nil || e.Index != w.Index || e.Term != w.Term || e.Type != w.Type ||
			!bytes.Equal(e.Data, w.Data) || !bytes.Equal(e.Extensions, w.Extensions) || !e.AppendedAt.Equal(w.AppendedAt) {
			return fmt.Errorf("entry %d is not what was stored: %v", w.Index, err) //nolint:errorlint // it may be nil
		}
	}
	if term, _ := s.GetUint64([]byte(keyCurrentTerm)); term != want.term {
		return fmt.Errorf("the term is %d, not %d", term, want.term)
	}
	var vote string
	if term, candidate, err := s.vote(); err == nil {
		vote = fmt.Sprint(term, string(candidate))
	}
	if vote != want.vote {
		return fmt.Errorf("the vote is %q, not %q", vote, want.vote)
	}
	return nil
}

// A history does to a store what Raft does.
type history struct {
	content
	t      *testing.T
	random *rand.Rand
	kind   Kind
	dir    string
	store  *Store
	next   uint64
}

func newHistory(t *testing.T, kind Kind, seed uint64, steps int) *history {
	h := &history{t: t, kind: kind, random: rand.New(rand.NewPCG(seed, 0)), dir: filepath.Join(t.TempDir(), "raft"), next: 1}
	h.reopen()
	for range steps {
		h.step()
	}
	return h
}

func (h *history) reopen() {
	if h.store != nil {
		check(h.t, h.store.Close())
	}
	h.store, _ = mustOpen(h.t, h.kind, h.dir)
}

func (h *history) bytes(most int) []byte {
	data := make([]byte, h.random.IntN(most))
	for i := range data {
		data[i] = byte(h.random.Uint32())
	}
	return data
}

func (h *history) append() {
	var batch []*raft.Log
	for range 1 + h.random.IntN(4) {
		entry := raft.Log{Index: h.next, Term: h.term, Type: raft.LogType(h.random.IntN(5)), Data: h.bytes(3000), Extensions: h.bytes(3), AppendedAt: time.Unix(0, h.random.Int64())}
		h.entries, batch, h.next = append(slices.Clip(h.entries), entry), append(batch, &entry), h.next+1
	}
	check(h.t, h.store.StoreLogs(batch))
}

func (h *history) castVote() {
	candidate := fmt.Sprint("n", h.random.IntN(100))
	h.vote = fmt.Sprint(h.term, candidate)
	check(h.t, errors.Join(h.store.SetUint64([]byte(keyVoteTerm), h.term), h.store.Set([]byte(keyVoteCandidate), []byte(candidate))))
}

func (h *history) step() {
	switch draw, count := h.random.IntN(15), len(h.entries); {
	case draw == 0:
		h.term++
		check(h.t, h.store.SetUint64([]byte(keyCurrentTerm), h.term))
	case draw == 5:
		h.castVote()
	case draw > 6 || count == 0:
		h.append()
	case draw == 6: // an append overlaps the log, or begins before it
		keep := h.random.IntN(count)
		h.entries, h.next = h.entries[:keep], h.entries[keep].Index
		if keep == 0 {
			h.next -= h.random.Uint64N(h.next)
		}
		h.append()
	case draw == 1: // a leader overwrites the end
		keep := h.random.IntN(count)
		check(h.t, h.store.DeleteRange(h.entries[keep].Index, h.next-1))
		h.entries, h.next = h.entries[:keep], h.entries[keep].Index
	case draw == 2: // a snapshot is installed
		h.next += h.random.Uint64N(10)
		check(h.t, h.store.DeleteRange(h.entries[0].Index, h.next-1))
		h.entries = nil
	default:
		drop := 1 + h.random.IntN(count)
		check(h.t, h.store.DeleteRange(h.entries[0].Index, h.entries[drop-1].Index))
		h.entries = h.entries[drop:]
	}
}

type files map[string][]byte

func (h *history) files() files {
	all := files{}
	entries, err := os.ReadDir(h.dir)
	check(h.t, err)
	for _, entry := range entries {
		all[entry.Name()], err = os.ReadFile(filepath.Join(h.dir, entry.Name()))
		check(h.t, err)
	}
	return all
}

func (f files) with(name string, data []byte) files {
	changed := maps.Clone(f)
	if changed[name] = data; data == nil {
		delete(changed, name)
	}
	return changed
}

// opened writes the files into dir, and opens them.
func (f files) opened(t *testing.T, dir string) (*Store, error) {
	check(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	for name, data := range f {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return Open(dir, "", time.Minute, func(error) {})
}

func TestAStoreHoldsWhatWasDoneToIt(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		for seed := range uint64(4) {
			h := newHistory(t, kind, seed, 0)
			for range 150 {
				if h.step(); h.random.IntN(4) == 0 {
					h.reopen()
				}
				check(t, holds(h.store, h.content))
			}
			check(t, h.store.DeleteRange(0, h.next))
			if left := slices.Collect(maps.Keys(h.files())); len(left) != 2 {
				t.Errorf("an empty log has the files %v", left)
			}
		}
	})
}

// Thousands of entries give bolt's tree three levels, which deletions then merge.
func TestALongLogSurvivesLargeDeletions(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		h := newHistory(t, kind, 1, 0)
		for round := range *rounds {
			var batch []*raft.Log
			for range 500 + h.random.IntN(2500) {
				entry := raft.Log{Index: h.next, Data: h.bytes(2000)}
				h.entries, batch, h.next = append(h.entries, entry), append(batch, &entry), h.next+1
			}
			check(t, h.store.StoreLogs(batch))
			keep := []int{h.random.IntN(len(h.entries)), h.random.IntN(5), 0}[round%3]
			if drop := len(h.entries) - keep; h.random.IntN(2) == 0 {
				check(t, h.store.DeleteRange(0, h.entries[drop-1].Index))
				h.entries = h.entries[drop:]
			} else {
				check(t, h.store.DeleteRange(h.entries[keep].Index, h.next))
				h.entries, h.next = h.entries[:keep], h.entries[keep].Index
			}
			h.reopen()
			check(t, holds(h.store, h.content))
		}
	})
}
