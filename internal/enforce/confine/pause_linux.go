package confine

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// pauseTimeout bounds the wait for processes that keep continuing each other.
const pauseTimeout = 2 * time.Second

// states returns the state letter of each process inside but init, by its id there.
func (n *Namespaces) states() map[int]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests < 0 {
		return nil
	}
	states := map[int]byte{}
	proc := n.hostPath("/proc/")
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			stat, _ := os.ReadFile(proc + entry.Name() + "/stat")
			if end := bytes.LastIndexByte(stat, ')'); end > 0 && end+2 < len(stat) {
				states[pid] = stat[end+2]
			}
		}
	}
	return states
}

// Empty reports whether the command and all that it started have ended.
func (n *Namespaces) Empty() bool { return len(n.states()) == 0 }

// Pause stops every process inside, and returns when none is running.
func (n *Namespaces) Pause() error {
	n.pausing.Lock()
	defer n.pausing.Unlock()
	if n.beforePause == nil {
		n.beforePause = n.states()
	}
	for deadline := time.Now().Add(pauseTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, err := n.ask(nil, launch.Pause); err != nil {
			return err
		}
		// One that waits in the kernel, as after vfork, stops before it runs again.
		if !bytes.ContainsAny(slices.Collect(maps.Values(n.states())), "RS") {
			return nil
		}
	}
	return fmt.Errorf("some processes did not stop within %v", pauseTimeout)
}

// Resume continues the command's process group and what Pause stopped, but not the jobs that a shell inside had stopped.
func (n *Namespaces) Resume() error {
	n.pausing.Lock()
	defer n.pausing.Unlock()
	words := []string{launch.Resume}
	// Children go first, or a shell would find its job stopped and take the terminal from it.
	for _, pid := range slices.Backward(slices.Sorted(maps.Keys(n.states()))) {
		if n.beforePause != nil && n.beforePause[pid] != 'T' {
			words = append(words, strconv.Itoa(pid))
		}
	}
	n.beforePause = nil
	_, err := n.ask(nil, words...)
	return err
}
