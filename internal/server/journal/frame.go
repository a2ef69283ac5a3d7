package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/s2"
)

// A frame holds consecutive records. Like every integer in these files, its own are big-endian:
//
//	checksum uint32  CRC-32C of the rest of the frame
//	length   uint32  of the payload
//	start    uint64  index of the first record
//	payload          uvarint length, record; repeated, and compressed as compress.go says
//
// A frame ends once it reaches frameBytes or frameRecords, which bounds the cost of reading one record.
const (
	frameHeaderBytes = 16
	frameBytes       = 128 << 10
	frameRecords     = 1024
	maxFrameBytes    = frameBytes + binary.MaxVarintLen32 + MaxRecordBytes
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// errBadFrame distinguishes corrupt data from an I/O error.
var errBadFrame = errors.New("a frame is cut short or fails its checksum")

type frame struct {
	start   int64
	records [][]byte
	length  int64 // as stored
}

func (f frame) end() int64 { return f.start + int64(len(f.records)) }

// encodeFrames returns the frames for records, and the offset of each record's frame among them.
func encodeFrames(start int64, records [][]byte, useDictionary bool) (frames []byte, offsets []int64) {
	const usualBytes = 640 // of a compressed record
	frames, offsets = make([]byte, 0, usualBytes*len(records)), make([]int64, len(records))
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	for next := 0; next < len(records); {
		first, length := next, 0
		for ; next < len(records) && length < frameBytes && next-first < frameRecords; next++ {
			offsets[next] = int64(len(frames))
			length += binary.MaxVarintLen32 + len(records[next])
		}
		s.plain = s.plain[:0]
		for _, record := range records[first:next] {
			s.plain = append(binary.AppendUvarint(s.plain, uint64(len(record))), record...)
		}
		frames = appendFrame(frames, start+int64(first), s.compress(useDictionary))
	}
	return frames, offsets
}

func appendFrame(out []byte, start int64, payload []byte) []byte {
	at := len(out)
	out = binary.BigEndian.AppendUint32(out, 0)
	out = binary.BigEndian.AppendUint32(out, uint32(len(payload)))
	out = binary.BigEndian.AppendUint64(out, uint64(start))
	out = append(out, payload...)
	binary.BigEndian.PutUint32(out[at:], checksum(out[at+4:]))
	return out
}

// readFrame reads one frame. Anything else, the end of the input included, is errBadFrame.
func readFrame(r io.Reader) (frame, error) {
	var header [frameHeaderBytes]byte
	if err := readFull(r, header[:]); err != nil {
		return frame{}, err
	}
	length, start := binary.BigEndian.Uint32(header[4:]), binary.BigEndian.Uint64(header[8:])
	if int(length) > s2.MaxEncodedLen(maxFrameBytes) || start > maxSize {
		return frame{}, errBadFrame
	}
	payload := make([]byte, length)
	if err := readFull(r, payload); err != nil {
		return frame{}, err
	}
	if crc32.Update(checksum(header[4:]), castagnoli, payload) != binary.BigEndian.Uint32(header[:]) {
		return frame{}, errBadFrame
	}
	records, err := decodePayload(payload)
	return frame{int64(start), records, frameHeaderBytes + int64(length)}, err
}

func readFull(r io.Reader, into []byte) error {
	_, err := io.ReadFull(r, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errBadFrame
	}
	return err
}

// decodePayload trusts no length, since frames come from peers too.
func decodePayload(payload []byte) ([][]byte, error) {
	plain, ok := decompress(payload)
	if !ok {
		return nil, errBadFrame
	}
	var records [][]byte
	for len(plain) > 0 {
		length, n := binary.Uvarint(plain)
		if n <= 0 || length > uint64(min(len(plain)-n, MaxRecordBytes)) || len(records) == frameRecords {
			return nil, errBadFrame
		}
		end := n + int(length)
		records = append(records, plain[n:end:end])
		plain = plain[end:]
	}
	return records, nil
}
