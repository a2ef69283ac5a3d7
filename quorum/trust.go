package quorum

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

const maxTrustBytes = 1 << 20

// A Trust is a verified chain of rosters, made by NewTrust or ParseTrust. It never changes.
type Trust struct {
	links []link // the roster with seq n is at n-1
}

type link struct {
	record contract.Signed
	digest string
	roster Roster
}

// ParseTrust reads trust.json: a cluster's first roster, as a signed record.
func ParseTrust(text []byte) (*Trust, error) {
	if len(text) > maxTrustBytes {
		return nil, fmt.Errorf("the trust file has %d bytes; the limit is %d", len(text), maxTrustBytes)
	}
	var first contract.Signed
	if err := cj1.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &first); err != nil {
		return nil, fmt.Errorf("the trust file is not a signed roster in UTF-8 JSON: %w", err)
	}
	return NewTrust(first)
}

// NewTrust starts a chain at a cluster's first roster, which one of its own admins must have signed.
// Anyone can make such a record, so it must come from a source that the caller trusts.
func NewTrust(first contract.Signed) (*Trust, error) {
	l, err := openRoster(first)
	switch {
	case err != nil:
		return nil, err
	case l.roster.Seq != 1:
		return nil, fmt.Errorf("trust starts at the cluster's first roster, not roster %d", l.roster.Seq)
	case !slices.Contains(l.roster.Admins, first.Key):
		return nil, errors.New("the first roster is not signed by one of its own admins")
	}
	return &Trust{[]link{l}}, nil
}

// Extend returns the chain with next at its end. An admin of the current roster must have signed
// next, which must name that roster and add or remove at most one voter.
func (t *Trust) Extend(next contract.Signed) (*Trust, error) {
	last := t.last()
	if !slices.Contains(last.roster.Admins, next.Key) {
		return nil, fmt.Errorf("the new roster is not signed by an admin of roster %d", last.roster.Seq)
	}
	l, err := openRoster(next)
	switch {
	case err != nil:
		return nil, err
	case l.roster.Cluster != last.roster.Cluster:
		return nil, fmt.Errorf("the new roster is for cluster %s, not %s", l.roster.Cluster, last.roster.Cluster)
	case l.roster.Seq != last.roster.Seq+1:
		return nil, fmt.Errorf("the new roster has seq %d, but the next is %d", l.roster.Seq, last.roster.Seq+1)
	case l.roster.PrevDigest != last.digest:
		return nil, fmt.Errorf("the new roster's prev_digest is not %s, the digest of roster %d", last.digest, last.roster.Seq)
	case changedVoters(last.roster, l.roster) > 1:
		return nil, errors.New("a roster may add or remove only one voter; to replace a node or its key, use two rosters")
	}
	return &Trust{append(slices.Clip(t.links), l)}, nil
}

// Follow returns the longer of t and records, a chain from the first roster. It fails if
// the two differ where both have a roster, as they do when a removed admin has signed one.
func (t *Trust) Follow(records []contract.Signed) (*Trust, error) {
	for i, record := range records {
		if i < len(t.links) {
			if digest, err := record.Digest(); err != nil || digest != t.links[i].digest {
				return nil, fmt.Errorf("roster %d is not the one that is already known; a removed admin may have signed it", i+1)
			}
			continue
		}
		var err error
		if t, err = t.Extend(record); err != nil {
			return nil, fmt.Errorf("verify roster %d: %w", i+1, err)
		}
	}
	return t, nil
}

// openRoster leaves it to the caller to decide whether the signer may sign rosters.
func openRoster(record contract.Signed) (link, error) {
	record.Body = bytes.Clone(record.Body)
	roster, err := contract.Open[Roster](record, contract.DomainRoster, record.Key)
	if err != nil {
		return link{}, fmt.Errorf("open the roster: %w", err)
	}
	if err := roster.Validate(); err != nil {
		return link{}, err
	}
	digest, err := record.Digest()
	return link{record, digest, roster}, err
}

func (t *Trust) last() link { return t.links[len(t.links)-1] }

// Cluster returns the cluster's id.
func (t *Trust) Cluster() string { return t.last().roster.Cluster }

// Current returns a copy of the latest roster.
func (t *Trust) Current() Roster { return t.last().roster.clone() }

// Records returns a copy of the signed rosters, oldest first.
func (t *Trust) Records() []contract.Signed {
	records := make([]contract.Signed, len(t.links))
	for i, l := range t.links {
		records[i] = l.record
		records[i].Body = bytes.Clone(l.record.Body)
	}
	return records
}
