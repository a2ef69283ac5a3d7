package details

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/signing/cj1"
)

var (
	// ErrMissing reports details that are not erased, and that neither this node nor a peer that answered has.
	ErrMissing = errors.New("no node that answered has its details")
	// ErrErasedSince reports details that were erased after the point that the caller asked about.
	ErrErasedSince = errors.New("details were erased in the meantime")
)

// A Ref is what a record says of its details.
type Ref struct {
	fsm.DetailsRef
	Digest string
}

// RefOf returns that of a record, if it has details.
func RefOf(index int64, record []byte) (ref Ref, has bool) {
	if !bytes.Contains(record, []byte(`"details_digest":`)) { // a caller's context may have that key too
		return ref, false
	}
	var r struct {
		At      int64  `json:"at"`
		Tenant  string `json:"tenant"`
		Mission string `json:"mission_id"`
		Digest  string `json:"details_digest"`
	}
	err := json.Unmarshal(record, &r)
	return Ref{fsm.DetailsRef{Tenant: r.Tenant, Mission: r.Mission, Index: index, At: r.At}, r.Digest}, err == nil && r.Digest != ""
}

// Matches reports whether text is the record's details.
func (r Ref) Matches(text []byte) bool { return contract.Digest(text) == r.Digest }

// A Reader reads a Store, and completes it from peers.
type Reader struct {
	*Store
	// Peers names the other nodes, and Ask calls one's Serve. Both are nil if there are none.
	Peers func() []string
	Ask   func(ctx context.Context, peer string, refs []fsm.DetailsRef) ([]string, error)
}

// maxServedBytes bounds an answer to a peer, beyond its last details.
const maxServedBytes = 1 << 20

// Serve returns the details of the first refs, with "" for those that are missing or erased.
func (s *Store) Serve(_ context.Context, refs []fsm.DetailsRef) (texts []string, err error) {
	erasures, size := s.Erasures(), 0
	for _, ref := range refs {
		var text []byte
		if erasures.Covering(ref) == 0 {
			if text, err = s.Get(ref.Index); err != nil {
				return nil, err
			}
		}
		if texts, size = append(texts, string(text)), size+len(text); size > maxServedBytes {
			break
		}
	}
	return texts, nil
}

// Fetch stores what the peers have of refs. It returns ErrMissing unless that is all.
func (r *Reader) Fetch(ctx context.Context, refs []Ref) error {
	var peers []string
	if r.Peers != nil {
		peers = r.Peers()
	}
	for _, peer := range peers {
		var err error
		if refs, err = r.fetchFrom(ctx, peer, refs); err != nil {
			return err
		}
	}
	if len(refs) > 0 {
		return ErrMissing
	}
	return nil
}

// fetchFrom returns the refs that the peer did not supply. Its error is the store's.
func (r *Reader) fetchFrom(ctx context.Context, peer string, refs []Ref) (left []Ref, _ error) {
	for len(refs) > 0 {
		asked := make([]fsm.DetailsRef, len(refs))
		for i, ref := range refs {
			asked[i] = ref.DetailsRef
		}
		texts, err := r.Ask(ctx, peer, asked)
		if err != nil || len(texts) == 0 || len(texts) > len(refs) {
			break
		}
		var found []fsm.Details
		for i, text := range texts {
			if refs[i].Matches([]byte(text)) {
				found = append(found, fsm.Details{DetailsRef: asked[i], Text: []byte(text)})
			} else {
				left = append(left, refs[i])
			}
		}
		if err := r.Put(found...); err != nil {
			return nil, err
		}
		refs = refs[len(texts):]
	}
	return append(left, refs...), nil //nolint:nilerr // a peer that fails supplies nothing
}

// Of returns a record's details as they were when the journal had size records. They are empty
// if it has none, or if one of those records erased them.
func (r *Reader) Of(ctx context.Context, index int64, record []byte, size int64) (string, error) {
	ref, has := RefOf(index, record)
	for fetched := false; has; fetched = true {
		// In this order, so that details which a purge has just removed count as erased.
		text, err := r.Get(index)
		switch erasure := r.Erasures().Covering(ref.DetailsRef); {
		case err != nil || erasure != 0 && erasure < size:
			return "", err
		case ref.Matches(text):
			return string(text), nil
		case erasure != 0:
			return "", ErrErasedSince
		case fetched:
			return "", fmt.Errorf("record %d: %w", index, ErrMissing)
		}
		if err := r.Fetch(ctx, []Ref{ref}); err != nil && !errors.Is(err, ErrMissing) {
			return "", err
		}
	}
	return "", nil
}

// Now is the size for Of that takes every erasure into account.
const Now = cj1.MaxInt

// Show returns a record for display, as api.Record.AddDetails leaves it.
func (r *Reader) Show(ctx context.Context, index int64, record []byte) ([]byte, error) {
	if _, has := RefOf(index, record); !has {
		return record, nil
	}
	text, err := r.Of(ctx, index, record, Now)
	if err != nil {
		return nil, err
	}
	return Merge(record, text)
}

// Merge is Show for details that have been read already.
func Merge(record []byte, text string) ([]byte, error) {
	var whole api.Record
	if err := errors.Join(cj1.UnmarshalLoose(record, &whole), whole.AddDetails(text)); err != nil || whole.DetailsDigest == "" {
		return record, err
	}
	return cj1.Marshal(&whole)
}
