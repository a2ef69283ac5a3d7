package segments

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cain42/cain/internal/consensus/storefile"
	"github.com/cain42/cain/internal/util/durable"
)

// Format is that of the state file.
const Format = 1

type state struct {
	Format   int               `json:"format"`
	Values   map[string][]byte `json:"values"`
	Segments []*segment        `json:"segments"` // oldest first
}

// save makes next the state, on disk and here.
func (s *Store) save(next state) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := durable.Replace(s.path(storefile.State), storefile.Seal(text)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = next
	return nil
}

// load reads the state and replays the segments.
func (s *Store) load() error {
	switch err := storefile.ReadState(s.dir, &s.state); {
	case errors.Is(err, fs.ErrNotExist):
		return s.save(state{Format: Format, Values: map[string][]byte{}})
	case err != nil:
		return err
	}
	for i, g := range s.state.Segments {
		if err := s.replay(g, i == len(s.state.Segments)-1); err != nil {
			return err
		}
	}
	// A killed process may have left its last state unsynced, and Raft is about to rely on it.
	if err := durable.SyncDir(s.dir); err != nil {
		return err
	}
	files, err := os.ReadDir(s.dir)
	for _, file := range files { // a crash can leave a segment that is not listed yet, or no longer
		name := file.Name()
		if filepath.Ext(name) == Suffix && !slices.ContainsFunc(s.state.Segments, func(g *segment) bool { return g.name() == name }) {
			err = errors.Join(err, os.Remove(s.path(name)))
		}
	}
	return err
}
