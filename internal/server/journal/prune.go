package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/cain42/cain/internal/util/durable"
)

// Prune writes the records, the index and the state anew, under names that end in nextSuffix. Once
// the new state file exists the others are complete, and whoever finds it moves all three into place.
const nextSuffix = ".next"

const (
	pruneBatchBytes = 1 << 20
	// Appends wait only while the last records are copied: at most about pruneLockedRecords, unless
	// they arrive so fast that pruneRounds copies do not catch up.
	pruneLockedRecords = 256
	pruneRounds        = 16
	// pruneSyncBytes keeps the copy's unwritten pages few, since a sync of Raft's log may have to wait for them.
	pruneSyncBytes = 16 << 20
)

// ErrNotPruned reports a Prune that changed nothing, and may be tried again.
var ErrNotPruned = errors.New("journal: the archived records were not dropped")

// Pruned returns the label of the last Prune, or 0.
func (j *Journal) Pruned() int64 {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.pruned
}

// Prune replaces with a stub each record that drop selects, and frees its space. It copies what
// remains while appends and reads go on, and takes effect durably or not at all. The journal must have no holes.
// It calls mayWrite before each batch of the copy, and gives up at its first error.
func (j *Journal) Prune(label int64, drop func(index int64, record []byte) bool, mayWrite func() error) error {
	j.pruneMu.Lock()
	defer j.pruneMu.Unlock()
	p := &pruning{from: j, drop: drop, mayWrite: mayWrite, to: &Journal{index: table{width: offsetBytes}, end: headerBytes}}
	err := p.copyMost()
	if err == nil {
		err = p.finish(label)
	}
	if p.committed {
		p.oldReaders.Wait()
	}
	// These are the old files once they are replaced. Closing those frees their space, which may be slow.
	_, _ = p.to.records.Close(), p.to.index.Close()
	if !p.committed {
		return errors.Join(ErrNotPruned, err, j.removeNext())
	}
	return err
}

// A pruning is one call of Prune.
type pruning struct {
	from       *Journal
	to         *Journal // only its records, index and end are used
	drop       func(int64, []byte) bool
	mayWrite   func() error
	copied     int64
	synced     int64 // length of the new records file
	committed  bool
	oldReaders *sync.WaitGroup
}

func (j *Journal) path(name string) string { return filepath.Join(j.dir.Name(), name) }

func (j *Journal) reach(step string) {
	if j.onStep != nil {
		j.onStep(step)
	}
}

func (p *pruning) create(name string) (*os.File, error) {
	path := p.from.path(name + nextSuffix)
	if err := durable.Write(path, header(name, format)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func (p *pruning) copyMost() (err error) {
	if p.to.records, err = p.create(recordsFile); err != nil {
		return err
	}
	if p.to.index.File, err = p.create(indexFile); err != nil {
		return err
	}
	p.from.reach("created")
	for range pruneRounds {
		if err := p.copyRest(); err != nil {
			return err
		}
		p.from.reach("copied")
		if p.from.Size()-p.copied <= pruneLockedRecords {
			break
		}
	}
	return nil
}

// copyRest copies and syncs the records that the journal has now.
func (p *pruning) copyRest() error {
	var records [][]byte
	var held int
	size := p.from.Size()
	err := p.from.ScanAll(p.copied, size, func(index int64, record []byte) error {
		if !IsStub(record) && p.drop(index, record) {
			record = stubOf(record)
		}
		if records, held = append(records, record), held+len(record); held < pruneBatchBytes && len(records) < frameRecords && index < size-1 {
			return nil
		}
		err := p.write(records)
		records, held = records[:0], 0
		return err
	})
	if err != nil {
		return err
	}
	return p.sync()
}

func (p *pruning) write(records [][]byte) error {
	if err := p.mayWrite(); err != nil {
		return err
	}
	frames, offsets := encodeFrames(p.copied, records, p.from.useDictionary.Load())
	if _, err := p.to.records.WriteAt(frames, p.to.end); err != nil {
		return err
	}
	if err := p.to.writeOffsets(p.copied, p.to.end, offsets); err != nil {
		return err
	}
	p.copied += int64(len(records))
	if p.to.end += int64(len(frames)); p.to.end-p.synced >= pruneSyncBytes {
		return p.sync()
	}
	return nil
}

func (p *pruning) sync() error {
	p.synced = p.to.end
	return errors.Join(p.to.records.Sync(), p.to.index.Sync())
}

// finish holds off appends, copies the last records and replaces the files.
func (p *pruning) finish(label int64) error {
	j := p.from
	if err := j.Sync(); err != nil { // so that few hashes are left to sync below
		return err
	}
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if j.failed != nil {
		return j.failed
	}
	if err := p.copyRest(); err != nil {
		return err
	}
	s := j.current()
	s.End, s.pruned = p.to.end, label
	data, err := s.encode()
	if err := errors.Join(err, j.dir.Sync()); err != nil {
		return err
	}
	j.reach("complete")

	// From here on nobody knows, after an error, which files the next Open will choose.
	p.committed, p.oldReaders = true, new(sync.WaitGroup)
	if err := j.hashes.Sync(); err != nil {
		return j.fail(err)
	}
	if err := durable.Replace(j.path(stateFile+nextSuffix), data); err != nil {
		return j.fail(err)
	}
	j.reach("committed")
	if err := j.settlePrune(); err != nil {
		return j.fail(err)
	}
	// Opened again, so that errors give their present names.
	records, recordsErr := j.openFile(recordsFile, s.End)
	index, indexErr := j.openFile(indexFile, j.index.offset(s.Size))
	if err := errors.Join(recordsErr, indexErr, p.to.records.Close(), p.to.index.Close()); err != nil {
		_, _ = records.Close(), index.Close()
		return j.fail(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	p.to.records, p.to.index, p.oldReaders = j.records, j.index, j.readers
	j.records, j.index.File, j.readers, j.end, j.pruned = records, index, new(sync.WaitGroup), s.End, label
	return nil
}

// settlePrune completes a Prune that was committed, and removes what any other left.
func (j *Journal) settlePrune() error {
	if _, err := os.Stat(j.path(stateFile + nextSuffix)); errors.Is(err, fs.ErrNotExist) {
		return j.removeNext()
	}
	for _, name := range []string{recordsFile, indexFile, stateFile} {
		if err := os.Rename(j.path(name+nextSuffix), j.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("journal: %w", err)
		}
		if err := j.dir.Sync(); err != nil {
			return fmt.Errorf("journal: %w", err)
		}
		j.reach("moved " + name)
	}
	return nil
}

func (j *Journal) removeNext() error {
	return errors.Join(os.RemoveAll(j.path(recordsFile+nextSuffix)), os.RemoveAll(j.path(indexFile+nextSuffix)))
}
