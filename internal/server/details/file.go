package details

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/util/durable"
)

const (
	fileRecords    = 4096
	maxCachedFiles = 64
)

type file struct {
	number int64
	// oldest has the time of each tenant's oldest line. It is nil until the file has been read.
	oldest map[string]int64
	// spans has the place of each record's line, for a few files at a time.
	spans map[int64]span
	size  int64
	dirty bool
}

type span struct{ offset, length int64 }

func fileName(number int64) string { return fmt.Sprintf("%010d.txt", number) }

func (s *Store) path(f *file) string { return filepath.Join(s.dir, fileName(f.number)) }

// A line is a CRC-32 of the rest, the record's index, time, tenant and mission, and the details, with
// a space between each two. Canonical JSON has no newline, so damage to one line spares the others.
func appendLine(out []byte, d fsm.Details) []byte {
	rest := fmt.Appendf(nil, "%d %d %s %s %s\n", d.Index, d.At, d.Tenant, d.Mission, d.Text)
	return append(fmt.Appendf(out, "%08x ", crc32.ChecksumIEEE(rest)), rest...)
}

func parseLine(line []byte) (d fsm.Details, intact bool) {
	sum, rest, _ := bytes.Cut(line, []byte(" "))
	fields := bytes.SplitN(bytes.TrimSuffix(rest, []byte("\n")), []byte(" "), 5)
	if len(fields) != 5 || string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(rest)) {
		return d, false
	}
	index, indexErr := strconv.ParseInt(string(fields[0]), 10, 64)
	at, atErr := strconv.ParseInt(string(fields[1]), 10, 64)
	ref := fsm.DetailsRef{Index: index, At: at, Tenant: string(fields[2]), Mission: string(fields[3])}
	return fsm.Details{DetailsRef: ref, Text: fields[4]}, indexErr == nil && atErr == nil
}

func (f *file) note(d fsm.Details, length int) {
	f.spans[d.Index] = span{f.size, int64(length)}
	f.size += int64(length)
	if oldest, ok := f.oldest[d.Tenant]; !ok || d.At < oldest {
		f.oldest[d.Tenant] = d.At
	}
}

// load reads a file, and writes it again without the lines that are damaged or, with purge, erased.
func (s *Store) load(f *file, purge bool) error {
	data, err := os.ReadFile(s.path(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.spans == nil {
		s.makeRoom()
	}
	f.oldest, f.spans, f.size = map[string]int64{}, map[int64]span{}, 0
	kept := make([]byte, 0, len(data))
	for line := range bytes.Lines(data) {
		switch d, intact := parseLine(line); {
		case !intact:
			s.marks.complete = min(s.marks.complete, f.number*fileRecords)
		case !purge || s.erasures.Covering(d.DetailsRef) == 0:
			f.note(d, len(line))
			kept = append(kept, line...)
		}
	}
	switch {
	case len(kept) == len(data):
		return nil
	case len(kept) == 0:
		f.dirty = false
		return os.Remove(s.path(f))
	}
	return durable.Replace(s.path(f), kept)
}

// makeRoom counts one more file with spans, and drops them all when there are too many.
func (s *Store) makeRoom() {
	if s.cached++; s.cached > maxCachedFiles {
		for _, f := range s.files {
			f.spans = nil
		}
		s.cached = 1
	}
}

func (s *Store) ensureLoaded(f *file) error {
	if f.spans != nil {
		return nil
	}
	return s.load(f, false)
}

func (s *Store) appendTo(number int64, list []fsm.Details) error {
	f := s.files[number]
	if f == nil {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		f = &file{number: number}
		s.files[number] = f
	}
	if err := s.ensureLoaded(f); err != nil {
		return err
	}
	var lines []byte
	for _, d := range list {
		// Even if it is here: a killed process may have left the line unsynced.
		erased := s.erasures.Covering(d.DetailsRef) != 0
		f.dirty = f.dirty || !erased
		if _, here := f.spans[d.Index]; !here && !erased {
			before := len(lines)
			lines = appendLine(lines, d)
			f.note(d, len(lines)-before)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	out, err := os.OpenFile(s.path(f), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(lines)
	return errors.Join(err, out.Close())
}

func (s *Store) read(f *file, index int64) ([]byte, error) {
	if err := s.ensureLoaded(f); err != nil {
		return nil, err
	}
	place, here := f.spans[index]
	if !here {
		return nil, nil
	}
	line := make([]byte, place.length)
	in, err := os.Open(s.path(f))
	if err == nil {
		_, err = in.ReadAt(line, place.offset)
		in.Close()
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if d, intact := parseLine(line); intact && d.Index == index {
		return d.Text, nil
	}
	return nil, s.load(f, false) // the file has changed since it was read
}

// purge skips a file that no erasure after the record at index after can cover.
func (s *Store) purge(f *file, after int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	affected := f.oldest == nil
	for tenant, oldest := range f.oldest {
		affected = affected || s.erasures.MayCover(tenant, oldest, after)
	}
	if !affected {
		return nil
	}
	return s.load(f, true)
}

func (s *Store) sync(f *file) error {
	if !f.dirty {
		return nil
	}
	out, err := os.OpenFile(s.path(f), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) { // its lines count as lost, and come from a peer when they are read
		return nil
	} else if err != nil {
		return err
	}
	f.dirty = false
	return errors.Join(out.Sync(), out.Close())
}
