package logstore

import (
	"bytes"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/boltstore"
	"github.com/cain42/cain/internal/consensus/storefile"
)

var (
	flipEvery  = flag.Int("flip-every", 251, "flip a bit of every `n`th byte; 1 for all")
	damageSeed = flag.Uint64("damage-seed", 1, "the `seed` of the store that is damaged")
)

// A damageCheck opens damaged copies of a store, each of which must be refused or hold the same.
type damageCheck struct {
	*history
	intact   files
	copy     string
	refused  int
	harmless int
}

func newDamageCheck(h *history) *damageCheck {
	return &damageCheck{history: h, intact: h.files(), copy: filepath.Join(h.t.TempDir(), "raft")}
}

func (d *damageCheck) try(name string, data []byte, how string, at int) {
	if data != nil && bytes.Equal(data, d.intact[name]) {
		return
	}
	s, err := d.intact.with(name, data).opened(d.t, d.copy)
	if errors.Is(err, storefile.ErrDamaged) && strings.Contains(err.Error(), d.copy) && strings.Contains(err.Error(), name) {
		d.refused++
		return
	}
	if d.harmless++; err == nil {
		// Damage that does not show yet must not spoil a later write.
		next := raft.Log{Index: d.next, Data: []byte("next")}
		err = errors.Join(holds(s, d.content), s.StoreLog(&next), holds(s, content{append(slices.Clip(d.entries), next), d.term, d.vote}), s.Close())
	}
	if err != nil {
		d.t.Fatalf("%s %s at %d: %v", name, how, at, err)
	}
}

func (d *damageCheck) flip(name string, at, bit int) {
	data := bytes.Clone(d.intact[name])
	data[at] ^= 1 << bit
	d.try(name, data, "flipped", at)
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		h := newHistory(t, kind, *damageSeed, 30)
		h.castVote()
		for range 4 {
			h.append()
		}
		d := newDamageCheck(h)
		for _, name := range slices.Sorted(maps.Keys(d.intact)) {
			data := d.intact[name]
			d.try(name, nil, "removed", 0)
			for at := range data {
				page := data[at-at%blockBytes : min(len(data), at-at%blockBytes+blockBytes)]
				if (at%*flipEvery == 0 || at%blockBytes < 16 || name == storefile.State) && (at%blockBytes == 0 || len(bytes.TrimLeft(page, "\x00")) > 0) {
					d.flip(name, at, h.random.IntN(8))
				}
				if at%blockBytes == 0 {
					d.try(name, data[:at:at], "cut", at)
				}
				// Segments take a blank sector in their last write for a power cut, and have a test of their own.
				if kind == Bolt && at%blockBytes == 0 {
					d.try(name, slices.Concat(data[:at], make([]byte, len(page)), data[at+len(page):]), "zeroed", at)
				}
			}
		}
		if t.Logf("%d refused, %d harmless", d.refused, d.harmless); d.refused < 100 {
			t.Errorf("only %d were refused", d.refused)
		}
	})
}

func TestDamageAfterOpenIsAFault(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		for how, damage := range map[string]func([]byte) []byte{
			"changed": func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("the data"), []byte("the date")) },
			"zeroed":  func(data []byte) []byte { return make([]byte, len(data)) },
			"emptied": func([]byte) []byte { return nil },
		} {
			h := newHistory(t, kind, 1, 0)
			check(t, errors.Join(h.store.StoreLog(&raft.Log{Index: 7, Data: []byte("the data")}), h.store.Close()))
			s, faults := mustOpen(t, kind, h.dir)
			name := h.files().newest()
			check(t, os.WriteFile(filepath.Join(h.dir, name), damage(h.files()[name]), 0o600))
			for count := 1; count <= 2; count++ {
				if err := s.GetLog(7, &raft.Log{}); err == nil || len(faults) != count || how != "emptied" && !errors.Is(err, storefile.ErrDamaged) {
					t.Errorf("%s: got %v, and %d faults", how, err, len(faults))
				}
			}
			check(t, s.Close())
		}
	})
}

func wantRefusal(t *testing.T, dir, text string) {
	t.Helper()
	if _, err := Open(dir, "", time.Minute, nil); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestASecondOpenerAndANewerFormatAreRefused(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		h := newHistory(t, kind, 1, 0)
		wantRefusal(t, h.dir, "in use")
		check(t, errors.Join(h.store.Close(), os.WriteFile(filepath.Join(h.dir, storefile.State), storefile.Seal([]byte(`{"format":3}`)), 0o600)))
		wantRefusal(t, h.dir, "upgrade")
	})
}

func TestAFoldersContentsDecideItsStore(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		other := map[Kind]Kind{Bolt: Segments, Segments: Bolt}[kind]
		h := newHistory(t, kind, 1, 0)
		for h.kind = other; h.next == 1; h.append() { // before its first entry, and after
			h.reopen()
		}
		if h.reopen(); h.store.Kind() != kind {
			t.Errorf("it was opened as %s", h.store.Kind())
		}
		check(t, errors.Join(holds(h.store, h.content), h.store.Close()))

		stray := map[Kind]string{Bolt: boltstore.File, Segments: "0000000001.log"}[other]
		check(t, os.WriteFile(filepath.Join(h.dir, stray), nil, 0o600))
		wantRefusal(t, h.dir, "both log stores")
	})
}
