package logstore

import (
	"encoding/binary"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// Raft saves a vote as two keys, the term and then the candidate. A crash
// between them would pair the new term with the old candidate, who would then
// get a vote without a comparison of the logs (hashicorp/raft#661). So the term waits
// in memory, and both go to keyVote: eight big-endian bytes, then the candidate.
const (
	keyCurrentTerm   = "CurrentTerm"
	keyVoteTerm      = "LastVoteTerm"
	keyVoteCandidate = "LastVoteCand"
	keyVote          = "Vote"
)

// Raft knows a missing key by this text.
var errKeyNotFound = errors.New("not found")

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// Set implements raft.StableStore.
func (s *Store) Set(key, value []byte) error {
	if string(key) == keyVoteCandidate {
		key, value = []byte(keyVote), append(number(s.voteTerm), value...)
	}
	return s.write("save Raft's "+string(key), func() error { return s.backend.SetValue(string(key), value) })
}

// SetUint64 implements raft.StableStore.
func (s *Store) SetUint64(key []byte, value uint64) error {
	if string(key) == keyVoteTerm {
		s.voteTerm = value
		return nil
	}
	return s.Set(key, number(value))
}

// Get implements raft.StableStore.
func (s *Store) Get(key []byte) ([]byte, error) {
	if string(key) == keyVoteCandidate {
		_, candidate, err := s.vote()
		return candidate, err
	}
	if value, ok := s.backend.Value(string(key)); ok {
		return value, nil
	}
	return nil, errKeyNotFound
}

// GetUint64 implements raft.StableStore.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	if string(key) == keyVoteTerm {
		term, _, err := s.vote()
		return term, err
	}
	value, _, err := s.numbered(string(key))
	return value, err
}

func (s *Store) vote() (term uint64, candidate []byte, err error) { return s.numbered(keyVote) }

// numbered reads a value that starts with a number.
func (s *Store) numbered(key string) (n uint64, rest []byte, err error) {
	value, err := s.Get([]byte(key))
	if err != nil {
		return 0, nil, err
	}
	if len(value) < 8 {
		return 0, nil, s.check("read Raft's "+key, storefile.Damaged(s.dir.Name(), "the value is too short"))
	}
	return binary.BigEndian.Uint64(value), value[8:], nil
}

// Used reports whether the store was ever part of a cluster.
func (s *Store) Used() bool {
	term, err := s.GetUint64([]byte(keyCurrentTerm))
	return err == nil && term > 0
}

// Bootstrap writes a new cluster's first entry, unless the store is Used. It is
// raft.BootstrapCluster with the two writes swapped, so that it can be repeated
// after a crash between them.
func (s *Store) Bootstrap(members raft.Configuration) error {
	if s.Used() {
		return nil
	}
	first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}
	if err := s.StoreLog(first); err != nil {
		return err
	}
	return s.MarkUsed()
}

// MarkUsed gives a new store its first term.
func (s *Store) MarkUsed() error { return s.SetUint64([]byte(keyCurrentTerm), 1) }
