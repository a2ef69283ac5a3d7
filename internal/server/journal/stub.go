package journal

import (
	"bytes"
	"errors"

	"golang.org/x/mod/sumdb/tlog"
)

// A stub takes the place of an archived record: stubPrefix, which no record starts with, and the
// record's leaf hash. It travels in frames, chunks and backups as a record does, and gives the same tree.
const stubPrefix = "\x00CAIN/archived\x00"

// IsStub reports whether what ScanAll passed stands for an archived record.
func IsStub(record []byte) bool {
	return len(record) == len(stubPrefix)+tlog.HashSize && bytes.HasPrefix(record, []byte(stubPrefix))
}

// LeafHash returns the hash that a record, or its stub, has in the tree.
func LeafHash(record []byte) Hash {
	if IsStub(record) {
		return Hash(record[len(stubPrefix):])
	}
	return tlog.RecordHash(record)
}

func stubOf(record []byte) []byte {
	hash := LeafHash(record)
	return append([]byte(stubPrefix), hash[:]...)
}

// AllowStubs tells Fill which records a peer may send as stubs. Call it before the first Fill.
func (j *Journal) AllowStubs(archived func(index int64) bool) { j.archived = archived }

var errFound = errors.New("found")

// Next returns the first record in the range that is not archived, or else to and nil.
func (j *Journal) Next(from, to int64) (index int64, record []byte, err error) {
	index = to
	err = j.Scan(from, to, func(at int64, found []byte) error {
		index, record = at, found
		return errFound
	})
	if errors.Is(err, errFound) {
		err = nil
	}
	return index, record, err
}
