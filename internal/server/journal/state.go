package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/internal/util/durable"
)

const (
	recordsFile = "records"
	indexFile   = "index"
	hashesFile  = "hashes"
	stateFile   = "state"

	// Every file and chunk opens with "CAIN/" and its kind, padded with zeros to 16 bytes, then the
	// format number and a checksum of both. Later formats keep this header.
	format      = 1
	headerBytes = 24

	offsetBytes = 8 // of a value in the index
)

func header(kind string, format uint32) []byte {
	name := make([]byte, 16, headerBytes)
	copy(name, "CAIN/"+kind)
	return appendChecksum(binary.BigEndian.AppendUint32(name, format))
}

func appendChecksum(data []byte) []byte { return binary.BigEndian.AppendUint32(data, checksum(data)) }

func checkHeader(path, kind string, data []byte) error {
	if len(data) >= headerBytes {
		found := binary.BigEndian.Uint32(data[16:])
		intact := string(data[:headerBytes]) == string(header(kind, found))
		if intact && found == format {
			return nil
		}
		if intact && found > format {
			return fmt.Errorf("%w: %s has format %d, and this release reads %d", ErrNewerFormat, path, found, format)
		}
	}
	return &CorruptError{path, 0, "it lacks the header of a journal's " + kind}
}

// state is what the last Sync made durable. Its file is the header, the summary, each hole's
// bounds, the label of the last Prune if there was one, and a checksum of it all.
type state struct {
	summary
	holes  []Range
	pruned int64
}

type summary struct {
	Size int64
	End  int64 // length of the records file
	Root Hash
}

func readState(dir string) (state, error) {
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return state{}, fmt.Errorf("journal: %w", err)
	}
	if err := checkHeader(path, stateFile, data); err != nil {
		return state{}, err
	}
	damaged := &CorruptError{path, headerBytes, "it is cut short or fails its checksum"}
	end := len(data) - 4
	if end < headerBytes || checksum(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return state{}, damaged
	}
	var s state
	n, err := binary.Decode(data[headerBytes:end], binary.BigEndian, &s.summary)
	if err != nil {
		return state{}, damaged
	}
	holes := data[headerBytes+n : end]
	if len(holes)%binary.Size(Range{}) == binary.Size(s.pruned) {
		s.pruned = int64(binary.BigEndian.Uint64(holes[len(holes)-binary.Size(s.pruned):]))
	}
	s.holes = make([]Range, len(holes)/binary.Size(Range{}))
	_, err = binary.Decode(holes, binary.BigEndian, s.holes)
	return s, err
}

// SyncedLengths returns how much of each data file is guaranteed to survive a power cut, by path.
func SyncedLengths(dir string) (map[string]int64, error) {
	s, err := readState(dir)
	return map[string]int64{
		filepath.Join(dir, recordsFile): s.End,
		filepath.Join(dir, indexFile):   table{width: offsetBytes}.offset(s.Size),
		filepath.Join(dir, hashesFile):  table{width: tlog.HashSize}.offset(tlog.StoredHashCount(s.Size)),
	}, err
}

// commit makes the data files durable, then replaces the state file in one step.
func (j *Journal) commit(s state) error {
	if err := errors.Join(j.records.Sync(), j.index.Sync(), j.hashes.Sync()); err != nil {
		return err
	}
	data, err := s.encode()
	if err != nil {
		return err
	}
	return durable.Replace(j.path(stateFile), data)
}

func (s state) encode() ([]byte, error) {
	data, err := binary.Append(header(stateFile, format), binary.BigEndian, s.summary)
	if err == nil {
		data, err = binary.Append(data, binary.BigEndian, s.holes)
	}
	if s.pruned != 0 {
		data = binary.BigEndian.AppendUint64(data, uint64(s.pruned))
	}
	return appendChecksum(data), err
}

// current returns the state to commit. The caller holds writeMu.
func (j *Journal) current() state {
	return state{summary{j.tip.size, j.end, j.tip.root()}, j.holes, j.pruned}
}

// Sync makes durable all that was appended or filled before the call. Appends go on meanwhile.
func (j *Journal) Sync() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.writeMu.Lock()
	s, err := j.current(), j.failed
	j.writeMu.Unlock()
	if err != nil {
		return err
	}
	if err := j.commit(s); err != nil {
		j.writeMu.Lock()
		defer j.writeMu.Unlock()
		return j.fail(err)
	}
	return nil
}
