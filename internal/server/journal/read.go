package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
)

// Read returns one record, or ErrArchived.
func (j *Journal) Read(index int64) (record []byte, err error) {
	err = j.ScanAll(index, index+1, func(_ int64, found []byte) error {
		if IsStub(found) {
			return ErrArchived
		}
		record = found
		return nil
	})
	return record, err
}

// Scan calls fn for each record from from up to, but not including, to, and returns fn's first error.
// No lock is held meanwhile, and fn may keep the record. If the range touches a hole, the error is a
// *MissingError and fn is never called. It skips archived records.
func (j *Journal) Scan(from, to int64, fn func(index int64, record []byte) error) error {
	return j.ScanAll(from, to, func(index int64, record []byte) error {
		if IsStub(record) {
			return nil
		}
		return fn(index, record)
	})
}

// ScanAll is Scan, but passes the stub of each archived record.
func (j *Journal) ScanAll(from, to int64, fn func(index int64, record []byte) error) error {
	v, err := j.viewOf(from, to)
	if err != nil {
		return err
	}
	defer v.readers.Done()
	for from < to {
		if from, err = v.scanRun(from, to, fn); err != nil {
			return err
		}
	}
	return nil
}

// A view is the files that a scan began with, which stay open until it ends even if Prune replaces them.
type view struct {
	records *os.File
	index   table
	readers *sync.WaitGroup
}

func (j *Journal) viewOf(from, to int64) (view, error) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if from < 0 || from > to || to > j.tip.size {
		return view{}, fmt.Errorf("%w: records [%d, %d), size %d", ErrRange, from, to, j.tip.size)
	}
	for _, hole := range j.holes {
		if max(from, hole.From) < min(to, hole.To) {
			return view{}, &MissingError{hole}
		}
	}
	j.readers.Add(1)
	return view{j.records, j.index, j.readers}, nil
}

// scanRun looks up record next and streams frames for as long as they are consecutive, which they are
// except where fills and appends were interleaved. It returns the first record that it did not reach.
func (v view) scanRun(next, to int64, fn func(int64, []byte) error) (int64, error) {
	slot, err := v.index.read(next)
	if err != nil {
		return 0, err
	}
	offset := int64(binary.BigEndian.Uint64(slot))
	r := framesAt(v.records, offset, int(min(to-next, 32))*2048)
	f, err := readFrame(r)
	switch {
	case errors.Is(err, errBadFrame):
		return 0, &CorruptError{v.records.Name(), offset, fmt.Sprintf("record %d: %v", next, err)}
	case err != nil:
		return 0, fmt.Errorf("journal: %w", err)
	case next < f.start || next >= f.end():
		return 0, &CorruptError{v.records.Name(), offset, fmt.Sprintf("record %d is not in its frame", next)}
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
