package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const (
	// Every byte of a file up to smallFileBytes is flipped, and largeFileFlips bytes of any other.
	smallFileBytes = 1024
	largeFileFlips = 300
	cutsPerFile    = 8
)

// A savedFolder is a copy in memory of a data folder. Each folder comes before what it contains.
type savedFolder []savedFile

type savedFile struct {
	path string // within the data folder
	dir  bool
	size int
	data []byte // without the zeros at its end, of which a segment has megabytes
}

func saveFolder(t *testing.T, dir string) (saved savedFolder) {
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		var data []byte
		if !entry.IsDir() {
			data, err = os.ReadFile(filepath.Join(dir, path))
		}
		saved = append(saved, savedFile{path, entry.IsDir(), len(data), bytes.Clone(bytes.TrimRight(data, "\x00"))})
		return err
	}))
	return saved
}

func (saved savedFolder) restore(t *testing.T, dir string) {
	check(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	for _, f := range saved {
		if path := filepath.Join(dir, f.path); f.dir {
			check(t, os.Mkdir(path, 0o700))
		} else {
			check(t, errors.Join(os.WriteFile(path, f.data, 0o600), os.Truncate(path, int64(f.size))))
		}
	}
}

// A damage is one change to one file or folder.
type damage struct {
	path, how string
	do        func(path string) error
}

func (d damage) String() string { return d.path + " " + d.how }

func (f savedFile) removed() damage { return damage{f.path, "removed", os.RemoveAll} }

func (f savedFile) cut(size int) damage {
	return damage{f.path, fmt.Sprintf("cut to %d of %d bytes", size, f.size), func(path string) error { return os.Truncate(path, int64(size)) }}
}

func (f savedFile) flipped(at, bit int) damage {
	value := byte(1 << bit)
	if at < len(f.data) {
		value ^= f.data[at]
	}
	return damage{f.path, fmt.Sprintf("with bit %d of byte %d flipped", bit, at), func(path string) error {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.WriteAt([]byte{value}, int64(at))
		return errors.Join(err, file.Close())
	}}
}

// usedBytes lists the positions that are not in a blank block. Most of a log's file is blank.
func (f savedFile) usedBytes() (used []int) {
	const blockBytes = 32
	for start := 0; start < len(f.data); start += blockBytes {
		block := f.data[start:min(start+blockBytes, len(f.data))]
		if slices.Max(block) > 0 {
			for i := range block {
				used = append(used, start+i)
			}
		}
	}
	return used
}

// damages lists the ways to damage f: all those of the full sweep, or one of each kind.
func (f savedFile) damages(random *rand.Rand, all bool) []damage {
	list := []damage{f.removed()}
	if f.size == 0 {
		return list
	}
	used := f.usedBytes()
	if len(used) == 0 {
		used = []int{0}
	}
	random.Shuffle(len(used), func(i, j int) { used[i], used[j] = used[j], used[i] })
	if !all {
		return append(list, f.cut(used[0]), f.flipped(used[len(used)-1], random.IntN(8)))
	}
	list = append(list, f.cut(0), f.cut(f.size-1))
	for range cutsPerFile - 2 {
		list = append(list, f.cut(used[random.IntN(len(used))]))
	}
	var flips []int
	if f.size <= smallFileBytes {
		flips = random.Perm(f.size)
		slices.Sort(flips)
	} else {
		flips = used[:min(len(used), largeFileFlips*5/6)]
		for len(flips) < largeFileFlips {
			if at := random.IntN(f.size); !slices.Contains(flips, at) {
				flips = append(flips, at)
			}
		}
	}
	for _, at := range flips {
		list = append(list, f.flipped(at, random.IntN(8)))
	}
	return list
}
