package segments

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/consensus/storefile"
)

// A frame is one write. It fills whole blocks, so that none with synced data is
// written again, and is padded with ones, so that none of its sectors is all zeros.
// Numbers are big-endian.
//
//	header sum  uint32  CRC-32C of the segment's number, the frame's offset and the rest of the header
//	body sum    uint32  of all that follows the header, padding included
//	length      uint32  of the body, without padding
//	kind        byte
//	body                entries; or the first and last index to delete
const (
	sectorBytes      = 512
	blockBytes       = 4096
	frameHeaderBytes = 13

	kindAppend, kindDelete = 'a', 'd'
)

var padding = bytes.Repeat([]byte{0xff}, blockBytes)

func padded(bodyBytes int) int {
	return (frameHeaderBytes + bodyBytes + blockBytes - 1) / blockBytes * blockBytes
}

func beginFrame(buffer []byte, kind byte) []byte {
	return append(append(buffer[:0], make([]byte, frameHeaderBytes-1)...), kind)
}

// sealFrame completes a frame for its segment and offset.
func sealFrame(frame []byte, segment uint64, offset int64) []byte {
	length := len(frame) - frameHeaderBytes
	frame = append(frame, padding[:padded(length)-len(frame)]...)
	binary.BigEndian.PutUint32(frame[4:], storefile.Checksum(frame[frameHeaderBytes:]))
	binary.BigEndian.PutUint32(frame[8:], uint32(length))
	binary.BigEndian.PutUint32(frame, headerSum(frame, segment, offset))
	return frame
}

func headerSum(frame []byte, segment uint64, offset int64) uint32 {
	return storefile.Checksum(slices.Concat(number(segment), number(uint64(offset)), frame[4:frameHeaderBytes]))
}

// frameAt returns the frame at an offset of a segment's data, as its header describes
// it, or nil if there is no intact header. The body may still be damaged.
func frameAt(data []byte, segment uint64, offset int64) (frame, body []byte) {
	rest := data[offset:]
	if len(rest) < blockBytes || rest[frameHeaderBytes-1] == 0 || binary.BigEndian.Uint32(rest) != headerSum(rest, segment, offset) {
		return nil, nil
	}
	length := int(binary.BigEndian.Uint32(rest[8:]))
	if padded(length) > len(rest) {
		return nil, nil
	}
	return rest[:padded(length)], rest[frameHeaderBytes : frameHeaderBytes+length]
}

func intact(frame []byte) bool {
	return frame != nil && storefile.Checksum(frame[frameHeaderBytes:]) == binary.BigEndian.Uint32(frame[4:])
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// An entry is its index, term and time of appending (8 bytes each), the lengths
// of its data and extensions (4 each), its type (1), and then those two.
const entryHeaderBytes = 33

func appendEntry(out []byte, entry *raft.Log) []byte {
	var at int64
	if !entry.AppendedAt.IsZero() {
		at = entry.AppendedAt.UnixNano()
	}
	for _, n := range []uint64{entry.Index, entry.Term, uint64(at)} {
		out = binary.BigEndian.AppendUint64(out, n)
	}
	out = binary.BigEndian.AppendUint32(out, uint32(len(entry.Data)))
	out = binary.BigEndian.AppendUint32(out, uint32(len(entry.Extensions)))
	return append(append(append(out, byte(entry.Type)), entry.Data...), entry.Extensions...)
}

// parseEntry reads the first entry of text, sharing its memory. The length is 0 if it is cut short.
func parseEntry(text []byte) (entry raft.Log, length int) {
	if len(text) < entryHeaderBytes {
		return entry, 0
	}
	middle := entryHeaderBytes + int(binary.BigEndian.Uint32(text[24:]))
	if length = middle + int(binary.BigEndian.Uint32(text[28:])); length > len(text) {
		return entry, 0
	}
	entry = raft.Log{Index: binary.BigEndian.Uint64(text), Term: binary.BigEndian.Uint64(text[8:]), Type: raft.LogType(text[32]),
		Data: text[entryHeaderBytes:middle:middle], Extensions: text[middle:length:length]}
	if at := binary.BigEndian.Uint64(text[16:]); at != 0 {
		entry.AppendedAt = time.Unix(0, int64(at))
	}
	return entry, length
}
