package raftstore

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

var sweep = flag.Int("sweep", 0, "flip every bit in the used pages of this many files, in place of a sample")

// A victim is a copy of a history's file, to be damaged.
type victim struct {
	*history
	intact          []byte
	copy            *os.File
	used            int // bytes, up to the highest page
	refused, opened int
}

func newVictim(t *testing.T, seed uint64, entries int) *victim {
	h := newHistory(t, seed, 4)
	for range 60 {
		h.step()
	}
	h.newTerm()
	h.vote()
	for len(h.entries) <= entries {
		h.append()
	}
	h.trim(len(h.entries) - entries)
	for range min(entries/4, 4) { // leaves older versions of the last pages about
		h.append()
	}
	v := &victim{history: h, intact: h.file()}
	check(t, h.store.bolt.View(func(tx *bbolt.Tx) error { v.used = int(tx.Size()); return nil }))
	var err error
	v.copy, err = os.Create(filepath.Join(t.TempDir(), "raft.db"))
	check(t, err)
	t.Cleanup(func() { v.copy.Close() })
	v.write(v.intact, 0)
	return v
}

func (v *victim) write(data []byte, at int) {
	_, err := v.copy.WriteAt(data, int64(at))
	check(v.t, err)
}

// judge requires the stored content or a clear refusal.
func (v *victim) judge(format string, args ...any) {
	s, err := Open(v.copy.Name(), time.Hour, func(error) {})
	if err == nil {
		v.opened++
		err = holds(s, v.content)
		check(v.t, s.Close())
	} else if strings.Contains(err.Error(), v.copy.Name()+": the file is damaged") {
		v.refused++
		err = nil
	}
	if err != nil {
		v.t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
	}
}

func (v *victim) flip(at, bit int) {
	v.write([]byte{v.intact[at] ^ 1<<bit}, at)
	v.judge("bit %d of byte %d", bit, at)
	v.write(v.intact[at:at+1], at)
}

// flipSample aims at what steers bolt, which random flips would seldom hit.
func (v *victim) flipSample() {
	pageSize := v.store.bolt.Info().PageSize
	for at := range metaEnd {
		v.flip(at, v.IntN(8))
		v.flip(pageSize+at, v.IntN(8))
	}
	meta, err := newestMeta(v.copy)
	check(v.t, err)
	root := int(native.Uint64(meta[metaRoot:])) * pageSize
	for at := range len(bytes.TrimRight(v.intact[root:root+pageSize], "\x00")) {
		v.flip(root+at, v.IntN(8))
	}
	logRoot := root + bytes.Index(v.intact[root:], []byte(bucketLog)) + len(bucketLog)
	for bit := range 8 {
		v.flip(logRoot, bit)
	}
	check(v.t, v.store.bolt.View(func(tx *bbolt.Tx) error {
		for id := 2; id*pageSize < v.used; id++ {
			info, err := tx.Page(id)
			if err != nil {
				return err
			}
			start := id * pageSize
			v.flip(start+v.IntN(pageSize), v.IntN(8))
			if info.Type == "free" {
				continue
			}
			for at := range pageHeaderBytes {
				v.flip(start+at, v.IntN(3))
			}
			steering := info.Count * elementBytes
			if info.Type == "branch" {
				steering += info.Count * 8
			}
			for at := range steering {
				if info.Type == "branch" || v.IntN(4) == 0 {
					v.flip(start+pageHeaderBytes+at, v.IntN(8))
				}
			}
			for range 8 {
				v.flip(start+v.IntN((info.OverflowCount+1)*pageSize), v.IntN(8))
			}
			id += info.OverflowCount
		}
		return nil
	}))
}

func (v *victim) truncate(step int) {
	for size := len(v.intact) - 1; size >= 0; size-- {
		if size%step == 0 || size%4096 == 4095 || size == 1 {
			check(v.t, v.copy.Truncate(int64(size)))
			v.judge("cut to %d bytes", size)
		}
	}
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	lengths := []int{60, 2, 0} // a tree, a log of a page at most, and none
	for seed := range max(len(lengths), *sweep) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			v, step := newVictim(t, uint64(seed), lengths[seed%len(lengths)]), 4096
			if *sweep == 0 {
				v.flipSample()
			} else {
				for bit := range v.used * 8 {
					v.flip(bit/8, bit%8)
				}
				step = 16
			}
			t.Logf("%d entries in %d bytes; flips: %d refused, %d harmless", len(v.entries), v.used, v.refused, v.opened)
			if v.refused == 0 || v.opened == 0 {
				t.Error("the flips must have both outcomes")
			}
			v.refused, v.opened = 0, 0
			v.truncate(step)
			t.Logf("cuts: %d refused, %d harmless", v.refused, v.opened)
		})
	}
}

// One bit can turn a pointer to an older version of its page, which is intact in itself.
func TestNoOtherPagePassesForTheLog(t *testing.T) {
	v := newVictim(t, 0, 60)
	meta, err := newestMeta(v.copy)
	check(t, err)
	pageSize := v.store.bolt.Info().PageSize
	root := int(native.Uint64(meta[metaRoot:])) * pageSize
	logRoot := root + bytes.Index(v.intact[root:], []byte(bucketLog)) + len(bucketLog)
	for id := range v.used / pageSize {
		v.write(native.AppendUint64(nil, uint64(id)), logRoot)
		v.judge("page %d as the root of the log", id)
	}
	if v.opened != 1 {
		t.Errorf("%d pages passed", v.opened)
	}
}
