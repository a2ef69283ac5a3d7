package segments

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/cain42/cain/internal/consensus/storefile"
	"github.com/cain42/cain/internal/util/durable"
)

// Suffix ends the name of each segment.
const Suffix = ".log"

// A segment gets its whole length when it is created, so one that is shorter was
// cut, and what was never written reads as zeros.
type segment struct {
	Number uint64 `json:"number"`
	Length int64  `json:"length"`
	// End is where its frames end. The last segment may have more than the state file says.
	End int64 `json:"end"`

	file *os.File
}

func (g *segment) name() string { return fmt.Sprintf("%010d%s", g.Number, Suffix) }

// commit writes a frame that was begun, and then applies it.
func (s *Store) commit(frame []byte) error {
	length := len(frame) - frameHeaderBytes
	g, err := s.roomFor(int64(padded(length)))
	if err != nil {
		return err
	}
	frame = sealFrame(frame, g.Number, g.End)
	if s.buffer = frame; cap(frame) > 1<<20 {
		s.buffer = nil
	}
	if _, err := g.file.WriteAt(frame, g.End); err != nil {
		return err
	}
	if err := syncData(g.file); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	offset := g.End
	g.End += int64(len(frame))
	return s.locations.apply(g, offset, frame[frameHeaderBytes-1], frame[frameHeaderBytes:][:length])
}

func (s *Store) roomFor(length int64) (g *segment, err error) {
	g = &segment{Number: 1, Length: max(length, s.segmentBytes)}
	if count := len(s.state.Segments); count > 0 {
		last := s.state.Segments[count-1]
		if last.End+length <= last.Length {
			return last, nil
		}
		g.Number = last.Number + 1
	}
	if g.file, err = os.OpenFile(s.path(g.name()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	next := s.state
	next.Segments = append(slices.Clone(next.Segments), g)
	if err = errors.Join(g.file.Truncate(g.Length), g.file.Sync(), durable.SyncDir(s.dir)); err == nil {
		err = s.save(next)
	}
	if err != nil {
		return nil, errors.Join(err, g.file.Close())
	}
	return g, nil
}

// prune removes the segments before the first that holds a live entry.
func (s *Store) prune() (err error) {
	all := s.state.Segments
	keep := len(all) - 1
	if len(s.locations) > 0 {
		keep = slices.Index(all, s.locations[0].segment)
	}
	if keep <= 0 {
		return nil
	}
	next := s.state
	next.Segments = slices.Clone(all[keep:])
	if err := s.save(next); err != nil {
		return err
	}
	for _, g := range all[:keep] {
		err = errors.Join(err, g.file.Close(), os.Remove(g.file.Name()))
	}
	return err
}

// replay opens a segment and applies its frames.
func (s *Store) replay(g *segment, last bool) (err error) {
	path := s.path(g.name())
	if g.file, err = os.OpenFile(path, os.O_RDWR, 0); errors.Is(err, fs.ErrNotExist) {
		return storefile.Damaged(s.dir, "%s is gone", g.name())
	} else if err != nil {
		return err
	}
	data := make([]byte, g.Length)
	if _, err := g.file.ReadAt(data, 0); errors.Is(err, io.EOF) {
		return storefile.Damaged(path, "it is cut short")
	} else if err != nil {
		return err
	}
	var newest, offset int64 // where the last intact frame begins and ends
	for last || offset < g.End {
		frame, body := frameAt(data, g.Number, offset)
		if !intact(frame) {
			break
		}
		if err := s.locations.apply(g, offset, frame[frameHeaderBytes-1], body); err != nil {
			return storefile.Damaged(path, "at byte %d, %v", offset, err)
		}
		newest, offset = offset, offset+int64(len(frame))
	}
	if offset < g.End || last && !g.endsAt(data, offset) {
		return storefile.Damaged(path, "at byte %d, a checksum does not match", offset)
	}
	if !last {
		return nil
	}
	// The next frame must not be followed by the rest of a torn one. And the newest may
	// be in the page cache only, even marked clean if its sync failed, so it is written again.
	g.End = offset
	torn := 0
	if !blank(data[offset:]) {
		torn = len(bytes.TrimRight(data[offset:], "\x00"))
	}
	_, err = g.file.WriteAt(append(data[newest:offset:offset], make([]byte, torn)...), newest)
	return errors.Join(err, g.file.Sync())
}

// blank counts, which is many times faster than trimming: most of the last segment is blank.
func blank(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

// endsAt reports whether what follows the intact frames is no more than one that
// a crash tore, and so was never acknowledged. A disk writes a sector whole or not
// at all, so such a frame has a blank one. Anything else is damage.
func (g *segment) endsAt(data []byte, offset int64) bool {
	if blank(data[offset:]) {
		return true
	}
	frame, _ := frameAt(data, g.Number, offset)
	if frame != nil {
		return slices.ContainsFunc(slices.Collect(slices.Chunk(frame, sectorBytes)), blank) && blank(data[offset+int64(len(frame)):])
	}
	for later := offset + blockBytes; later < g.Length; later += blockBytes {
		if frame, _ := frameAt(data, g.Number, later); frame != nil {
			return false
		}
	}
	return blank(data[offset : offset+sectorBytes])
}
