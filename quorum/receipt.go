package quorum

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/internal/signing/tlogproof"
)

const (
	maxProofBytes = 32 << 10
	cachedNotes   = 32
)

var (
	// ErrUnknownRoster reports a receipt under a roster later than the trust's. Extend the trust and check again.
	ErrUnknownRoster = errors.New("the receipt's roster is not known yet")
	// ErrSuperseded reports a receipt under a roster that has been replaced.
	ErrSuperseded = errors.New("the receipt's roster is superseded")
)

// A Receipt shows that a majority of a roster have Record at Index in their journals.
type Receipt struct {
	Index  int64  `json:"index"`
	Roster int64  `json:"roster"` // the roster's seq
	Record string `json:"record"`
	Proof  string `json:"proof"` // a C2SP tlog-proof
	// Details are those stored beside the record, unless they are erased. Verify leaves them to api.Record.AddDetails.
	Details string `json:"details,omitzero"`
}

// Verify checks one receipt, as Verifier.Verify does.
func (r Receipt) Verify(trust *Trust) (Checkpoint, error) { return NewVerifier(trust).Verify(r) }

// A Verifier checks receipts against a Trust. It caches the latest notes, so that receipts
// which share a checkpoint share the cost of its signatures. It is safe for concurrent use.
type Verifier struct {
	trust *Trust

	mu    sync.Mutex
	notes [cachedNotes]cachedNote
	next  int // the slot to reuse
}

type cachedNote struct {
	roster int64
	text   string
	open   func() (Checkpoint, error) // runs once, however many callers arrive together
}

// NewVerifier returns a Verifier for trust.
func NewVerifier(trust *Trust) *Verifier { return &Verifier{trust: trust} }

// VerifyCurrent is Verify for a decision about to be acted on. It accepts only the latest roster,
// since nodes that were removed may still hold a majority of an earlier one's keys.
func (v *Verifier) VerifyCurrent(r Receipt) (Checkpoint, error) {
	if latest := v.trust.last().roster.Seq; r.Roster >= 1 && r.Roster < latest {
		return Checkpoint{}, fmt.Errorf("%w: it is %d, and the latest is %d", ErrSuperseded, r.Roster, latest)
	}
	return v.Verify(r)
}

// Verify checks a receipt under the roster that it names, current or past, and returns its checkpoint.
// Whether the record says what the caller expects is for the caller to check.
func (v *Verifier) Verify(r Receipt) (Checkpoint, error) {
	switch latest := v.trust.last().roster.Seq; {
	case r.Roster < 1:
		return Checkpoint{}, errors.New("the receipt names no roster")
	case r.Roster > latest:
		return Checkpoint{}, fmt.Errorf("%w: it is %d, and the latest known is %d", ErrUnknownRoster, r.Roster, latest)
	case len(r.Proof) > maxProofBytes:
		return Checkpoint{}, fmt.Errorf("the receipt's proof has %d bytes; the limit is %d", len(r.Proof), maxProofBytes)
	}
	p, err := tlogproof.Parse(r.Proof)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("read the receipt's proof: %w", err)
	}
	if r.Index < 0 || uint64(r.Index) != p.Index {
		return Checkpoint{}, fmt.Errorf("the receipt's index is %d, but its proof's is %d", r.Index, p.Index)
	}
	c, err := v.opener(r.Roster, p.Note)()
	if err != nil {
		return Checkpoint{}, err
	}
	if tlog.CheckRecord(p.Path, c.Size, c.Root, r.Index, recordHash(r.Record)) != nil {
		return Checkpoint{}, fmt.Errorf("the proof does not place this record at index %d of the signed journal", r.Index)
	}
	return c, nil
}

// recordHash is tlog.RecordHash without a copy of the record on the heap.
func recordHash(record string) tlog.Hash {
	return sha256.Sum256(append(append(make([]byte, 0, 2<<10), 0), record...))
}

// opener returns the function that opens a note under a roster, to be called with no lock held.
func (v *Verifier) opener(roster int64, text string) func() (Checkpoint, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for i := range v.notes {
		if n := &v.notes[i]; n.roster == roster && n.text == text {
			return n.open
		}
	}
	open := sync.OnceValues(func() (Checkpoint, error) { return OpenCheckpoint(text, v.trust.links[roster-1].roster) })
	v.notes[v.next] = cachedNote{roster, text, open}
	v.next = (v.next + 1) % cachedNotes
	return open
}
