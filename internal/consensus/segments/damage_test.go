package segments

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
)

var flipEvery = flag.Int("flip-every", 251, "flip a bit of every `n`th byte; 1 for all")

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	h := newHistory(t, 1, 30)
	for range 4 {
		h.append()
	}
	intact, dir, refused := h.files(), filepath.Join(t.TempDir(), "raft"), 0
	judge := func(f files, format string, args ...any) {
		s, err := f.opened(t, dir)
		if errors.Is(err, errDamaged) {
			refused++
			return
		}
		if err == nil {
			err = errors.Join(holds(s, h.content), s.Close())
		}
		if err != nil {
			t.Fatalf(format+": %v", append(args, err)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(intact)) {
		data := intact[name]
		judge(intact.with(name, nil), "without %s", name)
		for at := range data {
			if at%*flipEvery == 0 || at%blockBytes < frameHeaderBytes {
				flipped := bytes.Clone(data)
				flipped[at] ^= 1 << h.random.IntN(8)
				judge(intact.with(name, flipped), "%s flipped at %d", name, at)
			}
			if at%blockBytes == 0 {
				judge(intact.with(name, data[:at:at]), "%s cut at %d", name, at)
			}
		}
	}
	if refused < 100 {
		t.Errorf("only %d were refused", refused)
	}
}

// newest returns the last segment's name.
func (f files) newest() string {
	return slices.Max(slices.DeleteFunc(slices.Collect(maps.Keys(f)), func(name string) bool { return name == stateFile }))
}

func TestABlankSectorBeforeTheLastFrameIsDamage(t *testing.T) {
	h := newHistory(t, 1, 0)
	h.store.segmentBytes = 1 << 16
	for index := range uint64(2) {
		check(t, h.store.StoreLog(&raft.Log{Index: index + 1, Data: bytes.Repeat([]byte("x"), blockBytes)}))
	}
	f := h.files()
	for sector := range 2 * blockBytes / sectorBytes {
		data := bytes.Clone(f[f.newest()])
		clear(data[sector*sectorBytes:][:sectorBytes])
		if _, err := f.with(f.newest(), data).opened(t, filepath.Join(t.TempDir(), "raft")); !errors.Is(err, errDamaged) {
			t.Errorf("sector %d: %v", sector, err)
		}
	}
}

func TestAPowerCutInAWriteLosesOnlyThatWrite(t *testing.T) {
	h, dir, torn := newHistory(t, 2, 5), filepath.Join(t.TempDir(), "raft"), 0
	for range 60 {
		old, was := h.files(), h.content
		h.append()
		now := h.files()
		name := now.newest()
		data, before := bytes.Clone(now[name]), append(bytes.Clone(old[name]), make([]byte, len(now[name]))...)
		for at := 0; at < len(data); at += sectorBytes {
			if h.random.IntN(3) == 0 {
				copy(data[at:at+sectorBytes], before[at:])
			}
		}
		if bytes.Equal(data, now[name]) {
			continue
		}
		torn++
		s, err := now.with(name, data).opened(t, dir)
		check(t, err)
		check(t, holds(s, was))
		// What is left of the torn frame must not corrupt a shorter one in its place.
		short := raft.Log{Index: h.entries[len(was.entries)].Index}
		check(t, errors.Join(s.StoreLog(&short), s.Close()))
		s, err = Open(dir, time.Minute, nil)
		check(t, err)
		check(t, errors.Join(holds(s, content{append(slices.Clip(was.entries), short), was.term}), s.Close()))
		h.step()
	}
	if torn < 20 {
		t.Errorf("only %d writes were torn", torn)
	}
}

func TestWhatACrashLeavesBesideTheStateIsDropped(t *testing.T) {
	h := newHistory(t, 3, 20)
	next := &segment{Number: h.store.state.Segments[len(h.store.state.Segments)-1].Number + 1}
	check(t, os.WriteFile(filepath.Join(h.dir, next.name()), nil, 0o600))
	check(t, os.WriteFile(filepath.Join(h.dir, stateFile+".new"), []byte("{"), 0o600))
	h.reopen()
	for range 10 {
		h.append()
	}
	check(t, holds(h.store, h.content))
}

func TestDamageAfterOpenIsAFault(t *testing.T) {
	h := newHistory(t, 1, 0)
	check(t, h.store.StoreLog(&raft.Log{Index: 7, Data: []byte("data")}))
	check(t, h.store.Close())
	s, faults := open(t, h.dir)
	name := h.files().newest()
	check(t, os.WriteFile(filepath.Join(h.dir, name), bytes.Replace(h.files()[name], []byte("data"), []byte("date"), 1), 0o600))
	if err := s.GetLog(7, &raft.Log{}); !errors.Is(err, errDamaged) || len(faults) != 1 {
		t.Errorf("got %v, and %d faults", err, len(faults))
	}
}

func TestAGapIsRefusedBeforeItIsWritten(t *testing.T) {
	for _, change := range []func(*Store) error{
		func(s *Store) error { return s.StoreLog(&raft.Log{Index: 5}) },
		func(s *Store) error { return s.DeleteRange(2, 2) },
	} {
		h := newHistory(t, 1, 0)
		h.entries = []raft.Log{{Index: 1}, {Index: 2}, {Index: 3}}
		check(t, h.store.StoreLogs([]*raft.Log{&h.entries[0], &h.entries[1], &h.entries[2]}))
		if change(h.store) == nil {
			t.Error("it succeeded")
		}
		h.reopen()
		check(t, holds(h.store, h.content))
	}
}

func TestASecondOpenerAndANewerFormatAreRefused(t *testing.T) {
	h := newHistory(t, 1, 0)
	if _, err := Open(h.dir, time.Minute, nil); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v", err)
	}
	check(t, errors.Join(h.store.save(state{Format: format + 1}), h.store.Close()))
	if _, err := Open(h.dir, time.Minute, nil); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}
