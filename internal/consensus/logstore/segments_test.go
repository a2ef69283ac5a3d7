package logstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// newest returns the last segment's name.
func (f files) newest() string {
	return slices.Max(slices.DeleteFunc(slices.Collect(maps.Keys(f)), func(name string) bool { return name == storefile.State }))
}

func TestABlankSectorBeforeTheLastFrameIsDamage(t *testing.T) {
	h := newHistory(t, Segments, 1, 0)
	for index := range uint64(2) {
		check(t, h.store.StoreLog(&raft.Log{Index: index + 1, Data: bytes.Repeat([]byte("x"), blockBytes)}))
	}
	f := h.files()
	for sector := range 2 * blockBytes / sectorBytes {
		data := bytes.Clone(f[f.newest()])
		clear(data[sector*sectorBytes:][:sectorBytes])
		if _, err := f.with(f.newest(), data).opened(t, filepath.Join(t.TempDir(), "raft")); !errors.Is(err, storefile.ErrDamaged) {
			t.Errorf("sector %d: %v", sector, err)
		}
	}
}

func TestAPowerCutInAWriteLosesOnlyThatWrite(t *testing.T) {
	h, dir, torn := newHistory(t, Segments, 2, 5), filepath.Join(t.TempDir(), "raft"), 0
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
		s, err = Open(dir, "", time.Minute, nil)
		check(t, err)
		check(t, errors.Join(holds(s, content{append(slices.Clip(was.entries), short), was.term, was.vote}), s.Close()))
		h.step()
	}
	if torn < 20 {
		t.Errorf("only %d writes were torn", torn)
	}
}

func TestWhatACrashLeavesBesideTheStateIsDropped(t *testing.T) {
	h := newHistory(t, Segments, 3, 20)
	number, err := strconv.Atoi(strings.TrimSuffix(h.files().newest(), ".log"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(h.dir, fmt.Sprintf("%010d.log", number+1)), nil, 0o600))
	check(t, os.WriteFile(filepath.Join(h.dir, storefile.State+".new"), []byte("{"), 0o600))
	h.reopen()
	for range 10 {
		h.append()
	}
	check(t, holds(h.store, h.content))
}
