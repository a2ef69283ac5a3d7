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

// pauseTimeout bounds the wait for processes that cannot be held.
const pauseTimeout = 2 * time.Second

// states returns the state letter of each process inside but init, by its id there.
func (n *Namespaces) states() map[int]byte { return n.statesIn("/proc/") }

// threads does so for each of their threads.
func (n *Namespaces) threads() map[int]byte {
	threads := n.states()
	for _, pid := range slices.Collect(maps.Keys(threads)) {
		maps.Copy(threads, n.statesIn(fmt.Sprintf("/proc/%d/task/", pid)))
	}
	return threads
}

// statesIn gives the state X to one that ends meanwhile.
func (n *Namespaces) statesIn(folder string) map[int]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests < 0 {
		return nil
	}
	states := map[int]byte{}
	proc := n.hostPath(folder)
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			states[pid] = 'X'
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

// Pause stops every process inside, and returns when none can run before Resume, which must also follow an error.
// It fails while a debugger is at work inside, and where the system forbids ptrace.
func (n *Namespaces) Pause() error {
	n.pausing.Lock()
	defer n.pausing.Unlock()
	if n.beforePause == nil {
		n.beforePause, n.held = n.states(), map[int]bool{}
	}
	var last map[int]byte
	const leastPasses = 100 // so that a machine that stalls does not use up the time
	for pass, deadline := 0, time.Now().Add(pauseTimeout); pass < leastPasses || time.Now().Before(deadline); pass++ {
		if _, err := n.ask(nil, launch.Pause); err != nil {
			return err
		}
		// A single list could miss a process that is being started.
		threads := n.threads()
		if n.hold(threads) && maps.Equal(threads, last) {
			return nil
		}
		last = threads
		time.Sleep(time.Millisecond)
	}
	return fmt.Errorf("some processes could not be stopped within %v: a debugger may have them, or the system forbids ptrace", pauseTimeout)
}

// hold has init hold the threads, and reports whether all of them were held and at rest already.
func (n *Namespaces) hold(threads map[int]byte) bool {
	all := true
	for id, state := range threads {
		if state != 'Z' && !n.held[id] {
			_, err := n.ask(nil, launch.Hold, strconv.Itoa(id))
			n.held[id], all = err == nil, false
		}
		// One that waits in the kernel, as after vfork, stops before it runs again.
		all = all && (state == 't' || state == 'D' || state == 'Z')
	}
	return all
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
