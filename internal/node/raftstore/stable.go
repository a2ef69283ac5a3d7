package raftstore

import (
	"encoding/binary"
	"errors"

	"github.com/hashicorp/raft"
)

// Raft saves a vote as two keys, the term and then the candidate. A crash
// between them would pair the new term with the old candidate, who would then
// get a vote without a look at its log (hashicorp/raft#661). So the term waits
// in memory, and both go to keyVote: eight big-endian bytes, then the candidate.
const (
	keyCurrentTerm   = "CurrentTerm"
	keyVoteTerm      = "LastVoteTerm"
	keyVoteCandidate = "LastVoteCand"
	keyVote          = "Vote"
)

// Set implements raft.StableStore.
func (s *Store) Set(key, value []byte) error {
	if string(key) == keyVoteCandidate {
		key, value = []byte(keyVote), append(binary.BigEndian.AppendUint64(nil, s.voteTerm), value...)
	}
	return s.write("save Raft's "+string(key), func() error { return s.bolt.Set(key, value) })
}

// SetUint64 implements raft.StableStore.
func (s *Store) SetUint64(key []byte, value uint64) error {
	if string(key) == keyVoteTerm {
		s.voteTerm = value
		return nil
	}
	return s.write("save Raft's "+string(key), func() error { return s.bolt.SetUint64(key, value) })
}

// Get implements raft.StableStore.
func (s *Store) Get(key []byte) ([]byte, error) {
	if string(key) == keyVoteCandidate {
		_, candidate, err := s.vote()
		return candidate, err
	}
	value, err := s.bolt.Get(key)
	return value, s.check("read Raft's "+string(key), err)
}

// GetUint64 implements raft.StableStore.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	if string(key) == keyVoteTerm {
		term, _, err := s.vote()
		return term, err
	}
	value, err := s.bolt.GetUint64(key)
	return value, s.check("read Raft's "+string(key), err)
}

func (s *Store) vote() (term uint64, candidate []byte, err error) {
	record, err := s.Get([]byte(keyVote))
	if err != nil {
		return 0, nil, err
	}
	if len(record) < 8 {
		return 0, nil, s.check("read Raft's vote", errors.New("it is damaged"))
	}
	return binary.BigEndian.Uint64(record), record[8:], nil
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
	return s.SetUint64([]byte(keyCurrentTerm), 1)
}
