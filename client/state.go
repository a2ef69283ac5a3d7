package client

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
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
}

// stateMu orders the updates of one process. Between processes, the last to write wins.
var stateMu sync.Mutex

// loadState also returns every field of the file, known or not.
func (c *Client) loadState() (state savedState, fields map[string]json.RawMessage) {
	// Opening a named pipe would block.
	if info, err := os.Stat(c.config.StateFile); err == nil && info.Mode().IsRegular() {
		err := parseFile(c.config.StateFile, func(text []byte) error {
			if err := json.Unmarshal(text, &fields); err != nil {
				return err
			}
			return json.Unmarshal(text, &state)
		})
		if err == nil && state.Cluster == c.Cluster() {
			return state, fields
		}
	}
	return savedState{Cluster: c.Cluster()}, map[string]json.RawMessage{}
}

// updateState replaces the file if change reports that it changed something.
func (c *Client) updateState(change func(*savedState) bool) error {
	if c.config.StateFile == "" {
		return nil
	}
	stateMu.Lock()
	defer stateMu.Unlock()
	state, fields := c.loadState()
	if !change(&state) {
		return nil
	}
	text, err := json.Marshal(state)
	if err == nil {
		err = json.Unmarshal(text, &fields)
	}
	if err == nil {
		text, err = json.Marshal(fields)
	}
	if err != nil {
		return err
	}
	return replaceFile(c.config.StateFile, append(text, '\n'))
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
func (c *Client) recallPreferred() {
	if c.config.StateFile == "" || len(c.endpoints) == 1 {
		return
	}
	state, _ := c.loadState()
	at := int64(max(0, slices.IndexFunc(c.endpoints, func(e *endpoint) bool { return e.url == state.Endpoint })))
	c.preferred.Store(at)
	c.remembered.Store(at)
}

// rememberPreferred is called when a node has answered. If it fails, the next process only starts at another node.
func (c *Client) rememberPreferred() {
	if at := c.preferred.Load(); c.remembered.Swap(at) == at {
		return
	}
	_ = c.updateState(func(state *savedState) bool {
		before := state.Endpoint
		state.Endpoint = c.endpoints[c.remembered.Load()].url
		return state.Endpoint != before
	})
}
