package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// A table is a file of fixed-width slots: a value, then a checksum that covers its position too,
// so that a misdirected write shows. Slots in a hole are never written, which leaves the file sparse.
type table struct {
	*os.File
	width int // of a value
}

func (t table) offset(position int64) int64 { return headerBytes + position*int64(t.width+4) }

// slotChecksum is never zero, so a zeroed slot is never valid.
func slotChecksum(position int64, value []byte) uint32 {
	return max(checksum(value)^uint32(position), 1)
}

func (t table) read(position int64) ([]byte, error) {
	slot := make([]byte, t.width+4)
	if _, err := t.ReadAt(slot, t.offset(position)); errors.Is(err, io.EOF) {
		return nil, &CorruptError{t.Name(), t.offset(position), "the file ends early"}
	} else if err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	value := slot[:t.width]
	if binary.BigEndian.Uint32(slot[t.width:]) != slotChecksum(position, value) {
		return nil, &CorruptError{t.Name(), t.offset(position), "a slot fails its checksum"}
	}
	return value, nil
}

// write sets count slots from first on, in one system call.
func (t table) write(first int64, count int, put func(i int, value []byte)) error {
	slots := make([]byte, count*(t.width+4))
	for i := range count {
		slot := slots[i*(t.width+4):]
		put(i, slot[:t.width])
		binary.BigEndian.PutUint32(slot[t.width:], slotChecksum(first+int64(i), slot[:t.width]))
	}
	_, err := t.WriteAt(slots, t.offset(first))
	return err
}

func (j *Journal) writeOffsets(first, base int64, offsets []int64) error {
	return j.index.write(first, len(offsets), func(i int, value []byte) {
		binary.BigEndian.PutUint64(value, uint64(base+offsets[i]))
	})
}

func (j *Journal) writeHashes(first int64, hashes []Hash) error {
	return j.hashes.write(first, len(hashes), func(i int, value []byte) { copy(value, hashes[i][:]) })
}
