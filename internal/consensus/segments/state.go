package segments

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cain42/cain/internal/util/durable"
)

// The state file is JSON, and then its big-endian CRC-32C. Later formats keep that.
const (
	stateFile = "state"
	format    = 1
	sumBytes  = 4
)

type state struct {
	Format   int               `json:"format"`
	Values   map[string][]byte `json:"values"`
	Segments []*segment        `json:"segments"` // oldest first
}

// save makes next the state, on disk and here. The caller holds writeMu.
func (s *Store) save(next state) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := durable.Replace(s.path(stateFile), binary.BigEndian.AppendUint32(text, checksum(text))); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = next
	return nil
}

// load reads the state and replays the segments.
func (s *Store) load() error {
	entries, err := s.dir.Readdirnames(0)
	if err != nil {
		return err
	}
	segments := slices.DeleteFunc(entries, func(name string) bool { return filepath.Ext(name) != segmentSuffix })
	path := s.path(stateFile)
	data, err := os.ReadFile(path)
	end := len(data) - sumBytes
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(segments) == 0:
		return s.save(state{Format: format, Values: map[string][]byte{}})
	case errors.Is(err, fs.ErrNotExist):
		return damaged(s.dir.Name(), "it has segments, but no state")
	case err != nil:
		return err
	case end < 0 || checksum(data[:end]) != binary.BigEndian.Uint32(data[end:]):
		return damaged(path, "its checksum does not match")
	}
	if err = json.Unmarshal(data[:end], &s.state); s.state.Format > format {
		return fmt.Errorf("%s has format %d, and this release reads %d; upgrade this node", path, s.state.Format, format)
	} else if err != nil {
		return damaged(path, "%v", err)
	}
	for i, g := range s.state.Segments {
		if err := s.replay(g, i == len(s.state.Segments)-1); err != nil {
			return err
		}
	}
	// A killed process may have left its last state unsynced, and Raft is about to rely on it.
	if err := s.dir.Sync(); err != nil {
		return err
	}
	for _, name := range segments { // a crash can leave one that is not listed yet, or no longer
		if !slices.ContainsFunc(s.state.Segments, func(g *segment) bool { return g.name() == name }) {
			err = errors.Join(err, os.Remove(s.path(name)))
		}
	}
	return err
}
