package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// This is version 2 of bolt's file format, whose numbers are in the machine's byte order.
// Bolt's own check of it runs on a goroutine where a fault cannot be recovered,
// and recurses for ever if a page leads back to itself.
const (
	boltMagic, boltVersion = 0xED0CDAED, 2
	branchPage, leafPage   = 1, 2
	bucketElement          = 1

	headerBytes, elementBytes, bucketBytes = 16, 16, 16

	maxKeyBytes = 1 << 10 // far above ours
	maxDepth    = 32
)

var native = binary.NativeEndian

type pageHeader struct {
	ID           uint64
	Flags, Count uint16
	Overflow     uint32 // how many more pages it takes
}

type meta struct {
	Magic, Version, PageBytes, Flags        uint32
	Root, Sequence, Freelist, Pages, Commit uint64
	Checksum                                uint64
}

// An element is a key of a leaf, with its flags and value; or of a branch, with its child.
type element struct {
	key   []byte
	flags uint32
	value *io.SectionReader
	child uint64
}

// contents is what the pages of a file lead to.
type contents struct {
	commit         uint64
	first, entries uint64
	keys           []string // of the values
}

type pageChecker struct {
	contents
	file      *os.File
	pageBytes int64
	used      []bool
}

// checkPages reads the structure of bolt's file, without mapping it, and refuses
// one that bolt could not have written for this store.
func checkPages(path string) (contents, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return contents{}, storefile.Damaged(path, "it is gone")
	} else if err != nil {
		return contents{}, err
	}
	defer file.Close()
	c := &pageChecker{file: file}
	err = c.check()
	if _, unreadable := errors.AsType[*fs.PathError](err); err == nil || unreadable {
		return c.contents, err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return contents{}, storefile.Damaged(path, "it, or one of its pages, is cut short")
	}
	return contents{}, storefile.Damaged(path, "%v", err)
}

func (c *pageChecker) check() error {
	newest, err := c.newestMeta()
	if err != nil {
		return err
	}
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	if newest.Pages > uint64(info.Size()/c.pageBytes) {
		return errors.New("it is cut short")
	}
	c.commit, c.used = newest.Commit, make([]bool, newest.Pages)
	var names []string
	err = c.walk(newest.Root, nil, 0, func(e element) error {
		if names = append(names, string(e.key)); string(e.key) == "logs" {
			return c.bucket(e, c.entry)
		}
		return c.bucket(e, c.value)
	})
	if err == nil && !slices.Equal(names, []string{"conf", "logs"}) {
		return errors.New("it does not have Raft's two buckets")
	}
	return err
}

// newestMeta wants both meta pages intact, where bolt would silently use the other and
// lose a commit. A meta lies within one sector, so a power cut leaves the old one or the new.
func (c *pageChecker) newestMeta() (meta, error) {
	var metas [2]meta
	for i := range metas {
		m := &metas[i]
		data := make([]byte, binary.Size(m))
		if _, err := c.file.ReadAt(data, int64(i)*c.pageBytes+headerBytes); err != nil {
			return meta{}, err
		}
		sum := fnv.New64a()
		sum.Write(data[:len(data)-8])
		if _, err := binary.Decode(data, native, m); err != nil || m.Checksum != sum.Sum64() || m.Magic != boltMagic || m.Version != boltVersion || m.PageBytes == 0 {
			return meta{}, fmt.Errorf("at meta page %d, a checksum does not match", i)
		}
		c.pageBytes = int64(m.PageBytes)
	}
	older, newer := metas[0], metas[1]
	if older.Commit > newer.Commit {
		older, newer = newer, older
	}
	if older.Commit+1 != newer.Commit {
		return meta{}, fmt.Errorf("its meta pages are of commits %d and %d", older.Commit, newer.Commit)
	}
	return newer, nil
}

func (c *pageChecker) entry(e element) error {
	if e.flags != 0 || len(e.key) != 8 {
		return errors.New("the log has something that is no entry")
	}
	index := binary.BigEndian.Uint64(e.key)
	if c.entries == 0 {
		c.first = index
	}
	if index != c.first+c.entries {
		return fmt.Errorf("entry %d follows entry %d", index, c.first+c.entries-1)
	}
	c.entries++
	return nil
}

func (c *pageChecker) value(e element) error {
	if e.flags != 0 || len(c.keys) > 0 && string(e.key) <= c.keys[len(c.keys)-1] {
		return fmt.Errorf("the value %.40q is out of place", e.key)
	}
	c.keys = append(c.keys, string(e.key))
	return nil
}

// bucket visits the elements of a bucket. A small one has its only leaf within its value.
func (c *pageChecker) bucket(e element, visit func(element) error) error {
	var root uint64
	if err := binary.Read(e.value, native, &root); err != nil {
		return err
	}
	switch rest := e.value.Size() - bucketBytes; {
	case e.flags != bucketElement || rest < 0 || (root == 0) == (rest == 0):
		return fmt.Errorf("%.40q is no bucket", e.key)
	case root != 0:
		return c.walk(root, nil, 0, visit)
	default:
		header, elements, err := readPage(io.NewSectionReader(e.value, bucketBytes, rest))
		if err == nil && header != (pageHeader{Flags: leafPage, Count: header.Count}) {
			err = fmt.Errorf("the bucket %.40q has no leaf", e.key)
		}
		for i := 0; err == nil && i < len(elements); i++ {
			err = visit(elements[i])
		}
		return err
	}
}

// walk visits the leaves' elements below a page, which must begin with firstKey unless it is a root.
func (c *pageChecker) walk(id uint64, firstKey []byte, depth int, visit func(element) error) error {
	if id < 2 || id >= uint64(len(c.used)) || depth > maxDepth {
		return fmt.Errorf("a page leads to page %d, which cannot be in use", id)
	}
	var header pageHeader
	offset := int64(id) * c.pageBytes
	if err := binary.Read(io.NewSectionReader(c.file, offset, headerBytes), native, &header); err != nil {
		return err
	}
	end := id + uint64(header.Overflow) + 1
	if header.ID != id || end > uint64(len(c.used)) || slices.Contains(c.used[id:end], true) {
		return fmt.Errorf("page %d has a wrong number or length, or is used twice", id)
	}
	for i := id; i < end; i++ {
		c.used[i] = true
	}
	_, elements, err := readPage(io.NewSectionReader(c.file, offset, int64(end-id)*c.pageBytes))
	if err != nil {
		return fmt.Errorf("at page %d, %w", id, err)
	}
	if firstKey != nil && (len(elements) == 0 || !bytes.Equal(elements[0].key, firstKey)) {
		return fmt.Errorf("page %d does not begin with the key that leads to it", id)
	}
	for _, e := range elements {
		if header.Flags == branchPage {
			err = c.walk(e.child, e.key, depth+1, visit)
		} else {
			err = visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errLayout = errors.New("a page's elements are out of place")

// readPage reads a branch or a leaf. Bolt packs the keys and values in order, right after the
// table of elements and before nothing but zeros, so a wrong count or length shows.
func readPage(page *io.SectionReader) (header pageHeader, elements []element, err error) {
	if err := binary.Read(page, native, &header); err != nil {
		return header, nil, err
	}
	if header.Flags != leafPage && (header.Flags != branchPage || header.Count == 0) {
		return header, nil, errors.New("a page is neither a branch nor a leaf")
	}
	table := make([]byte, int(header.Count)*elementBytes)
	if _, err := io.ReadFull(page, table); err != nil {
		return header, nil, err
	}
	next := int64(headerBytes + len(table))
	for at := 0; at < len(table); at += elementBytes {
		var e element
		var valueBytes int64
		row := table[at:]
		if header.Flags == leafPage {
			e.flags, valueBytes, row = native.Uint32(row), int64(native.Uint32(row[12:])), row[4:]
		} else {
			e.child = native.Uint64(row[8:])
		}
		position, keyBytes := int64(native.Uint32(row)), int64(native.Uint32(row[4:]))
		if int64(headerBytes+at)+position != next || keyBytes == 0 || keyBytes > maxKeyBytes || next+keyBytes+valueBytes > page.Size() {
			return header, nil, errLayout
		}
		e.key, e.value = make([]byte, keyBytes), io.NewSectionReader(page, next+keyBytes, valueBytes)
		if _, err := page.ReadAt(e.key, next); err != nil {
			return header, nil, err
		}
		elements, next = append(elements, e), next+keyBytes+valueBytes
	}
	after, err := io.ReadAll(io.NewSectionReader(page, next, elementBytes))
	if err == nil && len(bytes.TrimLeft(after, "\x00")) > 0 {
		err = errLayout
	}
	return header, elements, err
}
