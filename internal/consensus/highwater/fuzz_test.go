package highwater

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
)

// FuzzFile also gives the fuzzer's bytes a checksum, which it could not find by itself.
func FuzzFile(f *testing.F) {
	c := contents{Format: format, Own: Own{Mark: Mark{Term: 3, Committed: Position{3, 17}}, VoteTerm: 3, Last: Position{3, 18}}}
	c.Peers[0] = peer{idOf("n2"), c.Own.Mark}
	file := c.encode()
	f.Add(file[:len(file)-crc32.Size])
	f.Add(file) // with a second checksum it is too long, and would be damaged by the next write in place
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, binary.BigEndian.AppendUint32(slices.Clip(data), crc32.ChecksumIEEE(data))} {
			var c contents
			if c.decode("marks", file) == nil && !bytes.Equal(c.encode(), file) {
				t.Fatalf("accepted %d bytes that are not the encoding of %+v", len(file), c)
			}
		}
	})
}
