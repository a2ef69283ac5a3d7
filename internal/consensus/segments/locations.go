package segments

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// A location is where an entry is on disk.
type location struct {
	index     uint64
	segment   *segment
	offset    int64
	length    int
	dataBytes uint64
	sum       uint32
}

// locations has one for each live entry. Their indexes are consecutive.
type locations []location

func (p locations) bounds() (first, last uint64) {
	if len(p) == 0 {
		return 0, 0
	}
	return p[0].index, p[len(p)-1].index
}

// fits refuses an append that would leave a gap. One that overlaps replaces the log's end.
func (p locations) fits(index uint64) error {
	if _, last := p.bounds(); len(p) > 0 && index > last+1 {
		return fmt.Errorf("entry %d cannot follow entry %d", index, last)
	}
	return nil
}

// without returns what deleting a range leaves, which must not be two parts.
func (p locations) without(from, to uint64) (locations, error) {
	switch first, last := p.bounds(); {
	case len(p) == 0 || from > to || to < first || from > last:
		return p, nil
	case from <= first:
		return p[min(to, last)-first+1:], nil
	case to >= last:
		return p[:from-first], nil
	}
	return nil, fmt.Errorf("entries %d to %d are in the middle of the log", from, to)
}

// apply records the frame at an offset of a segment.
func (p *locations) apply(g *segment, offset int64, kind byte, body []byte) (err error) {
	switch {
	case kind == kindDelete && len(body) == 16:
		*p, err = p.without(binary.BigEndian.Uint64(body), binary.BigEndian.Uint64(body[8:]))
		*p = slices.Clone(*p) // frees the deleted ones
		return err
	case kind != kindAppend:
		return errors.New("a frame is of no known kind")
	}
	for offset += frameHeaderBytes; len(body) > 0; {
		entry, length := parseEntry(body)
		if length == 0 {
			return errors.New("an entry is cut short")
		}
		if err := p.fits(entry.Index); err != nil {
			return err
		}
		*p, _ = p.without(entry.Index, ^uint64(0)) // an end is never the middle
		*p = append(*p, location{entry.Index, g, offset, length, uint64(len(entry.Data)), storefile.Checksum(body[:length])})
		offset, body = offset+int64(length), body[length:]
	}
	return nil
}
