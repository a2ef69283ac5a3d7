package index

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/report"
	"github.com/cain42/cain/internal/server/journal"
)

// A segment's file is, with every number but the checksum a uvarint:
//
//	magic      "CAIN/summaries 1"
//	root       the journal's root hash at the segment's end
//	strings    their count, the length of each, and their bytes
//	summaries  their count, and the fields of each, with a string as its place in the table
//	checksum   CRC-32 of all that, big-endian
//
// A change to the layout or to what report.Summarize gives needs a new magic. Old files are then rebuilt.
const magic = "CAIN/summaries 1"

// A Segment has the summaries of consecutive records.
type Segment struct {
	strings   []string
	summaries []byte
}

// An encoder collects a segment.
type encoder struct {
	places         map[string]int64
	lengths, bytes []byte
	summaries      []byte
	count          int64
	index, at      int64 // of the last summary
	// recent has, by their length, the latest strings and their places. Most are those of the summary before.
	recent [32]placed
}

type placed struct {
	text string
	next int64 // its place and one, so that an unused slot matches nothing
}

func newEncoder() *encoder { return &encoder{places: map[string]int64{}} }

func appendNumbers(out []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		out = binary.AppendUvarint(out, uint64(n))
	}
	return out
}

func (e *encoder) place(text string) int64 {
	slot := &e.recent[len(text)%len(e.recent)]
	if slot.next > 0 && slot.text == text {
		return slot.next - 1
	}
	place, found := e.places[text]
	if !found {
		place = int64(len(e.places))
		e.places[text], e.lengths, e.bytes = place, appendNumbers(e.lengths, int64(len(text))), append(e.bytes, text...)
	}
	*slot = placed{text, place + 1}
	return place
}

// distance makes the index of a record's action a small number, and keeps zero for none.
func distance(index, action int64) int64 {
	if action == 0 {
		return 0
	}
	return index + 1 - action
}

func (e *encoder) add(s *report.Summary) {
	var charged int64
	for d, amount := range s.Charge {
		if amount != 0 {
			charged |= 1 << d
		}
	}
	out := appendNumbers(e.summaries, s.Index-e.index, s.At-e.at, e.place(string(s.Kind)), e.place(string(s.Verdict)), e.place(s.Tenant),
		e.place(s.Actor), e.place(s.Agent), e.place(s.Mission), distance(s.Index, s.Action), e.place(s.Request),
		e.place(s.Class), e.place(s.Resource), e.place(s.Result), charged)
	for _, amount := range s.Charge {
		if amount != 0 {
			out = appendNumbers(out, amount)
		}
	}
	out = appendNumbers(out, int64(len(s.Events)))
	for _, event := range s.Events {
		out = appendNumbers(out, e.place(string(event.Type)), e.place(event.Mission), e.place(event.Request), event.Action)
	}
	e.summaries, e.count, e.index, e.at = out, e.count+1, s.Index, s.At
}

func (e *encoder) file(root journal.Hash) []byte {
	data := slices.Concat([]byte(magic), root[:], appendNumbers(nil, int64(len(e.places))), e.lengths, e.bytes, appendNumbers(nil, e.count), e.summaries)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// A decoder reads what has passed its checksum.
type decoder struct {
	data []byte
	next int
}

func (d *decoder) number() int64 {
	if b := d.data[d.next]; b < 0x80 {
		d.next++
		return int64(b)
	}
	n, length := binary.Uvarint(d.data[d.next:])
	d.next += length
	return int64(n)
}

// parse returns nil unless data is an intact segment of the journal that has this root.
func parse(data []byte, root journal.Hash) *Segment {
	header, end := append([]byte(magic), root[:]...), len(data)-crc32.Size
	if end <= len(header) || !bytes.HasPrefix(data, header) || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil
	}
	d := decoder{data: data[:end], next: len(header)}
	ends, total := make([]int, d.number()), 0
	for i := range ends {
		total += int(d.number())
		ends[i] = total
	}
	s := &Segment{strings: make([]string, len(ends)), summaries: d.data[d.next+total:]}
	all, start := string(d.data[d.next:d.next+total]), 0
	for i, end := range ends {
		s.strings[i], start = all[start:end], end
	}
	return s
}

// Mentions reports whether some summary has a string for which match is true.
func (s *Segment) Mentions(match func(string) bool) bool {
	return slices.ContainsFunc(s.strings, match)
}

// Summaries decodes the segment, reusing the memory of buffer.
func (s *Segment) Summaries(buffer []report.Summary) []report.Summary {
	d := decoder{data: s.summaries}
	count := int(d.number())
	all := slices.Grow(buffer[:0], count)[:count]
	var index, at int64
	for i := range all {
		r := &all[i]
		index += d.number()
		at += d.number()
		r.Index, r.At = index, at
		r.Kind, r.Verdict, r.Tenant = api.Kind(s.strings[d.number()]), api.Verdict(s.strings[d.number()]), s.strings[d.number()]
		r.Actor, r.Agent, r.Mission = s.strings[d.number()], s.strings[d.number()], s.strings[d.number()]
		r.Action, r.Request = distance(index, d.number()), s.strings[d.number()]
		r.Class, r.Resource, r.Result = s.strings[d.number()], s.strings[d.number()], s.strings[d.number()]
		r.Charge = report.Amounts{}
		for dimension, charged := 0, d.number(); charged != 0; dimension, charged = dimension+1, charged>>1 {
			if charged&1 != 0 {
				r.Charge[dimension] = d.number()
			}
		}
		r.Events = r.Events[:0]
		for range d.number() {
			r.Events = append(r.Events, report.Event{Type: api.EventType(s.strings[d.number()]), Mission: s.strings[d.number()],
				Request: s.strings[d.number()], Action: d.number()})
		}
	}
	return all
}
