package logstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/boltstore"
	"github.com/cain42/cain/internal/consensus/storefile"
)

func boltHistory(t *testing.T) *history {
	if os.Getpagesize() != blockBytes {
		t.Skip("bolt's pages have another size here")
	}
	t.Parallel()
	h := newHistory(t, Bolt, 1, 0)
	for range 8 {
		h.append()
	}
	h.castVote()
	h.append()
	return h
}

func TestEveryByteOfBoltsMetaPagesIsChecked(t *testing.T) {
	d := newDamageCheck(boltHistory(t))
	// As after a power cut, the state file is too old to help.
	old := d.intact[storefile.State]
	d.append()
	d.intact = d.files().with(storefile.State, old)
	for at := 16; at < 80; at++ {
		d.flip(boltstore.File, at, at%8)
		d.flip(boltstore.File, blockBytes+at, at%8)
	}
	if d.harmless > 0 {
		t.Errorf("%d were opened", d.harmless)
	}
}

// A page's number, in a branch or a bucket, is made that of each other page: itself, its
// parent, or an older copy of the right one, all of whose entries have good checksums.
func TestBoltIsNotLedToAnotherPage(t *testing.T) {
	d := newDamageCheck(boltHistory(t))
	data := d.intact[boltstore.File]
	number := func(at int) int { return int(binary.NativeEndian.Uint64(data[at:])) }
	meta := 0
	if number(blockBytes+64) > number(64) {
		meta = blockBytes
	}
	root := number(meta+32) * blockBytes
	bucket := root + bytes.Index(data[root:], []byte("logs")) + len("logs")
	branch := number(bucket) * blockBytes
	lastChild := branch + 16*int(binary.NativeEndian.Uint16(data[branch+10:])) + 8
	for _, at := range []int{bucket, lastChild} {
		for page := range uint64(number(meta + 56)) {
			changed := bytes.Clone(data)
			binary.NativeEndian.PutUint64(changed[at:], page)
			d.try(boltstore.File, changed, "led to page "+strconv.FormatUint(page, 10), at)
		}
	}
	if d.harmless > 0 || d.refused < 20 {
		t.Errorf("%d were opened, and %d refused", d.harmless, d.refused)
	}
}

func TestAnOlderBoltFileIsRefusedEachTime(t *testing.T) {
	h := boltHistory(t)
	old := h.files()[boltstore.File]
	h.castVote()
	check(t, errors.Join(h.store.Close(), os.WriteFile(filepath.Join(h.dir, boltstore.File), old, 0o600)))
	for range 2 {
		wantRefusal(t, h.dir, "raft.db is damaged: it ends at commit")
	}
}

// Bolt syncs a commit's pages, and then its meta page. The state file comes last.
func TestAPowerCutInABoltCommitLosesOnlyThatCommit(t *testing.T) {
	h, dir := boltHistory(t), filepath.Join(t.TempDir(), "raft")
	for range 40 {
		old, want := h.files(), h.content
		if h.random.IntN(4) == 0 {
			h.castVote()
		} else {
			h.append()
		}
		data := h.files()[boltstore.File]
		before := slices.Concat(old[boltstore.File], make([]byte, len(data)))
		if committed := h.random.IntN(3) == 0; committed {
			want = h.content
		} else {
			for at := 0; at < len(data); at += sectorBytes {
				if at < 2*blockBytes || h.random.IntN(2) == 0 {
					copy(data[at:at+sectorBytes], before[at:])
				}
			}
		}
		s, err := old.with(boltstore.File, data).opened(t, dir)
		check(t, err)
		check(t, errors.Join(holds(s, want), s.Close()))
		h.step()
	}
}

func TestACrashWhileBoltIsCreatedIsRepaired(t *testing.T) {
	for _, left := range [][]byte{nil, {}, make([]byte, 4*blockBytes)} {
		state := storefile.Seal([]byte(`{"format":2,"commit":0,"sum":0}`))
		s, err := files{storefile.State: state}.with(boltstore.File, left).opened(t, filepath.Join(t.TempDir(), "raft"))
		check(t, err)
		check(t, errors.Join(holds(s, content{}), s.MarkUsed(), s.Close()))
	}
}

func TestBoltDoesNotBuildOnTheOlderMetaPage(t *testing.T) {
	h := boltHistory(t)
	h.reopen() // its commit frees no page, so bolt itself notices nothing
	data := h.files()[boltstore.File]
	newer := int64(0)
	if binary.NativeEndian.Uint64(data[blockBytes+64:]) > binary.NativeEndian.Uint64(data[64:]) {
		newer = blockBytes
	}
	file, err := os.OpenFile(filepath.Join(h.dir, boltstore.File), os.O_WRONLY, 0)
	check(t, err)
	_, err = file.WriteAt([]byte{0}, newer+16)
	check(t, errors.Join(err, file.Close()))
	if err := h.store.StoreLog(&raft.Log{Index: h.next}); !errors.Is(err, storefile.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestBoltsMappedPagesAreReleased(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux releases them")
	}
	h := boltHistory(t)
	first, data := h.next, make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // so that it is not compressed
	for ; h.next < first+160; h.next += 4 {
		check(t, h.store.StoreLogs([]*raft.Log{{Index: h.next, Data: data}, {Index: h.next + 1, Data: data}, {Index: h.next + 2, Data: data}, {Index: h.next + 3, Data: data}}))
	}
	for index := first; index < h.next; index++ {
		check(t, h.store.GetLog(index, &raft.Log{}))
	}
	maps, err := os.ReadFile("/proc/self/smaps")
	check(t, err)
	_, mapping, _ := strings.Cut(string(maps), filepath.Join(h.dir, boltstore.File))
	_, resident, _ := strings.Cut(mapping, "\nRss:")
	if kib, err := strconv.Atoi(strings.Fields(resident)[0]); err != nil || kib > 28<<10 {
		t.Errorf("%d KiB of a log of 40 MiB are resident: %v", kib, err)
	}
}

func TestBoltCompressesALargeEntry(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "raft")
	s, _ := mustOpen(t, Bolt, dir)
	want := raft.Log{Index: 1, Term: 1, Type: raft.LogCommand, Data: bytes.Repeat([]byte("a command "), 100_000), Extensions: []byte("x")}
	check(t, s.StoreLog(&want))
	check(t, s.Close())
	file, err := os.Stat(filepath.Join(dir, boltstore.File))
	check(t, err)
	if file.Size() > int64(len(want.Data))/4 {
		t.Errorf("%d bytes take a file of %d", len(want.Data), file.Size())
	}
	s, _ = mustOpen(t, Bolt, dir)
	var got raft.Log
	check(t, s.GetLog(1, &got))
	if got.Type != want.Type || !bytes.Equal(got.Data, want.Data) || !bytes.Equal(got.Extensions, want.Extensions) {
		t.Errorf("got type %v, %d bytes and extensions %q", got.Type, len(got.Data), got.Extensions)
	}
	if size := s.BytesBetween(0, 1); size != uint64(len(want.Data)) {
		t.Errorf("the log counts %d bytes", size)
	}
}
