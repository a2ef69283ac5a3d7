package restore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// An entry is what a restore point knows about one path.
type entry struct {
	// Path is as in File. Git's own files are below gitPrefix, wherever they really are.
	Path  string
	Mode  fs.FileMode
	Flags uint32
	Size  int64
	Stamp stamp
	// Value is a file's SHA-256, a link's target, or what a ref points to.
	Value string
	// Blob is the git object that has a file's exact bytes, which are then not copied.
	Blob string
	// Staged is the index's stagedDigest.
	Staged string
}

const gitPrefix = ".git/"

// The flags of an entry.
const (
	// unsaved marks a file whose contents were not kept, or a folder that could not be listed.
	unsaved uint32 = 1 << iota
	regenerated
	// recent marks a file that could change again without a new stamp.
	recent
	ref
)

// describes reports whether the file is certainly unchanged. It accepts nil.
func (e *entry) describes(f *File) bool {
	return e != nil && e.Flags&(unsaved|recent) == 0 && e.Stamp == f.stamp && e.Size == f.Size && e.Mode == f.Mode
}

// copied reports whether the entry refers to a content of the store. It accepts nil.
func (e *entry) copied() bool {
	return e != nil && e.Mode.IsRegular() && e.Flags&(unsaved|ref) == 0 && e.Blob == ""
}

// same reports whether a path has not changed between two entries. Nil stands for a path that does not exist.
func same(a, b *entry) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Mode != b.Mode:
		return false
	case a.Mode.IsDir():
		return true
	case (a.Flags|b.Flags)&unsaved != 0:
		return a.Stamp == b.Stamp && a.Size == b.Size
	}
	return a.Value == b.Value || a.Staged != "" && a.Staged == b.Staged
}

// A cursor finds paths, which are asked for in order, among sorted entries.
type cursor []entry

func (c *cursor) seek(path string) *entry {
	for ; len(*c) > 0; *c = (*c)[1:] {
		if e := &(*c)[0]; e.Path == path {
			return e
		} else if e.Path > path {
			break
		}
	}
	return nil
}

// A Point is a saved state of a workspace, or of the named part of it.
type Point struct {
	// Digest is a SHA-256, in hexadecimal.
	Digest string
	// HoldsCommits says that it has the refs, the index and the stashes, and that
	// their objects are safe from "git gc".
	HoldsCommits bool

	extent  extent
	entries []entry
}

// find accepts a nil point.
func (p *Point) find(path string) *entry {
	if p == nil {
		return nil
	}
	if i, ok := p.search(path); ok {
		return &p.entries[i]
	}
	return nil
}

func (p *Point) search(path string) (int, bool) {
	return slices.BinarySearchFunc(p.entries, path, func(e entry, p string) int { return strings.Compare(e.Path, p) })
}

// Holds reports whether undo could bring back the File with this path. It accepts a nil point.
func (p *Point) Holds(path string) bool {
	e := p.find(path)
	return e != nil && e.Flags&(unsaved|regenerated) == 0
}

// A point's file has a header, each entry's numbers and strings, and a checksum.
const (
	pointHeader = "cain restore point 1\n"
	numbersSize = 48
)

var (
	castagnoli      = crc32.MakeTable(crc32.Castagnoli)
	errDamagedPoint = errors.New("the restore point is damaged")
)

func encodeEntries(entries []entry) []byte {
	size, le := len(pointHeader)+8, binary.LittleEndian
	for i := range entries {
		e := &entries[i]
		size += numbersSize + len(e.Path) + len(e.Value) + len(e.Blob) + len(e.Staged)
	}
	data := le.AppendUint32(append(make([]byte, 0, size), pointHeader...), uint32(len(entries)))
	for i := range entries {
		e := &entries[i]
		for _, n := range [...]uint64{uint64(e.Mode) | uint64(e.Flags)<<32, uint64(e.Size), e.Stamp.Inode, uint64(e.Stamp.Mtime), uint64(e.Stamp.Ctime),
			uint64(len(e.Path)) | uint64(len(e.Value))<<24 | uint64(len(e.Blob))<<48 | uint64(len(e.Staged))<<56} {
			data = le.AppendUint64(data, n)
		}
		data = append(append(append(append(data, e.Path...), e.Value...), e.Blob...), e.Staged...)
	}
	return le.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func decodeEntries(data []byte) ([]entry, error) {
	le, end := binary.LittleEndian, len(data)-4
	if end < len(pointHeader)+4 || !bytes.HasPrefix(data, []byte(pointHeader)) || le.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return nil, errDamagedPoint
	}
	count, rest := le.Uint32(data[len(pointHeader):]), data[len(pointHeader)+4:end]
	if int64(count) > int64(len(rest)/numbersSize) {
		return nil, errDamagedPoint
	}
	entries := make([]entry, count)
	for i := range entries {
		if len(rest) < numbersSize {
			return nil, errDamagedPoint
		}
		e, lengths := &entries[i], le.Uint64(rest[40:])
		e.Mode, e.Flags, e.Size = fs.FileMode(le.Uint32(rest)), le.Uint32(rest[4:]), int64(le.Uint64(rest[8:]))
		e.Stamp = stamp{le.Uint64(rest[16:]), int64(le.Uint64(rest[24:])), int64(le.Uint64(rest[32:]))}
		path := numbersSize + int(lengths&0xffffff)
		value := path + int(lengths>>24&0xffffff)
		blob := value + int(lengths>>48&0xff)
		staged := blob + int(lengths>>56)
		if staged > len(rest) {
			return nil, errDamagedPoint
		}
		text := asString(rest[:staged])
		e.Path, e.Value, e.Blob, e.Staged, rest = text[numbersSize:path], text[path:value], text[value:blob], text[blob:], rest[staged:]
	}
	if len(rest) > 0 {
		return nil, errDamagedPoint
	}
	return entries, nil
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func readPoint(path string) ([]entry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return decodeEntries(data)
}

// A state is what is remembered of a workspace from one save to the next. Losing it costs only time.
type state struct {
	Root, Objects string
	// Latest is the digest of the newest point of the whole workspace.
	Latest string
	// Held has the stamps of the object folders whose files are all in the store.
	Held map[string]stamp
	// Dropped says since when the repository has lacked each object file that the store has.
	Dropped map[string]int64
}

func (w *Workspace) readState() (st state) {
	if readValue(w.folder("state"), &st) != nil {
		return state{}
	}
	return st
}

// latestPoint returns an empty point if there is none. It does not read loaded again.
func (w *Workspace) latestPoint(loaded *Point) *Point {
	digest := w.readState().Latest
	if loaded != nil && loaded.Digest == digest {
		return loaded
	}
	entries, err := readPoint(w.folder("points", digest))
	if err != nil {
		return &Point{}
	}
	return &Point{Digest: digest, entries: entries}
}
