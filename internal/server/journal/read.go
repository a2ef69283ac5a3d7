package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Read returns one record.
func (j *Journal) Read(index int64) (record []byte, err error) {
	err = j.Scan(index, index+1, func(_ int64, found []byte) error {
		record = found
		return nil
	})
	return record, err
}

// Scan calls fn for each record from from up to, but not including, to, and returns fn's first error.
// No lock is held meanwhile, and fn may keep the record. If the range touches a hole, the error is a
// *MissingError and fn is never called.
func (j *Journal) Scan(from, to int64, fn func(index int64, record []byte) error) error {
	if err := j.checkPresent(from, to); err != nil {
		return err
	}
	for from < to {
		var err error
		if from, err = j.scanRun(from, to, fn); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) checkPresent(from, to int64) error {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if from < 0 || from > to || to > j.tip.size {
		return fmt.Errorf("%w: records [%d, %d), size %d", ErrRange, from, to, j.tip.size)
	}
	for _, hole := range j.holes {
		if max(from, hole.From) < min(to, hole.To) {
			return &MissingError{hole}
		}
	}
	return nil
}

// scanRun looks up record next and streams frames for as long as they are consecutive, which they are
// except where fills and appends were interleaved. It returns the first record that it did not reach.
func (j *Journal) scanRun(next, to int64, fn func(int64, []byte) error) (int64, error) {
	slot, err := j.index.read(next)
	if err != nil {
		return 0, err
	}
	offset := int64(binary.BigEndian.Uint64(slot))
	r := j.framesAt(offset, int(min(to-next, 32))*2048)
	f, err := readFrame(r)
	switch {
	case errors.Is(err, errBadFrame):
		return 0, &CorruptError{j.records.Name(), offset, fmt.Sprintf("record %d: %v", next, err)}
	case err != nil:
		return 0, fmt.Errorf("journal: %w", err)
	case next < f.start || next >= f.end():
		return 0, &CorruptError{j.records.Name(), offset, fmt.Sprintf("record %d is not in its frame", next)}
	}
	// A later bad frame may be outside the range. If it is inside, the next run starts there
	// and reports it.
	for follows := true; follows; follows = err == nil && f.start == next {
		for ; next < min(to, f.end()); next++ {
			if err := fn(next, f.records[next-f.start]); err != nil {
				return 0, err
			}
		}
		if next == to {
			break
		}
		f, err = readFrame(r)
	}
	return next, nil
}
