package journal

import (
	"fmt"
	"math/bits"
	"slices"
)

// Restore brings the journal in line with a snapshot's size and Frontier. It takes effect durably
// or not at all, and may be repeated.
//
// A journal that is at least as long and agrees is kept as it is. A shorter one continues from size,
// with a hole behind it. One that differs gets a *MismatchError: here if the frontier shows it,
// otherwise from the first Fill. A size inside a hole cannot be checked, and gets a *MissingError.
func (j *Journal) Restore(size int64, frontier []Hash) error {
	if size < 0 || size > maxSize || len(frontier) != bits.OnesCount64(uint64(size)) {
		return fmt.Errorf("journal: a frontier of %d hashes does not match size %d", len(frontier), size)
	}
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if j.failed != nil {
		return j.failed
	}
	target := tree{size, slices.Clone(frontier)}
	if err := j.compareFrontier(target); err != nil {
		return err
	}
	if size > j.tip.size {
		return j.skipTo(target)
	}
	// Raft is about to drop the entries from which an unsynced tail could be derived again.
	if err := j.commit(j.current()); err != nil {
		return j.fail(err)
	}
	return nil
}

// compareFrontier checks those of t's subtrees that end within the journal.
func (j *Journal) compareFrontier(t tree) error {
	size := j.Size()
	nodes := slices.DeleteFunc(frontierNodes(t.size), func(n node) bool { return n.records().To > size })
	local, err := j.readNodes(nodes)
	if err != nil {
		return err
	}
	for i, n := range nodes {
		if local[i] != t.frontier[i] {
			return &MismatchError{n.records()}
		}
	}
	return nil
}

// skipTo moves the tip forward. Until the state file is replaced, all that it has written lies
// beyond the synced lengths, where Open cuts it off.
func (j *Journal) skipTo(target tree) error {
	if err := j.resizeTables(target.size); err != nil {
		return j.fail(err)
	}
	for i, n := range frontierNodes(target.size) {
		if n.records().To <= j.tip.size {
			continue
		}
		if err := j.writeHashes(n.position(), target.frontier[i:i+1]); err != nil {
			return j.fail(err)
		}
	}
	// Adjacent holes are not merged: each is checked against the frontier at its own end.
	holes := append(slices.Clone(j.holes), Range{j.tip.size, target.size})
	if err := j.commit(state{summary{target.size, j.end, target.root()}, holes, j.pruned}); err != nil {
		return j.fail(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tip, j.holes = target, holes
	j.recent.addFrontier(target)
	return nil
}

// shrink returns holes without filled, which begins one of them.
func shrink(holes []Range, filled Range) []Range {
	var left []Range
	for _, hole := range holes {
		if hole.From == filled.From {
			hole.From = filled.To
		}
		if hole.From < hole.To {
			left = append(left, hole)
		}
	}
	return left
}
