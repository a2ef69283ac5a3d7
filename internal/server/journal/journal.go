// Package journal keeps an RFC 6962 Merkle log of opaque records on disk.
//
// The log is derived from the Raft log, so Append does not wait for the disk: what a crash loses
// is appended again on replay. Only what Sync has covered is guaranteed to be durable.
//
// A journal is a directory of four files, each opening with its name and a format number:
//
//	records  checksummed, compressed frames of records, in order of arrival
//	index    for each record, the offset of its frame
//	hashes   every complete subtree's hash, at its tlog.StoredHashIndex
//	state    size, root, holes and the length of records, as of the last Sync
//
// Open trusts the files as far as state says, and rebuilds the rest from the frames that survived.
// Its cost depends on the unsynced tail, not on the size of the journal.
//
// A journal restored from a snapshot has a hole: a range of records that it knows only by the
// snapshot's frontier. A peer's Chunk, passed to Fill, closes the hole from its low end.
//
// Prune replaces archived records with stubs, which keep their place in the tree, so every proof
// can still be made.
//
// All methods are safe for concurrent use.
package journal

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/mod/sumdb/tlog"
)

const (
	// MaxRecordBytes is the size of the largest record.
	MaxRecordBytes = 4 << 20

	// maxSize keeps file offsets far from overflow.
	maxSize = 1 << 48
)

// Hash is a SHA-256 hash in the tree.
type Hash = tlog.Hash

// Range is the records from From up to, but not including, To.
type Range struct{ From, To int64 }

// Journal is an open journal.
type Journal struct {
	dir     *os.File // locked against other processes
	records *os.File
	index   table
	hashes  table

	archived func(index int64) bool // see AllowStubs
	onStep   func(step string)      // lets a test see the files at each step of Prune

	useDictionary atomic.Bool

	// Locks are taken in the order in which they are declared.
	pruneMu sync.Mutex

	syncMu sync.Mutex // lets a Sync wait for the disk while appends go on

	writeMu sync.Mutex
	end     int64 // length of the records file
	failed  error // once set, nothing more is written

	mu     sync.RWMutex // changing these takes writeMu too, so either lock allows reading
	tip    tree
	holes  []Range // ascending; replaced, never changed in place
	recent recentHashes
	pruned int64
	// readers counts the scans of records and index. Prune replaces all three, under every lock.
	readers *sync.WaitGroup
}

// Size returns the number of records, those in holes included.
func (j *Journal) Size() int64 {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.tip.size
}

// Root returns the root hash of all records. With a concurrent writer, use RootAt to pair
// it with a size.
func (j *Journal) Root() Hash {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.tip.root()
}

// Missing returns the holes in ascending order.
func (j *Journal) Missing() []Range {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return slices.Clone(j.holes)
}

// Append puts records at start and returns the root of the first start+len(records) records.
// Those that the journal already has are compared instead: if one differs, the error is a
// *MismatchError and nothing is written. After a failed write, every later write fails too.
func (j *Journal) Append(start int64, records [][]byte) (Hash, error) {
	for i, record := range records {
		if len(record) > MaxRecordBytes {
			return Hash{}, fmt.Errorf("journal: record %d has %d bytes; the limit is %d", start+int64(i), len(record), MaxRecordBytes)
		}
	}
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if j.failed != nil {
		return Hash{}, j.failed
	}
	size := j.tip.size
	if start < 0 || start > size {
		return Hash{}, fmt.Errorf("%w: append at %d, size %d", ErrRange, start, size)
	}
	held := min(size-start, int64(len(records)))
	if err := j.compare(start, records[:held]); err != nil {
		return Hash{}, err
	}
	if held == int64(len(records)) {
		return j.RootAt(start + held)
	}
	if err := j.store(j.newBatch(j.tip, records[held:])); err != nil {
		return Hash{}, err
	}
	return j.tip.root(), nil
}

func (j *Journal) compare(start int64, records [][]byte) error {
	return j.ScanAll(start, start+int64(len(records)), func(index int64, record []byte) error {
		if LeafHash(record) != LeafHash(records[index-start]) {
			return &MismatchError{Range{index, index + 1}}
		}
		return nil
	})
}

// A batch is a run of records in the form in which the three data files hold it.
type batch struct {
	start   int64
	frames  []byte
	offsets []int64 // of each record's frame, within frames
	hashes  []Hash  // the stored hashes from tlog.StoredHashCount(start) on
	after   tree
}

func (j *Journal) newBatch(before tree, records [][]byte) batch {
	b := batch{start: before.size}
	b.frames, b.offsets = encodeFrames(before.size, records, j.useDictionary.Load())
	b.after, b.hashes = before.extend(records)
	return b
}

// store writes a batch that begins at the tip or at the start of a hole. The caller holds writeMu.
func (j *Journal) store(b batch) error {
	if _, err := j.records.WriteAt(b.frames, j.end); err != nil {
		return j.fail(err)
	}
	return j.link(b, int64(len(b.frames)))
}

// link makes readable a batch whose frames are the length bytes at j.end.
func (j *Journal) link(b batch, length int64) error {
	if err := j.writeOffsets(b.start, j.end, b.offsets); err != nil {
		return j.fail(err)
	}
	if err := j.writeHashes(tlog.StoredHashCount(b.start), b.hashes); err != nil {
		return j.fail(err)
	}
	j.end += length

	j.mu.Lock()
	defer j.mu.Unlock()
	if b.start == j.tip.size {
		j.tip = b.after
		j.recent.addRun(b.start, b.hashes)
	} else {
		j.holes = shrink(j.holes, Range{b.start, b.after.size})
	}
	return nil
}

// fail stops all writing: after a failed write or sync, nobody knows what the files hold.
// The caller holds writeMu.
func (j *Journal) fail(err error) error {
	j.failed = fmt.Errorf("journal: write failed: %w", err)
	return j.failed
}
