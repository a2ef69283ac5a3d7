package segments

import (
	"errors"
	"os"

	"github.com/cain42/cain/internal/util/durable"
)

// scrubFrameBytes is about how much of the log a frame holds when it is copied.
const scrubFrameBytes = 1 << 20

// Scrub copies the live entries to a new segment, which replaces all others in one step.
func (s *Store) Scrub(int64) (next int64, done bool, err error) {
	old := s.state.Segments
	if len(old) == 0 {
		return 0, true, nil
	}
	g := &segment{Number: old[len(old)-1].Number + 1}
	if g.file, err = os.OpenFile(s.path(g.name()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return 0, true, err
	}
	moved, err := s.copyEntries(g)
	if g.Length = max(g.End, s.segmentBytes); err == nil {
		err = errors.Join(g.file.Truncate(g.Length), g.file.Sync(), durable.SyncDir(s.dir))
	}
	only := s.state
	if only.Segments = []*segment{g}; err == nil {
		err = s.save(only)
	}
	if err != nil {
		return 0, true, errors.Join(err, g.file.Close())
	}
	s.mu.Lock()
	s.locations = moved
	s.mu.Unlock()
	for _, g := range old {
		err = errors.Join(err, g.file.Close(), os.Remove(g.file.Name()))
	}
	return 0, true, errors.Join(err, durable.SyncDir(s.dir))
}

func (s *Store) copyEntries(to *segment) (moved locations, err error) {
	frame := beginFrame(nil, kindAppend)
	for i, p := range s.locations {
		text, err := p.read()
		if err != nil {
			return nil, err
		}
		if frame = append(frame, text...); len(frame) < scrubFrameBytes && i < len(s.locations)-1 {
			continue
		}
		if err := moved.apply(to, to.End, kindAppend, frame[frameHeaderBytes:]); err != nil {
			return nil, err
		}
		frame = sealFrame(frame, to.Number, to.End)
		if _, err := to.file.WriteAt(frame, to.End); err != nil {
			return nil, err
		}
		to.End += int64(len(frame))
		frame = beginFrame(frame, kindAppend)
	}
	return moved, nil
}
