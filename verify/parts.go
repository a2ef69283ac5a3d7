package verify

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/replay"
)

// A File is an export, a part of one or a file of an archive, uncompressed. Its Name is for errors.
type File struct {
	Name   string
	Reader io.Reader
}

// Parts verifies files of one tenant as a whole. They may come in any order and overlap, but must leave
// no gap. If they start with the tenant's first record it checks all that Export does, and otherwise only
// what needs no earlier record: Report.First says which. Files from before a restore are accepted
// together with the RESTORE record that names their cluster. Its errors are those of Export.
func Parts(files []File, trust []byte, options Options) (*Report, error) {
	chain, err := openTrust(trust)
	if err != nil {
		return nil, err
	}
	w := &whole{chain: chain, options: options, restoredFrom: map[string][]*certificate.Chain{}, trustedFrom: math.MaxInt64}
	for _, file := range files {
		p, err := openPart(file, trust, chain.Cluster())
		if err == nil {
			err = w.add(p)
		}
		if err != nil {
			return nil, p.attribute(entry{line: max(p.in.number, 1), index: -1}, err)
		}
	}
	if len(w.parts) == 0 {
		return nil, errors.New("there is no file to verify")
	}
	slices.SortStableFunc(w.parts, func(a, b *part) int { return cmp.Compare(a.first, b.first) })
	if first := w.parts[0]; first.first == 1 && first.Tenant != "" {
		w.tenant = replay.New(first.Tenant, w.chain)
	}
	for i, p := range w.parts {
		if w.rememberFrom = math.MaxInt64; i+1 < len(w.parts) {
			w.rememberFrom = w.parts[i+1].first
		}
		if err := p.each(func(e entry) error { return w.take(p, e) }); err != nil {
			return nil, err
		}
	}
	return w.finish()
}

// A whole is the state of one call of Parts.
type whole struct {
	options Options
	parts   []*part
	// chain is the longest of the trusted cluster, and trustedFrom the first record in that cluster's files.
	chain       *certificate.Chain
	trustedFrom int64
	// restoredFrom has the clusters that each cluster's RESTORE records name, by its Origin.
	restoredFrom map[string][]*certificate.Chain

	tenant   *replay.Tenant // nil unless the records can be replayed
	report   *Report
	last     entry
	lastPart *part
	// latest has the hashes of the records up to the last that a later file may repeat: those from rememberFrom on.
	latest          [][sha256.Size]byte
	rememberFrom    int64
	skipped, erased int64
	// joined is the last file that was compared with the records before its own, and unjoined counts the comparisons that proved nothing.
	joined   *part
	unjoined int
}

func (w *whole) trusts(p *part) bool { return p.chain.Origin() == w.chain.Origin() }

func (w *whole) add(p *part) error {
	if len(w.parts) > 0 && p.Tenant != w.parts[0].Tenant {
		return failure.Foreign.Errorf("the file is of tenant %q, and another of %q; verify each tenant's files by themselves", p.Tenant, w.parts[0].Tenant)
	}
	w.parts = append(w.parts, p)
	if !w.trusts(p) {
		return nil
	}
	if !p.chain.Agrees(w.chain) {
		return failure.Roster.Errorf("the file's rosters are not those of another file")
	}
	if w.trustedFrom = min(w.trustedFrom, p.first); p.chain.Latest() > w.chain.Latest() {
		w.chain = p.chain
	}
	return nil
}

func (w *whole) take(p *part, e entry) error {
	r := e.record
	if !w.trusts(p) && r.Seq >= w.trustedFrom { // the restore may have lost it
		w.skipped++
		return nil
	}
	if origin := r.RestoredFrom(); origin != nil {
		w.restoredFrom[p.chain.Origin()] = append(w.restoredFrom[p.chain.Origin()], origin)
	}
	if last := w.last.record; last != nil {
		switch back := last.Seq - r.Seq; {
		case back >= int64(len(w.latest)) || back >= 0 && w.latest[int64(len(w.latest))-1-back] != sha256.Sum256([]byte(e.text)):
			return failure.Sequence.Errorf("another file has a different record %d", r.Seq)
		case back == 0:
			err := w.join(p, e)
			if e.checkpoint.Size > w.last.checkpoint.Size {
				w.last, w.lastPart = e, p
			}
			return err
		case back > 0:
			return nil
		case back < -1:
			return failure.Gap.Errorf("no file has the tenant's records %d to %d, between the journal indexes %d and %d", last.Seq+1, r.Seq-1, w.last.index, e.index)
		case e.index <= w.last.index || r.At < last.At:
			return failure.Sequence.Errorf("the journal has this record before the one that it follows here")
		}
		if err := w.join(p, e); err != nil {
			return err
		}
	}
	if w.tenant != nil {
		if err := w.tenant.Apply(r); err != nil {
			return err
		}
	}
	if r.Seq >= w.rememberFrom {
		w.latest = append(w.latest, sha256.Sum256([]byte(e.text)))
	} else {
		w.latest = w.latest[:0]
	}
	if w.report == nil {
		w.report = newReport(w.chain, e)
		w.report.First, w.report.FirstIndex = r.Seq, e.index
	}
	if w.report.count(r); r.Erased() {
		w.erased++
	}
	w.last, w.lastPart = e, p
	if w.options.Record != nil {
		w.options.Record(e.index, []byte(e.text))
	}
	if w.options.Progress != nil {
		w.options.Progress(w.report.Records, 0)
	}
	return nil
}

// join checks that the journal of a file's record e has the records so far. e repeats the last of them, or follows it.
func (w *whole) join(p *part, e entry) error {
	if p == w.lastPart || p == w.joined {
		return nil
	}
	w.joined = p
	join := w.last.checkpoint.PrefixOf(w.last.receipt).JoinTo(e.checkpoint.PrefixOf(e.receipt))
	switch restored := p.chain.Origin() != w.lastPart.chain.Origin(); {
	case join == certificate.DiffersBefore, join == certificate.DiffersAround && !restored, // a restore may lose what came between the two
		e.record.Seq == w.last.record.Seq && e.index != w.last.index:
		return failure.Checkpoint.Errorf("this file and %q are of different histories: their journals differ before this record", w.lastPart.name)
	case join != certificate.Extends:
		w.unjoined++
	}
	return nil
}

// checkOrigins requires that RESTORE records lead from each file's cluster to the trusted one.
func (w *whole) checkOrigins() error {
	known := []*certificate.Chain{w.chain}
	for i := 0; i < len(known); i++ {
		known = append(known, w.restoredFrom[known[i].Origin()]...)
		delete(w.restoredFrom, known[i].Origin())
	}
	for _, p := range w.parts {
		if !slices.ContainsFunc(known, p.chain.Agrees) {
			return p.attribute(entry{line: 1, index: -1}, failure.Foreign.Errorf(
				"the file is of cluster %q, the trust file of %q, and no RESTORE record in the files leads from one to the other", p.Cluster, w.chain.Cluster()))
		}
	}
	return nil
}

func (w *whole) finish() (*Report, error) {
	if err := w.checkOrigins(); err != nil {
		return nil, err
	}
	var err error
	challenge, marked := w.options.Challenge, w.lastPart.marked() && w.last.record.Kind == "AUDIT_MARK"
	if w.tenant != nil && (marked || challenge != "") {
		err = w.tenant.Finish(challenge)
	} else if challenge != "" && w.last.record.MarkChallenge() != challenge {
		err = failure.Challenge.Errorf("the last record is not an audit mark with the challenge %q, so the files may be older ones", challenge)
	}
	if err != nil {
		return nil, w.lastPart.attribute(w.last, err)
	}
	r, end := w.report, newReport(w.chain, w.last)
	r.CheckpointSize, r.CheckpointRoot, r.Roster, r.Signers = end.CheckpointSize, end.CheckpointRoot, end.Roster, end.Signers
	r.Last, r.LastIndex = w.last.record.Seq, w.last.index
	w.describe(marked)
	return r, nil
}
