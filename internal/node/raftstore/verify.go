package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
)

// Bolt's layout, from its package internal/common. Numbers have the machine's byte order.
const (
	pageHeaderBytes   = 16 // id (8), kind (2), count of elements (2), count of further pages (4)
	elementBytes      = 16 // leaf: flags, offset, key size, value size (4 each); branch: offset, key size (4 each), child (8)
	bucketHeaderBytes = 16 // root page or 0 if the only leaf follows inline (8), sequence number (8)

	kindBranch, kindLeaf = 1, 2
	flagBucket           = 1

	// Offsets within a meta page.
	metaPageSize, metaRoot, metaPages, metaCommit, metaSum, metaEnd = 24, 32, 56, 64, 72, 80
)

var native = binary.NativeEndian

// verify checks all that bolt will read from the file. Bolt trusts its pages:
// on a damaged one it can loop, fault, or panic on a goroutine of its own, where
// nothing can recover. So this reads the file without it.
func verify(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	meta, err := newestMeta(file)
	if err != nil {
		return err
	}
	t := tree{file: file, pageSize: uint64(native.Uint32(meta[metaPageSize:]))}
	pages := native.Uint64(meta[metaPages:])
	if t.pageSize < metaEnd || pages > uint64(info.Size())/t.pageSize {
		return damaged("it is cut short: %d bytes cannot hold %d pages", info.Size(), pages)
	}
	t.taken = make([]bool, pages)

	var names []string
	_, err = t.page(native.Uint64(meta[metaRoot:]), &walk{flags: flagBucket, visit: func(name, bucket []byte) error {
		if string(name) != bucketLog && string(name) != bucketStable {
			return damaged("it has the unknown bucket %.16q, unless another release wrote it", name)
		}
		names = append(names, string(name))
		return t.bucket(string(name), bucket)
	}})
	if err == nil && len(names) != 2 {
		return damaged("it has only the buckets %q", names)
	}
	return err
}

// newestMeta requires both meta pages to be intact, where bolt would fall back
// on the other one and lose a commit. A crash cannot tear one: all of it that is
// not zero lies in its first sector, which a disk writes whole or not at all.
func newestMeta(file *os.File) (newest []byte, err error) {
	var offset int64
	for id := range 2 {
		meta := make([]byte, metaEnd)
		if _, err := file.ReadAt(meta, offset); errors.Is(err, io.EOF) {
			return nil, damaged("it is cut short: meta page %d is missing", id)
		} else if err != nil {
			return nil, err
		}
		sum := fnv.New64a()
		sum.Write(meta[pageHeaderBytes:metaSum])
		if sum.Sum64() != native.Uint64(meta[metaSum:]) {
			return nil, damaged("meta page %d's checksum does not match", id)
		}
		if newest == nil || native.Uint64(meta[metaCommit:]) > native.Uint64(newest[metaCommit:]) {
			newest = meta
		}
		offset = int64(native.Uint32(meta[metaPageSize:]))
	}
	return newest, nil
}

// A tree is the pages of the newest commit.
type tree struct {
	file     *os.File
	pageSize uint64
	taken    []bool // by page id; no page is read twice, so a walk ends
}

// A walk goes through the keys of one bucket.
type walk struct {
	flags uint32 // of each element in a leaf
	visit func(key, value []byte) error
	last  []byte
}

func (t *tree) bucket(name string, value []byte) (err error) {
	if len(value) < bucketHeaderBytes {
		return damaged("the bucket %s has no header", name)
	}
	var sum uint64
	w := &walk{visit: func(key, record []byte) error {
		sum += storedSum(record)
		_, err := unseal(key, record)
		return err
	}}
	switch root, inline := native.Uint64(value), value[bucketHeaderBytes:]; {
	case root != 0 && len(inline) == 0:
		_, err = t.page(root, w)
	case root == 0 && len(inline) >= pageHeaderBytes && native.Uint16(inline[8:]) == kindLeaf:
		_, err = t.node(0, inline, 0, w)
	default:
		return damaged("the bucket %s has no root", name)
	}
	if err == nil && sum != native.Uint64(value[8:]) {
		return damaged("the bucket %s does not hold the records that were last saved", name)
	}
	return err
}

// page walks the subtree at a page, and returns its first key.
func (t *tree) page(id uint64, w *walk) (first []byte, err error) {
	page, err := t.take(id, 1)
	if err != nil {
		return nil, err
	}
	further, err := t.take(id+1, uint64(native.Uint32(page[12:])))
	if err != nil {
		return nil, err
	}
	return t.node(id, append(page, further...), t.pageSize-1, w)
}

func (t *tree) take(id, count uint64) ([]byte, error) {
	for next := id; next-id < count; next++ {
		if next < 2 || next >= uint64(len(t.taken)) || t.taken[next] {
			return nil, damaged("page %d is out of range, or in use twice", next)
		}
		t.taken[next] = true
	}
	data := make([]byte, count*t.pageSize)
	_, err := t.file.ReadAt(data, int64(id*t.pageSize))
	return data, err
}

// node is page for content that is already read, of which at most slack bytes may
// be unused. Bolt packs keys and values in order behind the elements, without gaps.
func (t *tree) node(id uint64, data []byte, slack uint64, w *walk) (first []byte, err error) {
	malformed := func() ([]byte, error) {
		if id == 0 {
			return nil, damaged("an inline page is malformed")
		}
		return nil, damaged("page %d is malformed", id)
	}
	kind, count, size := native.Uint16(data[8:]), uint64(native.Uint16(data[10:])), uint64(len(data))
	end := pageHeaderBytes + count*elementBytes
	if native.Uint64(data) != id || end > size || kind != kindLeaf && (kind != kindBranch || count == 0) {
		return malformed()
	}
	for i := range count {
		at := pageHeaderBytes + i*elementBytes
		fields, valueSize := data[at:], uint64(0)
		if kind == kindLeaf {
			if native.Uint32(fields) != w.flags {
				return malformed()
			}
			fields, valueSize = fields[4:], uint64(native.Uint32(fields[12:]))
		}
		start, keySize := at+uint64(native.Uint32(fields)), uint64(native.Uint32(fields[4:]))
		if start != end || keySize == 0 || start+keySize+valueSize > size {
			return malformed()
		}
		end += keySize + valueSize
		key := data[start : start+keySize]
		if i == 0 {
			first = key
		}
		if kind == kindBranch {
			// A later write looks for the child under exactly its first key.
			if childFirst, err := t.page(native.Uint64(fields[8:]), w); err != nil {
				return nil, err
			} else if !bytes.Equal(childFirst, key) {
				return malformed()
			}
			continue
		}
		if err := w.visit(key, data[start+keySize:end]); err != nil {
			return nil, err
		}
		if bytes.Compare(w.last, key) >= 0 {
			return malformed()
		}
		w.last = key
	}
	if size-end > slack {
		return malformed()
	}
	return first, nil
}
