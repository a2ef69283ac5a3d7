// Package highwater records how far a node, and each of its peers, has come in the Raft log.
//
// A log that has lost its newest writes looks like one that never had them. The marks are kept
// in another file, and written only after what they describe is on disk, so a log that is behind
// them has lost something. The file is one sector, overwritten in place, and is synced only now
// and then: after a power cut it may be older than the log, which is harmless.
package highwater

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"

	"github.com/cain42/cain/internal/util/durable"
)

const format = 1

// The file is contents, big-endian, and then its CRC-32.
type contents struct {
	Format uint32
	Own    Own
	Peers  [14]peer
}

type peer struct {
	ID peerID // zero in an unused place
	Mark
}

type peerID [8]byte

func idOf(name string) peerID {
	sum := sha256.Sum256([]byte(name))
	return peerID(sum[:])
}

func (c *contents) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, c) // it has a fixed size
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func (c *contents) decode(path string, data []byte) error {
	end := len(data) - crc32.Size
	if end < 4 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return fmt.Errorf("%s is damaged: its checksum does not match", path)
	}
	if found := binary.BigEndian.Uint32(data); found != format {
		return fmt.Errorf("%s has format %d, and this release reads %d; upgrade this node", path, found, format)
	}
	if end != binary.Size(c) {
		return fmt.Errorf("%s is damaged: it has the wrong length", path)
	}
	_, err := binary.Decode(data[:end], binary.BigEndian, c)
	return err
}

// A File holds the marks. It is safe for concurrent use.
type File struct {
	file *os.File

	mu       sync.Mutex
	contents contents
	unsynced bool
}

// Open opens the file, or creates one with no marks.
func Open(path string) (*File, error) {
	f := &File{contents: contents{Format: format}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = durable.Replace(path, f.contents.encode())
	} else if err == nil {
		err = f.contents.decode(path, data)
	}
	if err != nil {
		return nil, err
	}
	f.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	return f, err
}

// Own returns this node's marks.
func (f *File) Own() Own {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.contents.Own
}

// Peer returns a peer's mark, which is zero if none is known.
func (f *File) Peer(name string) Mark {
	id := idOf(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.contents.Peers {
		if p.ID == id {
			return p.Mark
		}
	}
	return Mark{}
}

// Raise lifts this node's marks.
func (f *File) Raise(to Own) error { return f.change(func(c *contents) { c.Own.Raise(to) }) }

// ForgetLast must be called before the end of the log is cut off.
func (f *File) ForgetLast() error {
	return errors.Join(f.change(func(c *contents) { c.Own.Last = Position{} }), f.file.Sync())
}

// RaisePeer lifts a peer's mark. If there is no room, the peer takes the place of the one that is
// furthest behind, which in time is a removed node.
func (f *File) RaisePeer(name string, to Mark) error {
	id := idOf(name)
	return f.change(func(c *contents) {
		lowest := &c.Peers[0]
		for i := range c.Peers {
			p := &c.Peers[i]
			if p.ID == id {
				p.raise(to)
				return
			}
			if lowest.ID != (peerID{}) && (p.ID == peerID{} || p.Committed.Before(lowest.Committed)) {
				lowest = p
			}
		}
		*lowest = peer{id, to}
	})
}

func (f *File) change(change func(*contents)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.contents
	if change(&f.contents); f.contents == before {
		return nil
	}
	f.unsynced = true
	_, err := f.file.WriteAt(f.contents.encode(), 0)
	return err
}

// Sync makes the marks durable, if they have changed.
func (f *File) Sync() error {
	f.mu.Lock()
	unsynced := f.unsynced
	f.unsynced = false
	f.mu.Unlock()
	if !unsynced {
		return nil
	}
	return f.file.Sync()
}

// Close syncs and closes the file.
func (f *File) Close() error { return errors.Join(f.Sync(), f.file.Close()) }
