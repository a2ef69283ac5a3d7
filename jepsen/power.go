package main

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cain42/cain/internal/consensus/boltstore"
	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/internal/util/watch"
)

const marksFile = "highwater"

// A fileVersion is what a file that is overwritten in place, without a sync, once held.
type fileVersion struct {
	data       []byte
	marksSyncs int // how often the node had synced its marks before
}

// fileVersions are those of one process, by the file's name and oldest first.
type fileVersions struct {
	starts int64
	files  map[string][]fileVersion
}

func (v *fileVersions) sample(m *member) {
	if starts := m.logStart.Load(); v.files == nil || starts != v.starts { // a start syncs the files
		v.starts, v.files = starts, map[string][]fileVersion{}
	}
	names := []string{marksFile, "certificate", "fork"}
	if _, err := os.Stat(filepath.Join(m.dataDir(), "raft", boltstore.File)); err == nil {
		names = append(names, "raft/state") // the segment store syncs its own
	}
	for _, name := range names {
		syncs, path := m.count(control.MarksSynced), filepath.Join(m.dataDir(), name)
		data, err := os.ReadFile(path)
		if again, _ := os.ReadFile(path); err == nil && bytes.Equal(data, again) { // else it met a write
			v.files[name] = append(v.files[name], fileVersion{data, syncs})
		}
	}
}

// revert gives each file of a stopped node one of its versions. The marks never go back beyond a sync.
func (v *fileVersions) revert(m *member, random *rand.Rand) (err error) {
	if v.starts != m.logStart.Load() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(v.files)) {
		choices := slices.DeleteFunc(v.files[name], func(old fileVersion) bool {
			return name == marksFile && old.marksSyncs != m.count(control.MarksSynced)
		})
		if len(choices) == 0 || random.IntN(4) == 0 {
			continue
		}
		data := pick(random, choices...).data
		if name == "certificate" && random.IntN(4) == 0 { // it has several sectors, and a write may be cut between them
			data = data[:random.IntN(len(data)+1)]
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(m.dataDir(), name), data, 0o600))
	}
	return err
}

func dropTail([]byte) []byte { return nil }

// powerOff kills the members a moment from now, and undoes writes that they had not synced. It
// changes each journal file beyond its last sync, and returns how many bytes those have lost.
func (in *injection) powerOff(members []*member, corrupt func(tail []byte) []byte) (lost int, err error) {
	const samples = 5
	seen := make([]fileVersions, len(members))
	interval := between(in.random, 50*time.Millisecond, 300*time.Millisecond) / samples
	for range samples {
		for i, m := range members {
			if m.status(in.ctx).ID != "" { // it is past its start, which syncs the marks unreported
				seen[i].sample(m)
			}
		}
		watch.Sleep(in.ctx, interval)
	}
	kill(members...)
	for i, m := range members {
		count, tailErr := corruptTail(filepath.Join(m.dataDir(), "journal"), corrupt)
		lost, err = lost+count, errors.Join(err, tailErr, seen[i].revert(m, in.random))
	}
	return lost, err
}
