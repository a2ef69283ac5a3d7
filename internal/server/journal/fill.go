package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

const (
	// MaxChunkBytes bounds what Chunk returns and Fill takes.
	MaxChunkBytes = 8 << 20

	// A chunk ends once its records reach either limit.
	chunkBytes   = 1 << 20
	chunkRecords = 8192

	chunkKind = "chunk"
)

// A chunk is the first records of a hole. Its encoding is the header, the hole's bounds, the
// frontier, one byte for the length of the proof, the proof, and frames.
type chunk struct {
	hole     Range
	frontier []Hash // the sender's at hole.From, which distinguishes a forged chunk from a diverged receiver
	proof    []Hash // from the tree that ends with these records to the tree of size hole.To
	records  [][]byte
}

var errChunkFull = errors.New("chunk is full")

// Chunk answers a peer that lacks hole, one of its Missing ranges, with the first records of it
// and a consistency proof, for the peer's Fill. It gives ErrRange or a *MissingError if this journal
// cannot help yet.
func (j *Journal) Chunk(hole Range) ([]byte, error) {
	if hole.From >= hole.To {
		return nil, fmt.Errorf("%w: records [%d, %d) are an empty range", ErrRange, hole.From, hole.To)
	}
	if err := j.checkSizes(hole.From, hole.To); err != nil {
		return nil, err
	}
	c, total := chunk{hole: hole}, 0
	err := j.ScanAll(hole.From, min(hole.To, hole.From+chunkRecords), func(_ int64, record []byte) error {
		c.records = append(c.records, record)
		if total += len(record); total >= chunkBytes {
			return errChunkFull
		}
		return nil
	})
	if err != nil && !errors.Is(err, errChunkFull) {
		return nil, err
	}
	if c.frontier, err = j.Frontier(hole.From); err != nil {
		return nil, err
	}
	if c.proof, err = j.ProveTree(hole.From+int64(len(c.records)), hole.To); err != nil {
		return nil, err
	}
	return c.encode(), nil
}

// Fill checks a peer's Chunk against the root that Restore was given, and only then stores it.
// Call it until Missing is empty, asking each time for a hole as Missing then reports it.
// Like Append, it leaves durability to Sync; after a crash it resumes from what survived.
//
// A chunk that is forged, malformed or out of date is ErrBadChunk. A valid one that shows the records
// before the hole to be wrong gives a *MismatchError.
func (j *Journal) Fill(data []byte) error {
	c, err := decodeChunk(data)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadChunk, err)
	}
	stale := fmt.Errorf("%w: records [%d, %d) are not a hole", ErrBadChunk, c.hole.From, c.hole.To)
	if !slices.Contains(j.Missing(), c.hole) {
		return stale
	}
	for i, record := range c.records {
		if index := c.hole.From + int64(i); IsStub(record) && (j.archived == nil || !j.archived(index)) {
			return fmt.Errorf("%w: it lacks record %d, which is not known to be archived", ErrBadChunk, index)
		}
	}
	trusted, err := j.RootAt(c.hole.To)
	if err != nil {
		return err
	}
	before := tree{c.hole.From, c.frontier}
	b := j.newBatch(before, c.records)
	if err := tlog.CheckTree(c.proof, c.hole.To, trusted, b.after.size, b.after.root()); err != nil {
		return fmt.Errorf("%w: records [%d, %d) do not lead to the trusted root", ErrBadChunk, b.start, b.after.size)
	}
	if err := j.compareFrontier(before); err != nil {
		return err
	}

	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if j.failed != nil {
		return j.failed
	}
	if !slices.Contains(j.holes, c.hole) {
		return stale
	}
	return j.store(b)
}

func (c chunk) encode() []byte {
	out := binary.BigEndian.AppendUint64(header(chunkKind, format), uint64(c.hole.From))
	out = binary.BigEndian.AppendUint64(out, uint64(c.hole.To))
	for _, hash := range c.frontier {
		out = append(out, hash[:]...)
	}
	out = append(out, byte(len(c.proof)))
	for _, hash := range c.proof {
		out = append(out, hash[:]...)
	}
	frames, _ := encodeFrames(c.hole.From, c.records, false)
	return append(out, frames...)
}

func decodeChunk(data []byte) (c chunk, err error) {
	if len(data) > MaxChunkBytes {
		return c, fmt.Errorf("it has %d bytes; the limit is %d", len(data), MaxChunkBytes)
	}
	if err := checkHeader("the chunk", chunkKind, data); errors.Is(err, ErrNewerFormat) {
		return c, err
	} else if err != nil {
		return c, errors.New("it lacks a chunk's header")
	}
	r := bytes.NewReader(data[headerBytes:])
	if err := binary.Read(r, binary.BigEndian, &c.hole); err != nil {
		return c, err
	}
	if c.frontier, err = readHashes(r, bits.OnesCount64(uint64(c.hole.From))); err != nil {
		return c, err
	}
	length, err := r.ReadByte()
	if err != nil {
		return c, err
	}
	if c.proof, err = readHashes(r, int(length)); err != nil {
		return c, err
	}
	c.records, err = readChunkRecords(r, c.hole.From)
	return c, err
}

func readHashes(r *bytes.Reader, count int) ([]Hash, error) {
	hashes := make([]Hash, count)
	return hashes, binary.Read(r, binary.BigEndian, hashes)
}

// readChunkRecords reads at least one record, and stops a small chunk from unpacking without bound.
func readChunkRecords(r *bytes.Reader, start int64) ([][]byte, error) {
	var records [][]byte
	for total := 0; len(records) == 0 || r.Len() > 0; {
		if total >= chunkBytes || len(records) >= chunkRecords {
			return nil, errors.New("it has too many records")
		}
		f, err := readFrame(r)
		if err != nil {
			return nil, err
		}
		if f.start != start+int64(len(records)) {
			return nil, errors.New("its frames are out of order")
		}
		for _, record := range f.records {
			total += len(record)
		}
		records = append(records, f.records...)
	}
	return records, nil
}
