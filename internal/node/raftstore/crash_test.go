package raftstore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

const sectorBytes = 512

// A commit syncs its pages and then writes a meta page. A power cut keeps any of
// the sectors that were on their way.
func TestPowerCutInACommitOpens(t *testing.T) {
	h, path := newHistory(t, 1, 4), filepath.Join(t.TempDir(), "raft.db")
	metaBytes := 2 * h.store.bolt.Info().PageSize
	for step := range 60 {
		before, old := h.file(), h.content
		h.step()
		after := h.file()
		before = append(before, make([]byte, len(after)-len(before))...)
		for _, inMeta := range []bool{false, true} {
			torn, want := bytes.Clone(after), old
			for at := 0; at < len(torn); at += sectorBytes {
				if isMeta := at < metaBytes; isMeta && !inMeta || isMeta == inMeta && h.IntN(2) == 0 {
					copy(torn[at:at+sectorBytes], before[at:])
				}
			}
			if bytes.Equal(torn[:metaBytes], after[:metaBytes]) {
				want = h.content
			}
			check(t, os.WriteFile(path, torn, 0o600))
			s, _ := open(t, path)
			if err := errors.Join(holds(s, want), s.Close()); err != nil {
				t.Fatalf("commit %d, cut in its meta page %v: %v", step, inMeta, err)
			}
		}
	}
}

func TestCrashWhileCreatingOpens(t *testing.T) {
	whole := newHistory(t, 1, 1).file()
	for _, left := range [][]byte{nil, whole[:100], whole[:len(whole)/4], make([]byte, len(whole)), whole} {
		path := filepath.Join(t.TempDir(), "raft.db")
		check(t, os.WriteFile(path+".new", left, 0o600))
		s, _ := open(t, path)
		check(t, holds(s, content{}))
		if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
			t.Errorf("the folder holds %v", files)
		}
	}
}

func TestOnlyOneOpenerWins(t *testing.T) {
	path, stores := filepath.Join(t.TempDir(), "raft.db"), make(chan *Store, 4)
	var openers sync.WaitGroup
	for range cap(stores) {
		openers.Go(func() {
			if s, err := Open(path, time.Hour, func(error) {}); err == nil {
				stores <- s
			} else if !strings.Contains(err.Error(), "in use by another process") {
				t.Error(err)
			}
		})
	}
	openers.Wait()
	if len(stores) != 1 {
		t.Fatalf("%d stores are open", len(stores))
	}
	check(t, (<-stores).Close())
}

// This fails if a release of bolt lays out its pages in a way that verify does not expect.
func TestIntactFilesOpen(t *testing.T) {
	depth := 0
	for _, run := range []struct{ batch, steps int }{{2, 150}, {400, 40}} {
		h := newHistory(t, 2, run.batch)
		for range run.steps {
			h.step()
			h.reopen()
			check(t, h.store.bolt.View(func(tx *bbolt.Tx) error {
				depth = max(depth, tx.Bucket([]byte(bucketLog)).Stats().Depth)
				return nil
			}))
		}
	}
	if depth < 3 {
		t.Errorf("the deepest tree had %d levels, so no branch was below another", depth)
	}
}
