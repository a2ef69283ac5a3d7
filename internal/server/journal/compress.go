package journal

import (
	"bytes"
	_ "embed"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A frame's payload has one of two forms:
//
//	an S2 block
//	a zero byte, and a Zstandard frame (RFC 8878) that names a dictionary; both have been through toBinary
//
// An S2 block opens with its length, which is never zero here. The second form is for the few
// records of a lone command, which repeat little of each other and much of every other command's.
const (
	dictionaryMark = "\x00"
	dictionaryID   = 1
	// A larger frame repeats enough of itself, and comes when the node is busy and S2's speed matters.
	maxDictionaryFrameBytes = 32 << 10
)

// dictionary is part of the format, and can never change. The program internal/testkit/mkdict made it.
//
//go:embed dictionary1.txt
var dictionary []byte

var dictionaryEncoder = sync.OnceValue(func() *zstd.Encoder {
	return mustAcceptOptions(zstd.NewWriter(nil, zstd.WithEncoderDictRaw(dictionaryID, toBinary(nil, dictionary)), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(128<<10), zstd.WithSingleSegment(true), zstd.WithNoEntropyCompression(true),
		zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1)))
})

var dictionaryDecoder = sync.OnceValue(func() *zstd.Decoder {
	return mustAcceptOptions(zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionaryID, toBinary(nil, dictionary)),
		zstd.WithDecoderMaxMemory(2*maxDictionaryFrameBytes))) // if every byte was escaped
})

func mustAcceptOptions[T any](codec T, err error) T {
	if err != nil {
		panic(err)
	}
	return codec
}

// UseDictionary lets the journal write the smaller frames that need rules version 2, since
// the first release cannot read them. Chunks for peers never have them.
func (j *Journal) UseDictionary() { j.useDictionary.Store(true) }

type scratch struct{ plain, binary, packed []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// compress returns the payload for s.plain, which is valid until the next call.
func (s *scratch) compress(useDictionary bool) []byte {
	if useDictionary && len(s.plain) <= maxDictionaryFrameBytes {
		s.binary = toBinary(s.binary[:0], s.plain)
		s.packed = dictionaryEncoder().EncodeAll(s.binary, append(s.packed[:0], dictionaryMark...))
	} else {
		s.packed = s2.Encode(s.packed[:cap(s.packed)], s.plain)
	}
	return s.packed
}

func decompress(payload []byte) (plain []byte, ok bool) {
	if packed, marked := bytes.CutPrefix(payload, []byte(dictionaryMark)); marked {
		data, err := dictionaryDecoder().DecodeAll(packed, nil)
		if err != nil || len(data) == 0 {
			return nil, false
		}
		return fromBinary(data)
	}
	if n, err := s2.DecodedLen(payload); err != nil || n == 0 || n > maxFrameBytes {
		return nil, false
	}
	plain, err := s2.Decode(nil, payload)
	return plain, err == nil
}
