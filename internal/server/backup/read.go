package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// A Backup is a file whose header and state are verified. Its journal is
// verified once Records has returned nil.
type Backup struct {
	Manifest
	State *fsm.State

	// Details, if set, gets those that Records finds.
	Details func(fsm.Details) error

	in  io.Reader
	sum hash.Hash // of all that was read
}

// Verify reads and checks a whole backup, as Open and Records do.
func Verify(r io.Reader, trust *quorum.Trust) (*Backup, error) {
	b, err := Open(r, trust)
	if err == nil {
		err = b.Records(func([]byte) error { return nil })
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Open reads a backup as far as its journal. The backup's rosters must start
// with trust's first. If trust is nil, they are not checked.
func Open(r io.Reader, trust *quorum.Trust) (*Backup, error) {
	b := &Backup{sum: sha256.New()}
	b.in = io.TeeReader(bufio.NewReaderSize(r, bufferBytes), b.sum)
	h, err := b.readHeader()
	if err != nil {
		return nil, err
	}
	chain, err := openRosters(h.Rosters, trust)
	if err != nil {
		return nil, err
	}
	if b.Manifest, err = openManifest(h.Manifest, chain.Current()); err != nil {
		return nil, err
	}
	if err := b.readState(chain); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Backup) readHeader() (h header, err error) {
	start, err := b.take(int64(len(magic)) + 4)
	if err != nil {
		return h, err
	}
	number, ours := bytes.CutPrefix(start, []byte(magic))
	if !ours {
		return h, invalid("it is not a CAIN backup; if it is compressed or encrypted, undo that first")
	}
	if theirs := binary.BigEndian.Uint32(number); theirs != format {
		return h, invalid("it has format %d, and this release reads %d", theirs, format)
	}
	text, err := b.field(maxHeaderBytes)
	if err == nil && (cj1.Unmarshal(text, &h) != nil || len(h.Rosters) == 0) {
		err = invalid("its header is damaged")
	}
	return h, err
}

func openRosters(rosters []contract.Signed, trust *quorum.Trust) (*quorum.Trust, error) {
	chain, err := quorum.NewTrust(rosters[0])
	for i := 1; err == nil && i < len(rosters); i++ {
		chain, err = chain.Extend(rosters[i])
	}
	switch {
	case err != nil:
		return nil, invalid("its rosters: %v", err)
	case trust != nil && !sameRoster(rosters[0], trust.Records()[0]):
		return nil, invalid("its first roster, of cluster %s, is not the trust file's, of %s", chain.Cluster(), trust.Cluster())
	case trust != nil:
		if _, err := trust.Follow(rosters); err != nil {
			return nil, invalid("%v", err)
		}
	}
	return chain, nil
}

func sameRoster(a, b contract.Signed) bool {
	first, errA := a.Digest()
	second, errB := b.Digest()
	return errA == nil && errB == nil && first == second
}

func openManifest(signed contract.Signed, roster quorum.Roster) (Manifest, error) {
	m, err := contract.Open[Manifest](signed, domain, signed.Key)
	if node, listed := roster.Node(m.Node); err != nil || !listed || node.Key != signed.Key {
		return m, invalid("its manifest is not signed by a node of roster %d", roster.Seq)
	}
	checkpoint := quorum.Checkpoint{Cluster: m.Cluster, Size: m.Size}
	root, _ := base64.StdEncoding.DecodeString(m.Root) // Records compares the text itself
	copy(checkpoint.Root[:], root)
	for id, text := range m.Signatures {
		signature, err := base64.StdEncoding.DecodeString(text)
		if node, listed := roster.Node(id); err != nil || !listed || !checkpoint.SignedBy(node.Key, signature) {
			return m, invalid("the signature of %.80q on its checkpoint is not valid", id)
		}
	}
	switch signers := len(m.Signatures); {
	case m.Cluster != roster.Cluster || m.Size < 1:
		return m, invalid("its checkpoint is not of cluster %s", roster.Cluster)
	case signers > 0 && signers < roster.Majority():
		return m, invalid("only %d of %d nodes signed its checkpoint", signers, len(roster.Nodes))
	}
	return m, nil
}

func (b *Backup) readState(chain *quorum.Trust) error {
	data, err := b.take(b.StateBytes)
	if err != nil {
		return err
	}
	if hashOf(data) != b.StateSHA256 {
		return invalid("its state is damaged")
	}
	switch b.State, err = fsm.Restore(data); {
	case err != nil:
		return invalid("its state does not load: %v", err)
	case b.State.JournalSize() != b.Size:
		return invalid("its state has %d records and its checkpoint %d", b.State.JournalSize(), b.Size)
	case b.State.Trust() == nil || !slices.EqualFunc(b.State.Trust().Records(), chain.Records(), sameRoster):
		return invalid("its state has other rosters than its header")
	}
	return nil
}

// Records passes each record to visit, which may keep it, and then checks the
// root and the end of the file. After an error, discard what was passed.
func (b *Backup) Records(visit func(record []byte) error) error {
	var peaks []tlog.Hash // the complete subtrees so far, largest first
	join := func() {
		last := len(peaks) - 1
		peaks = append(peaks[:last-1], tlog.NodeHash(peaks[last-1], peaks[last]))
	}
	for index := range b.Size {
		record, err := b.field(journal.MaxRecordBytes)
		if err != nil {
			return err
		}
		if journal.IsStub(record) && !b.State.Archived().Covers(index) {
			return invalid("it lacks record %d, which was not archived when it began", index)
		}
		peaks = append(peaks, journal.LeafHash(record))
		for carry := index; carry&1 == 1; carry >>= 1 {
			join()
		}
		if err := b.readDetails(index, record); err != nil {
			return err
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	for len(peaks) > 1 {
		join()
	}
	if encode(peaks[0][:]) != b.Root {
		return invalid("its records do not lead to the checkpoint's root")
	}
	return b.readEnd()
}

func (b *Backup) readDetails(index int64, record []byte) error {
	ref, has := details.RefOf(index, record)
	if !has {
		return nil
	}
	text, err := b.field(journal.MaxRecordBytes)
	switch {
	case err != nil || len(text) == 0:
		return err
	case !ref.Matches(text):
		return invalid("the details of record %d are damaged", index)
	case b.Details != nil:
		return b.Details(fsm.Details{DetailsRef: ref.DetailsRef, Text: text})
	}
	return nil
}

func (b *Backup) readEnd() error {
	want := b.sum.Sum(nil)
	end, err := io.ReadAll(io.LimitReader(b.in, sha256.Size+1))
	switch {
	case err != nil:
		return err
	case len(end) < sha256.Size:
		return errCut
	case !bytes.Equal(end, want):
		return invalid("its checksum is wrong, or something follows it")
	}
	return nil
}

var errCut = invalid("it is cut short")

func (b *Backup) field(limit int64) ([]byte, error) {
	prefix, err := b.take(4)
	if err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(prefix))
	if length > limit {
		return nil, invalid("a length in it is damaged")
	}
	return b.take(length)
}

// take allocates only as the bytes arrive, since count may be wrong.
func (b *Backup) take(count int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(max(count, 0), bufferBytes)+bytes.MinRead))
	if _, err := io.CopyN(data, b.in, count); errors.Is(err, io.EOF) {
		return nil, errCut
	} else if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}
