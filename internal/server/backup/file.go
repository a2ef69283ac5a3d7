// Package backup takes, verifies and restores backups. A backup is one file with
// all of a cluster's data:
//
//	"CAINBKUP", and the format number
//	the header's length, and its JSON
//	the state, as long as the manifest says
//	for each record of the journal, its length and its bytes, or those of its stub
//	  and, if it has a details_digest, the length and bytes of its details, or 0 if they are erased
//	the SHA-256 of all that came before
//
// Numbers are four bytes, big-endian. The last hash catches accidents. Forgery
// is caught by signatures: a majority's on the journal's root, and the writing
// node's on the manifest, which has the state's hash.
package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

const (
	magic  = "CAINBKUP"
	format = 1
	domain = "CAIN42/BACKUP/v1"

	maxHeaderBytes = 4 << 20
	bufferBytes    = 64 << 10
)

type header struct {
	Rosters  []contract.Signed `json:"rosters"`
	Manifest contract.Signed   `json:"manifest"`
}

// A Manifest is what the node that wrote a backup signs.
type Manifest struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
	Size    int64  `json:"size"`
	Root    string `json:"root"` // base64, as are all hashes and signatures here
	// Signatures are a majority's on the checkpoint, by node id, or none.
	Signatures  map[string]string `json:"signatures"`
	StateBytes  int64             `json:"state_bytes"`
	StateSHA256 string            `json:"state_sha256"`
	// TLS says that the node served its API over TLS. The previous release would refuse it, so it needs rules version 2.
	TLS bool `json:"tls,omitzero"`
}

// Origin returns the backup's checkpoint.
func (m Manifest) Origin() api.Origin {
	return api.Origin{Cluster: m.Cluster, Size: m.Size, Root: m.Root, Certified: len(m.Signatures) > 0}
}

// A Source is a node's data at one moment.
type Source struct {
	Node   string
	Signer contract.Signer
	TLS    bool
	// Trust and State are as they were at Checkpoint.
	Trust      *quorum.Trust
	State      []byte
	Checkpoint quorum.Checkpoint
	// Signatures are a majority's on Checkpoint, or none.
	Signatures map[string][]byte
	Journal    *journal.Journal
	// Details returns those of a record that has any, or "" if they are erased.
	Details func(index int64, record []byte) (string, error)
}

var encode = base64.StdEncoding.EncodeToString

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return encode(sum[:])
}

// Write streams the backup to w.
func (s *Source) Write(w io.Writer) error {
	m := Manifest{Cluster: s.Checkpoint.Cluster, Node: s.Node, Size: s.Checkpoint.Size, Root: encode(s.Checkpoint.Root[:]),
		Signatures: map[string]string{}, StateBytes: int64(len(s.State)), StateSHA256: hashOf(s.State), TLS: s.TLS}
	for id, signature := range s.Signatures {
		m.Signatures[id] = encode(signature)
	}
	signed, err := contract.Sign(s.Signer, domain, m)
	if err != nil {
		return err
	}
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), bufferBytes) // which keeps its first error for Flush
	field := func(data []byte) error {
		_, _ = out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(data))))
		_, err := out.Write(data)
		return err
	}
	_, _ = out.Write(binary.BigEndian.AppendUint32([]byte(magic), format))
	_ = field(cj1.MustMarshal(header{s.Trust.Records(), signed}))
	_, _ = out.Write(s.State)
	if err := s.Journal.ScanAll(0, m.Size, func(index int64, record []byte) error {
		err := field(record)
		if _, has := details.RefOf(index, record); !has || err != nil {
			return err
		}
		beside, err := s.Details(index, record)
		if err != nil {
			return err
		}
		return field([]byte(beside))
	}); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// Save puts at path, for its owner alone, the backup that write produces, once
// it has read it back and verified it. A failure leaves path as it was.
func Save(path string, trust *quorum.Trust, write func(io.Writer) error) (*Backup, error) {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Cleanup() }() // there is work left only after an error, which matters more
	if err := write(file); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	b, err := Verify(file, trust)
	if err != nil {
		return nil, fmt.Errorf("nothing was saved: %w", err)
	}
	return b, file.CloseAtomicallyReplace()
}

// ErrInvalid reports a file that is not a complete, authentic backup of the cluster.
var ErrInvalid = errors.New("the backup is not valid")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
