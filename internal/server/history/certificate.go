package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/transparency-dev/formats/log"

	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/quorum"
)

const certificateSyncInterval = time.Second

// A savedNote is a signed note in a file: the note, a zero byte, and the note's CRC-32. It is
// overwritten in place. It is only evidence, so a file that is torn or damaged counts as empty.
type savedNote struct {
	watch.Value[string]
	file     *os.File
	unsynced atomic.Bool
}

func openNote(path string) (*savedNote, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	saved := &savedNote{file: file}
	if note, _, _ := bytes.Cut(data, []byte{0}); bytes.HasPrefix(data, encodeNote(string(note))) {
		saved.Set(string(note))
	}
	return saved, nil
}

func encodeNote(note string) []byte {
	return binary.BigEndian.AppendUint32([]byte(note+"\x00"), crc32.ChecksumIEEE([]byte(note)))
}

// replace saves note if wanted is true of the present one, and reports whether it did.
func (s *savedNote) replace(note string, wanted func(present string) bool) (replaced bool, err error) {
	s.Update(func(present *string) bool {
		if replaced = *present != note && wanted(*present); replaced {
			*present = note
			_, err = s.file.WriteAt(encodeNote(note), 0)
			s.unsynced.Store(true)
		}
		return replaced
	})
	return replaced, err
}

func (s *savedNote) close() error { return errors.Join(s.file.Sync(), s.file.Close()) }

func (c *Checker) must(err error) {
	if err != nil && !errors.Is(err, os.ErrClosed) { // a request may end after the node has
		c.Fatal(fmt.Errorf("save a certificate: %w", err))
	}
}

// claim returns what a note says, without checking its signatures. It is zero unless the note is of this cluster.
func (c *Checker) claim(note string) quorum.Checkpoint {
	var parsed log.Checkpoint
	if _, err := parsed.Unmarshal([]byte(note)); err != nil || parsed.Origin != "cain/"+c.Trust.Cluster() || len(parsed.Hash) != 32 || int64(parsed.Size) < 0 {
		return quorum.Checkpoint{}
	}
	return quorum.Checkpoint{Cluster: c.Trust.Cluster(), Size: int64(parsed.Size), Root: [32]byte(parsed.Hash)}
}

// Certified saves a certificate of this node's own history, if it is the largest so far.
func (c *Checker) Certified(note string) {
	_, err := c.certificate.replace(note, func(present string) bool { return c.claim(present).Size < c.claim(note).Size })
	c.must(err)
}

// syncRegularly bounds what a power cut can erase of the evidence that this node's history was certified.
func (c *Checker) syncRegularly(ctx context.Context) {
	for watch.Tick(ctx, certificateSyncInterval) {
		if c.certificate.unsynced.Swap(false) {
			c.must(c.certificate.file.Sync())
		}
	}
}

// CertifiedSize returns the size of that certificate.
func (c *Checker) CertifiedSize() int64 { return c.claim(c.certificate.Get()).Size }

// A match says how a checkpoint relates to this node's journal.
type match int

const (
	matches match = iota
	differs
	beyond  // it has more records
	unknown // the journal has yet to fetch the records that would tell
)

func (c *Checker) match(size int64, root [32]byte) match {
	if size == 0 {
		return matches
	}
	if size > c.Replica.Journal.Size() {
		return beyond
	}
	switch own, err := c.Replica.Journal.RootAt(size); {
	case c.Replica.CheckRead(err) != nil:
		return unknown
	case own != root:
		return differs
	}
	return matches
}

func (c *Checker) matchNote(note string) match {
	claim := c.claim(note)
	return c.match(claim.Size, claim.Root)
}
