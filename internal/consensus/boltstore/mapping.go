package boltstore

import (
	"reflect"

	"go.etcd.io/bbolt"
)

// Bolt reads its file through a mapping, and each page that it has read counts toward
// the process's memory. So the pages are released, to the page cache, every releaseBytes.
const (
	releaseBytes = 16 << 20
	faultBytes   = 64 << 10 // Linux maps this much around each page that is read
)

// view runs a read transaction. raft-boltdb does not export its database, and
// offers neither the transaction id nor the mapping's address.
func (s *Store) view(read func(*bbolt.Tx) error) error {
	db := (*bbolt.DB)(reflect.ValueOf(s.bolt).Elem().FieldByName("conn").UnsafePointer())
	return s.guard(func() error { return db.View(read) })
}

func (s *Store) lastCommit() (commit uint64, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		commit = uint64(tx.ID())
		return nil
	})
	return commit, err
}

// touch records that bolt has read about so many bytes, in so many places.
func (s *Store) touch(places, bytes int) error {
	if s.touched.Add(int64(places)*faultBytes+int64(bytes)) < releaseBytes {
		return nil
	}
	s.touched.Store(0)
	// The transaction keeps the mapping where it is.
	return s.view(func(tx *bbolt.Tx) error {
		release(tx.DB().Info().Data, tx.Size())
		return nil
	})
}
