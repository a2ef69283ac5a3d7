package journal

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// Frontier returns the hashes of the fewest complete subtrees that cover the first size records,
// largest first: one for each set bit of size. A snapshot carries it for Restore.
func (j *Journal) Frontier(size int64) ([]Hash, error) {
	if err := j.checkSizes(0, size); err != nil {
		return nil, err
	}
	return j.readNodes(frontierNodes(size))
}

// RootAt returns the root hash of the first size records.
func (j *Journal) RootAt(size int64) (Hash, error) {
	frontier, err := j.Frontier(size)
	if err != nil {
		return Hash{}, err
	}
	return tree{size, frontier}.root(), nil
}

// ProveRecord proves that record index is among the first size records. Hashes run from the leaf up.
func (j *Journal) ProveRecord(index, size int64) ([]Hash, error) {
	if index < 0 || index >= size {
		return nil, fmt.Errorf("%w: record %d is not among the first %d", ErrRange, index, size)
	}
	if err := j.checkSizes(index, size); err != nil {
		return nil, err
	}
	return tlog.ProveRecord(size, index, tlog.HashReaderFunc(j.readPositions))
}

// ProveTree proves that the first newSize records begin with the first oldSize.
// The proof is empty if oldSize is zero or equals newSize.
func (j *Journal) ProveTree(oldSize, newSize int64) ([]Hash, error) {
	if err := j.checkSizes(oldSize, newSize); err != nil || oldSize == 0 {
		return nil, err
	}
	return tlog.ProveTree(newSize, oldSize, tlog.HashReaderFunc(j.readPositions))
}

func (j *Journal) checkSizes(low, high int64) error {
	if size := j.Size(); low < 0 || low > high || high > size {
		return fmt.Errorf("%w: %d to %d, size %d", ErrRange, low, high, size)
	}
	return nil
}

func (j *Journal) readPositions(positions []int64) ([]Hash, error) {
	nodes := make([]node, len(positions))
	for i, position := range positions {
		nodes[i].level, nodes[i].n = tlog.SplitStoredHashIndex(position)
	}
	return j.readNodes(nodes)
}

// readNodes reads the disk with no lock held, so that a slow reader never delays Append.
func (j *Journal) readNodes(nodes []node) ([]Hash, error) {
	hashes := make([]Hash, len(nodes))
	var onDisk []int
	j.mu.RLock()
	holes := j.holes
	for i, n := range nodes {
		var found bool
		if hashes[i], found = j.recent.get(n); !found {
			onDisk = append(onDisk, i)
		}
	}
	j.mu.RUnlock()

	for _, i := range onDisk {
		// A hash is stored with its last record, or by the Restore that made the hole.
		last := nodes[i].records().To - 1
		for _, hole := range holes {
			if hole.From <= last && last < hole.To && !nodes[i].inFrontier(hole.To) {
				return nil, &MissingError{hole}
			}
		}
		value, err := j.hashes.read(nodes[i].position())
		if err != nil {
			return nil, err
		}
		hashes[i] = Hash(value)
	}
	return hashes, nil
}
