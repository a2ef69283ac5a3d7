package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A damage changes the data folder of a stopped node.
type damage struct {
	// apply says what it did.
	apply func(random *rand.Rand, f folder) (string, error)
	// needsOlder says that apply reads the folder's older copy.
	needsOlder bool
	// cutsLog says that it takes synced writes from the log, and leaves the other files.
	cutsLog bool
}

var (
	flippedBit    = damage{apply: flipAnyBit}
	flippedVoter  = damage{apply: flipVoter}
	blankTail     = damage{apply: blankLogTail, needsOlder: true, cutsLog: true}
	rolledBackLog = damage{apply: rollBackLog, needsOlder: true, cutsLog: true}
	olderFolder   = damage{apply: restoreOlder, needsOlder: true}
)

// A folder is a node's data, and the copies that the harness made of it while the node was stopped.
type folder struct {
	id                  string
	data, older, latest string
}

func (m *member) folder() folder {
	data := m.dataDir()
	return folder{m.ID, data, data + "-older", data + "-latest"}
}

func (f folder) removeCopies() error {
	return errors.Join(os.RemoveAll(f.older), os.RemoveAll(f.latest))
}

// copyOver replaces a file or a folder.
func copyOver(to, from string) error {
	info, err := os.Stat(from)
	if err := errors.Join(err, os.RemoveAll(to)); err != nil {
		return err
	}
	if info.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	data, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, data, 0o600))
}

// flipAnyBit gives each file that is not empty the same chance, whatever its size.
func flipAnyBit(random *rand.Rand, f folder) (string, error) {
	var names []string
	if err := fs.WalkDir(os.DirFS(f.data), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			names = append(names, name)
		}
		return err
	}); err != nil {
		return "", err
	}
	name := pick(random, names...)
	path := filepath.Join(f.data, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	at := random.IntN(len(data))
	if random.IntN(4) > 0 { // most zeros are space that is not in use
		at = random.IntN(max(len(bytes.TrimRight(data, "\x00")), 1))
		for at > 0 && data[at] == 0 {
			at--
		}
	}
	bit := random.IntN(8)
	data[at] ^= 1 << bit
	return fmt.Sprintf("bit %d of byte %d of %s", bit, at, name), os.WriteFile(path, data, 0o600)
}

var voterID = regexp.MustCompile(`"ID":"(n\d+)"`)

// flipVoter flips a bit of an id in the snapshot's list of voters. If one bit can turn another
// node's id into this node's, it flips that one, and Raft would count the node's own vote twice.
func flipVoter(random *rand.Rand, f folder) (string, error) {
	paths, err := filepath.Glob(filepath.Join(f.data, "snapshots", "*[0-9]", "meta.json"))
	if len(paths) == 0 {
		return "", errors.Join(errors.New("it has no snapshot"), err)
	}
	var what []string
	for _, path := range paths { // a crash can leave two
		data, err := os.ReadFile(path)
		found := voterID.FindAllSubmatch(data, -1)
		if len(found) == 0 {
			return "", errors.Join(fmt.Errorf("%s lists no voter", path), err)
		}
		from := string(pick(random, found...)[1])
		to := []byte(from)
		to[len(to)-1] ^= 1
		for _, match := range found {
			if oneBitApart(string(match[1]), f.id) {
				from, to = string(match[1]), []byte(f.id)
			}
		}
		if err := os.WriteFile(path, bytes.Replace(data, fmt.Appendf(nil, `"ID":%q`, from), fmt.Appendf(nil, `"ID":%q`, to), 1), 0o600); err != nil {
			return "", err
		}
		what = append(what, fmt.Sprintf("%s reads %s in meta.json", from, to))
	}
	return strings.Join(what, ", "), nil
}

func oneBitApart(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	count := 0
	for i := range len(a) {
		count += bits.OnesCount8(a[i] ^ b[i])
	}
	return count == 1
}

// newestLog returns the name of bolt's file, or of the last segment that has data.
func newestLog(dir string) (name string, data []byte, err error) {
	names, err := fs.Glob(os.DirFS(dir), "raft/*.[ld][ob]*") // NUMBER.log or raft.db
	for _, name := range slices.Backward(names) {
		if data, err = os.ReadFile(filepath.Join(dir, name)); err != nil || !isBlank(data) {
			return name, data, err
		}
	}
	return "", nil, errors.Join(errors.New("it has no log"), err)
}

func isBlank(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// blankLogTail zeroes the last blocks that were written since the older copy. In a segment
// those are the newest writes, and in bolt's file some of the recent ones.
func blankLogTail(random *rand.Rand, f folder) (string, error) {
	const blockBytes = 4096
	name, data, err := newestLog(f.data)
	if err != nil {
		return "", err
	}
	older, err := os.ReadFile(filepath.Join(f.older, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	blanked, wanted := 0, 1+random.IntN(20)
	for at := len(data)/blockBytes*blockBytes - blockBytes; at >= 0 && blanked < wanted; at -= blockBytes {
		if block := data[at : at+blockBytes]; !isBlank(block) && !bytes.HasPrefix(older[min(at, len(older)):], block) {
			clear(block)
			blanked++
		}
	}
	if blanked == 0 {
		return "", fmt.Errorf("%s has not changed", name)
	}
	return fmt.Sprintf("%d blocks of %s are blank", blanked, name), os.WriteFile(filepath.Join(f.data, name), data, 0o600)
}

// rollBackLog restores the older copy of the log store, or only of its newest file.
func rollBackLog(random *rand.Rand, f folder) (string, error) {
	name, _, err := newestLog(f.data)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(f.older, name)); err != nil || random.IntN(3) > 0 {
		name = "raft"
	}
	return "an older " + name, copyOver(filepath.Join(f.data, name), filepath.Join(f.older, name))
}

func restoreOlder(_ *rand.Rand, f folder) (string, error) {
	return "an older folder", copyOver(f.data, f.older)
}
