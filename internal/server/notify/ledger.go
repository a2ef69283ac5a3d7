package notify

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/internal/util/durable"
)

// A noticeID is the start of a digest of what a notice is about.
type noticeID uint64

func idOf(subject string) noticeID {
	sum := sha256.Sum256([]byte(subject))
	return noticeID(binary.BigEndian.Uint64(sum[:]))
}

// A Ledger has the delivered notices whose subjects still hold. It stays out of the Raft log, since it
// decides nothing: the leader hands each version to its peers, and losing it only repeats notices.
type Ledger struct {
	// Term is that of the leader that wrote it, and Version counts the changes.
	Term    uint64 `json:"term"`
	Version uint64 `json:"version"`
	// Delivered is by tenant, and sorted. It is replaced, never changed in place.
	Delivered map[string][]noticeID `json:"delivered"`
}

func (l Ledger) newerThan(other Ledger) bool {
	return l.Term > other.Term || l.Term == other.Term && l.Version > other.Version
}

// A ledgerFile is a node's Ledger. Its file is a CRC-32 and then JSON.
type ledgerFile struct {
	path   string
	log    hclog.Logger
	mu     sync.Mutex
	ledger Ledger
}

func openLedger(path string, log hclog.Logger) *ledgerFile {
	f := &ledgerFile{path: path, log: log}
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) &&
		(len(data) < 4 || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[4:]) || json.Unmarshal(data[4:], &f.ledger) != nil) {
		log.Warn("the list of delivered notices is damaged, and counts as empty", "file", path)
	}
	return f
}

func (f *ledgerFile) get() Ledger {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ledger
}

// adopt keeps the newer ledger, and returns it.
func (f *ledgerFile) adopt(other Ledger) Ledger {
	f.mu.Lock()
	defer f.mu.Unlock()
	if other.newerThan(f.ledger) {
		f.save(other)
	}
	return f.ledger
}

// update replaces the lists of some tenants, and reports whether that changed any.
func (f *ledgerFile) update(term uint64, tenants map[string][]noticeID) (changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := Ledger{max(term, f.ledger.Term), f.ledger.Version + 1, map[string][]noticeID{}}
	maps.Copy(next.Delivered, f.ledger.Delivered)
	for tenant, ids := range tenants {
		if ids = slices.Sorted(slices.Values(ids)); !slices.Equal(ids, next.Delivered[tenant]) {
			next.Delivered[tenant], changed = ids, true
		}
	}
	if changed {
		f.save(next)
	}
	return changed
}

func (f *ledgerFile) save(l Ledger) {
	f.ledger = l
	text, _ := json.Marshal(l) // strings and integers always encode
	if err := durable.Replace(f.path, append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(text)), text...)); err != nil {
		f.log.Warn("cannot save the list of delivered notices", "error", err)
	}
}
