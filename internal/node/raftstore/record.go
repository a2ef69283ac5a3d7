package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"
)

// The file has two buckets, whose names carry the version of the format.
//
// Each value in them is a record: the big-endian CRC-32C of key and content,
// then the content. A bucket's sequence number is the sum of its records'
// checksums, which shows a record that is missing, or an intact older page in
// the place of a newer. Bolt keeps that number in the root page, which every
// commit writes anyway and which the checksummed meta page points at.
const (
	bucketLog    = "log.1"
	bucketStable = "stable.1"
	sumBytes     = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the file is damaged")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
}

func checksum(key, content []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, content)
}

// storedSum returns the checksum that a record claims, or 0 if there is no record.
func storedSum(record []byte) uint64 {
	if len(record) < sumBytes {
		return 0
	}
	return uint64(binary.BigEndian.Uint32(record))
}

// unseal returns a record's content.
func unseal(key, record []byte) ([]byte, error) {
	if len(record) < sumBytes || storedSum(record) != uint64(checksum(key, record[sumBytes:])) {
		return nil, damaged("a record's checksum does not match (key %x)", key[:min(len(key), 16)])
	}
	return record[sumBytes:], nil
}

// put stores the parts, joined, as the content of key.
func put(bucket *bbolt.Bucket, key []byte, parts ...[]byte) error {
	record := bytes.Join(append([][]byte{make([]byte, sumBytes)}, parts...), nil)
	binary.BigEndian.PutUint32(record, checksum(key, record[sumBytes:]))
	sum := bucket.Sequence() - storedSum(bucket.Get(key)) + storedSum(record)
	return errors.Join(bucket.Put(key, record), bucket.SetSequence(sum))
}

// remove deletes the keys from first to last. Bolt's cursor skips keys in a page
// that the transaction has already changed, so this must be its only change.
func remove(bucket *bbolt.Bucket, first, last []byte) error {
	sum, cursor := bucket.Sequence(), bucket.Cursor()
	for key, record := cursor.Seek(first); key != nil && bytes.Compare(key, last) <= 0; key, record = cursor.Next() {
		sum -= storedSum(record)
		if err := cursor.Delete(); err != nil {
			return err
		}
	}
	return bucket.SetSequence(sum)
}

// get returns a copy of the content of key, or the error absent.
func (s *Store) get(bucket string, key []byte, absent error) (content []byte, err error) {
	err = s.bolt.View(func(tx *bbolt.Tx) error {
		record := tx.Bucket([]byte(bucket)).Get(key)
		if record == nil {
			return absent
		}
		content, err = unseal(key, bytes.Clone(record))
		return err
	})
	return content, err
}
