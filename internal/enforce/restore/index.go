package restore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"
)

// An indexEntry is one file of git's index.
type indexEntry struct {
	path, blob string
	// stat is the ten numbers that git keeps about the file, or empty if they are not known.
	stat string
	// flags has the stage and the assume-unchanged bit, and above them the extended flags.
	flags uint32
}

const (
	statSize     = 40
	stageBits    = 0x3000
	extendedBit  = 0x4000
	intentToAdd  = 0x2000 << 16
	gitlinkMode  = 0o160000
	indexVersion = 4 // the newest that parseIndex reads
	// maxSharedBytes bounds what a path takes from the one before it, or a small index could fill the memory.
	maxSharedBytes = 4096
)

func (e *indexEntry) number(i int) uint32 {
	s := e.stat[4*i:]
	return uint32(s[0])<<24 | uint32(s[1])<<16 | uint32(s[2])<<8 | uint32(s[3])
}

func (e *indexEntry) mode() uint32 { return e.number(6) }

// describes reports whether git last saw the file as it is now.
func (e *indexEntry) describes(f *File) bool {
	nanos := func(i int) int64 { return int64(e.number(i))*1e9 + int64(e.number(i+1)) }
	return e.stat != "" && nanos(0) == f.stamp.Ctime && nanos(2) == f.stamp.Mtime &&
		e.number(5) == uint32(f.stamp.Inode) && e.number(9) == uint32(f.Size)
}

// An index is sorted by path.
type index struct {
	entries []indexEntry
	written int64
}

func (x *index) search(path string) int {
	i, _ := slices.BinarySearchFunc(x.entries, path, func(e indexEntry, p string) int { return strings.Compare(e.path, p) })
	return i
}

// hasBelow reports whether a folder has tracked files, or is a submodule.
func (x *index) hasBelow(folder string) bool {
	name := strings.TrimSuffix(folder, "/")
	i, j := x.search(folder), x.search(name)
	return i < len(x.entries) && strings.HasPrefix(x.entries[i].path, folder) || j < len(x.entries) && x.entries[j].path == name
}

func (r *Repository) readIndex(ctx context.Context) (*index, error) {
	path := filepath.Join(r.GitDir, "index")
	info, err := os.Lstat(path)
	if errors.Is(err, os.ErrNotExist) {
		return &index{}, nil
	} else if err != nil {
		return nil, err
	}
	data, err := readRegular(path)
	if entries, ok := parseIndex(data, r.newHash().Size()); ok && err == nil {
		return &index{entries, info.ModTime().UnixNano()}, nil
	}
	out, err := r.Git(ctx, "", "ls-files", "--stage", "-z")
	x := &index{}
	for line := range strings.SplitSeq(string(out), "\x00") {
		head, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(head); len(fields) == 3 {
			blob, _ := hex.DecodeString(fields[1])
			x.entries = append(x.entries, indexEntry{path: path, blob: string(blob), flags: uint32(fields[2][0]-'0') << 12})
		}
	}
	return x, err
}

// parseIndex fails for an index that is damaged, split, or of an unknown version.
// The entries share data's memory.
func parseIndex(data []byte, hashSize int) (entries []indexEntry, ok bool) {
	if len(data) < 12+hashSize || string(data[:4]) != "DIRC" {
		return nil, false
	}
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	if version < 2 || version > indexVersion || count < 0 || count > len(data)/statSize {
		return nil, false
	}
	rest, previous := data[12:len(data)-hashSize], ""
	entries = make([]indexEntry, count)
	for i := range entries {
		at := statSize + hashSize + 2
		if len(rest) < at+2 {
			return nil, false
		}
		flags := uint32(binary.BigEndian.Uint16(rest[at-2:]))
		if flags&extendedBit != 0 {
			flags |= uint32(binary.BigEndian.Uint16(rest[at:])) << 16
			at += 2
		}
		prefix := ""
		if version == 4 { // the path starts as the one before it, less so many bytes
			drop := -1
			for more := true; more; at++ {
				if at == len(rest) || drop > len(previous) {
					return nil, false
				}
				drop, more = (drop+1)<<7|int(rest[at]&0x7f), rest[at]&0x80 != 0
			}
			if drop > len(previous) || len(previous)-drop > maxSharedBytes {
				return nil, false
			}
			prefix = previous[:len(previous)-drop]
		}
		length := bytes.IndexByte(rest[at:], 0)
		end := at + length + 1
		if version < 4 {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(rest) {
			return nil, false
		}
		previous = prefix + asString(rest[at:at+length])
		if previous == "" || min(len(previous), 0xfff) != int(flags&0xfff) { // git goes by this length, not by the NUL
			return nil, false
		}
		entries[i] = indexEntry{previous, asString(rest[statSize : statSize+hashSize]), asString(rest[:statSize]), flags &^ (extendedBit | 0xfff)}
		rest = rest[end:]
	}
	for len(rest) >= 8 {
		size := int64(binary.BigEndian.Uint32(rest[4:]))
		if string(rest[:4]) == "link" || size > int64(len(rest)-8) {
			return nil, false
		}
		rest = rest[8+size:]
	}
	return entries, true
}

// asString does not copy data, which must not change afterwards.
func asString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// stagedDigest is the same for two indexes that stage the same, although "git status"
// has refreshed one of them. It is empty if data cannot be parsed.
func (r *Repository) stagedDigest(data []byte) string {
	entries, ok := parseIndex(data, r.newHash().Size())
	if !ok {
		return ""
	}
	hash := sha256.New()
	var line []byte
	for i := range entries {
		e := &entries[i]
		line = binary.BigEndian.AppendUint64(line[:0], uint64(e.mode())<<32|uint64(e.flags))
		line = append(append(append(line, e.blob...), e.path...), 0)
		hash.Write(line)
	}
	return string(hash.Sum(nil))
}
