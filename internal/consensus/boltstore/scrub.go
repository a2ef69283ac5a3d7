package boltstore

import (
	"bytes"
	"errors"
	"io"
	"os"

	"go.etcd.io/bbolt"
)

// scrubPages is how many pages one step looks at.
const scrubPages = 2048

// Scrub writes zeros over the free pages among some from the page first on. Bolt copies a page to change it,
// and writes each from a zeroed buffer, so only free pages, and those past its last, hold deleted entries.
func (s *Store) Scrub(first int64) (next int64, done bool, err error) {
	file, err := os.OpenFile(s.path, os.O_RDWR, 0)
	if err != nil {
		return 0, false, err
	}
	wrote := false
	err = s.view(func(tx *bbolt.Tx) error {
		size := tx.DB().Info().PageSize
		page, zeros := make([]byte, size), make([]byte, size)
		for next = first; next < first+scrubPages; next++ {
			if info, err := tx.Page(int(next)); err != nil {
				return err
			} else if info != nil && info.Type != "free" {
				continue
			}
			n, err := file.ReadAt(page, next*int64(size))
			if done = errors.Is(err, io.EOF); err != nil && !done {
				return err
			}
			if !bytes.Equal(page[:n], zeros[:n]) {
				if _, err := file.WriteAt(zeros[:n], next*int64(size)); err != nil {
					return err
				}
				wrote = true
			}
			if done {
				break
			}
		}
		return nil
	})
	if err == nil && (wrote || done) { // at the end too, for what a killed process wrote
		err = file.Sync()
	}
	return next, done, errors.Join(err, file.Close(), s.touch(scrubPages, 0))
}
