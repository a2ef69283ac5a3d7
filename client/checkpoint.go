package client

import (
	"encoding/base64"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
)

// saveInterval is the least time between two writes of a newer checkpoint to the state file.
const saveInterval = time.Second

// A seenCheckpoint is a checkpoint that the client, or an earlier process, verified. It is not changed in place.
type seenCheckpoint struct {
	note   string // "" if there is none yet
	size   int64
	root   string
	header []string
	// history is replaced when the client goes on after a fork. Checkpoints of different histories are not compared.
	history *history
}

type history struct {
	// conflict is the note of a receipt that contradicted this history. While it is set, no action is allowed.
	conflict atomic.Pointer[string]
}

// newSeen does not check the signatures: those of a note from the state file matter only if it conflicts with a receipt.
func newSeen(note string, h *history) *seenCheckpoint {
	if lines := strings.SplitN(note, "\n", 4); len(lines) == 4 && len(note) <= api.MaxNoteBytes {
		if size, err := strconv.ParseInt(lines[1], 10, 64); err == nil && size > 0 {
			return &seenCheckpoint{note, size, lines[2], []string{base64.StdEncoding.EncodeToString([]byte(note))}, h}
		}
	}
	return &seenCheckpoint{history: h}
}

// checkpoints keeps the largest checkpoint that a client has verified.
type checkpoints struct {
	state stateFile
	last  atomic.Pointer[seenCheckpoint]
	// mu orders the changes of last and of its history.
	mu sync.Mutex

	saveMu  sync.Mutex
	savedAt time.Time
	timer   *time.Timer
	unsaved atomic.Bool
}

func (k *checkpoints) recall(state savedState) {
	last := newSeen("", new(history))
	if state.Trust == k.state.trust {
		if last = newSeen(state.Checkpoint, last.history); last.note != "" && state.Conflict != "" {
			last.history.conflict.Store(&state.Conflict)
		}
	}
	k.last.Store(last)
}

func (k *checkpoints) advance(to *seenCheckpoint) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	last := k.last.Load()
	if to.history != last.history || to.size <= last.size || last.history.conflict.Load() != nil {
		return false
	}
	k.last.Store(to)
	return true
}

// restart begins a new history at a note, which may be "", unless the client has already left that one.
func (k *checkpoints) restart(from *history, note string) bool {
	k.mu.Lock()
	first := k.last.Load().history == from
	if first {
		k.last.Store(newSeen(note, new(history)))
	}
	k.mu.Unlock()
	if first {
		k.overwrite()
	}
	return first
}

// saveSoon saves at once if it has not done so lately, so that a short-lived process needs no Close.
func (k *checkpoints) saveSoon() {
	if k.state.path == "" || k.unsaved.Swap(true) {
		return
	}
	k.saveMu.Lock()
	wait := saveInterval - time.Since(k.savedAt)
	if wait > 0 {
		k.timer = time.AfterFunc(wait, k.save)
	}
	k.saveMu.Unlock()
	if wait <= 0 {
		k.save()
	}
}

// save leaves a larger checkpoint in the file, and one that a receipt has contradicted.
// If it fails, the next process only knows less.
func (k *checkpoints) save() {
	k.saveMu.Lock()
	defer k.saveMu.Unlock()
	if !k.unsaved.Load() {
		return
	}
	if k.timer != nil {
		k.timer.Stop()
	}
	k.savedAt = time.Now()
	k.unsaved.Store(false)
	_ = k.state.update(func(state *savedState) bool {
		last, saved := k.last.Load(), newSeen(state.Checkpoint, nil)
		if state.Trust == k.state.trust && saved.note != "" && (state.Conflict != "" || saved.size >= last.size) {
			return false
		}
		return k.fill(state)
	})
}

// overwrite saves the checkpoint whatever the file has.
func (k *checkpoints) overwrite() { _ = k.state.update(k.fill) }

func (k *checkpoints) fill(state *savedState) bool {
	last := k.last.Load()
	state.Trust, state.Checkpoint, state.Conflict = k.state.trust, last.note, ""
	if conflict := last.history.conflict.Load(); conflict != nil {
		state.Conflict = *conflict
	}
	return true
}
