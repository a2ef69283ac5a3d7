package client

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// stateFileName is the state file of a profile, in the profile's folder.
const stateFileName = "client-state.json"

// savedState is what a client leaves for the next process. The Python client shares the file, and
// each keeps the fields that it doesn't know. A file that is missing, damaged or about another
// cluster counts as empty. Give a new field no omitempty, or it can never be cleared.
type savedState struct {
	Cluster string `json:"cluster"`
	// Endpoint is the last node that answered. It counts only if the client is configured with it.
	Endpoint string `json:"endpoint"`
	// Trust is the digest of the first roster. The fields below count only if it is the client's.
	Trust string `json:"trust"`
	// Checkpoint is the largest that a client has verified, and Conflict one that contradicted it. Both are signed notes.
	Checkpoint string `json:"checkpoint"`
	Conflict   string `json:"conflict"`
	// Rules is the rules version that the cluster was last found to follow, at RulesAt in Unix milliseconds.
	Rules   int64 `json:"rules"`
	RulesAt int64 `json:"rules_at"`

	Unknown jsontext.Value `json:",embed"`
}

// A stateFile is the state file of one cluster. With no path, nothing is saved.
type stateFile struct{ path, cluster, trust string }

// stateMu orders the updates of one process. lockFile orders those of different processes.
var stateMu sync.Mutex

// load takes the lock, since an update may be overwriting the file.
func (f stateFile) load() savedState {
	locked := lockFile(f.path, false)
	defer locked.Close()
	return f.read(locked != nil)
}

// read without the lock may see half of an overwrite, so it then goes on until it finds the same text twice.
func (f stateFile) read(locked bool) (state savedState) {
	text := f.text()
	for tries := 0; !locked && tries < 10; tries++ {
		before := text
		if text = f.text(); bytes.Equal(text, before) {
			break
		}
	}
	if json.Unmarshal(text, &state) != nil || state.Cluster != f.cluster {
		return savedState{Cluster: f.cluster}
	}
	return state
}

func (f stateFile) text() (text []byte) {
	// Opening a named pipe would block.
	if info, err := os.Stat(f.path); err == nil && info.Mode().IsRegular() {
		_ = parseFile(f.path, func(all []byte) error { text = all; return nil })
	}
	return text
}

// update saves the state if change reports that it changed something.
func (f stateFile) update(change func(*savedState) bool) error {
	if f.path == "" {
		return nil
	}
	stateMu.Lock()
	defer stateMu.Unlock()
	locked := lockFile(f.path, true)
	defer locked.Close()
	state := f.read(locked != nil)
	if !change(&state) {
		return nil
	}
	text, err := json.Marshal(state)
	if err != nil || overwrite(locked, text) {
		return err
	}
	return replaceFile(f.path, append(text, '\n'))
}

// blockSize is the most that one write puts in a file whole, even if its process is killed.
const blockSize = 4096

// overwrite replaces the text of a small file in place, which spares each hook call a new
// file and its disk block. It reports false if the file is nil, read-only or too large,
// or would have to grow: a crash or a full disk could then leave it cut short.
func overwrite(file *os.File, text []byte) bool {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > blockSize || int64(len(text)) >= info.Size() {
		return false
	}
	padding := bytes.Repeat([]byte(" "), int(info.Size())-len(text)-1)
	_, err = file.WriteAt(slices.Concat(text, padding, []byte("\n")), 0)
	return err == nil
}

// replaceFile is atomic, also among processes. It does not sync, which a call would have to wait for.
func replaceFile(path string, text []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_ = file.Chmod(0o644) // it has no secret, and other users may share the profile
	_, err = file.Write(text)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// recallPreferred starts the client at the node that the state file names.
func (c *Client) recallPreferred(state savedState) {
	at := int64(max(0, slices.IndexFunc(c.endpoints, func(e *endpoint) bool { return e.url == state.Endpoint })))
	c.preferred.Store(at)
	c.remembered.Store(at)
}

// rememberPreferred is called when a node has answered. If it fails, the next process only starts at another node.
func (c *Client) rememberPreferred() {
	if at := c.preferred.Load(); c.remembered.Swap(at) == at {
		return
	}
	_ = c.checkpoints.state.update(func(state *savedState) bool {
		before := state.Endpoint
		state.Endpoint = c.endpoints[c.remembered.Load()].url
		return state.Endpoint != before
	})
}
