// Package storefile has what the two log stores share on disk: the checksum, the
// error for damage, and the state file, whose format says which store a folder has.
package storefile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

// State names the state file. It is JSON with a field "format", and then the
// big-endian CRC-32C of that. Later formats keep this much, so that a release
// refuses a folder that it cannot read instead of taking it for an empty one.
const State = "state"

// ErrDamaged is wrapped by every error that Damaged returns.
var ErrDamaged = errors.New("damaged")

// Damaged says what is wrong with a file.
func Damaged(path, format string, args ...any) error {
	return fmt.Errorf("%s is %w: %s", path, ErrDamaged, fmt.Sprintf(format, args...))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of the parts, joined.
func Checksum(parts ...[]byte) (sum uint32) {
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return sum
}

// Seal appends text's checksum to it.
func Seal(text []byte) []byte { return binary.BigEndian.AppendUint32(text, Checksum(text)) }

// Unseal undoes Seal, and reports whether the checksum matches.
func Unseal(data []byte) (text []byte, ok bool) {
	end := len(data) - crc32.Size
	if end < 0 || Checksum(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, false
	}
	return data[:end:end], true
}

// ReadState decodes the state file of dir.
func ReadState(dir string, state any) error {
	path := filepath.Join(dir, State)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, ok := Unseal(data)
	if !ok {
		return Damaged(path, "its checksum does not match")
	}
	if err := json.Unmarshal(text, state); err != nil {
		return Damaged(path, "%v", err)
	}
	return nil
}
