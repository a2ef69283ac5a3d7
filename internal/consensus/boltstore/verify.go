package boltstore

import (
	"errors"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// verify reads every page, entry and value, and compares them with the state file.
func (s *Store) verify(saved state) (err error) {
	found, err := checkPages(s.path)
	if err != nil {
		return err
	}
	if found.commit < saved.Commit {
		return s.damaged("it ends at commit %d, but commit %d was made", found.commit, saved.Commit)
	}
	if err := s.openBolt(true); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.closeBolt()) }()
	s.first = found.first
	for i := range found.entries {
		entry, sum, err := s.read(found.first + i)
		if err != nil {
			return err
		}
		s.noteEntry(sum)
		s.sizes = append(s.sizes, uint64(len(entry.Data)))
	}
	for _, key := range found.keys {
		var sealed []byte
		err := s.guard(func() (err error) {
			sealed, err = s.bolt.Get([]byte(key))
			return err
		})
		text, ok := storefile.Unseal(append([]byte(key), sealed...))
		if err != nil || !ok || len(text) < len(key) {
			return s.damaged("at the value %.40q, a checksum does not match", key)
		}
		s.noteValue(key, text[len(key):])
	}
	if found.commit == saved.Commit && s.state.Sum != saved.Sum {
		return s.damaged("it does not hold what commit %d left", saved.Commit)
	}
	return nil
}
