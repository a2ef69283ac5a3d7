package exec

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// detached finds a command's processes that are outside its group. Each is a descendant
// of this process, which is their subreaper: either through the command, or through an
// orphan that carries the command's mark.
type detached struct {
	group int
	mark  []byte
	// known has the start time of each that was found, so that it is still attributed to
	// the command when its parent dies, and a reused pid is not mistaken for it.
	known map[int]string
}

func newDetached(group int, mark string) *detached {
	return &detached{group, []byte(mark), map[int]string{}}
}

type process struct {
	pid, parent, group int
	started            string
	zombie             bool
}

func (s *detached) alive() (pids []int) {
	children := processesByParent()
	var visit func(parent int, ours bool)
	visit = func(parent int, ours bool) {
		for _, p := range children[parent] {
			mine := ours || p.group == s.group || s.known[p.pid] == p.started || s.marked(p.pid)
			switch {
			case !mine:
				continue
			case p.group == s.group:
			case !p.zombie:
				s.known[p.pid], pids = p.started, append(pids, p.pid)
			case !ours && p.pid != s.group: // the leader has a waiter of its own
				_, _ = syscall.Wait4(p.pid, nil, syscall.WNOHANG, nil)
			}
			visit(p.pid, true)
		}
	}
	visit(os.Getpid(), false)
	return pids
}

func (s *detached) marked(pid int) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return bytes.Contains(environment, s.mark)
}

// processesByParent skips processes that end while it reads.
func processesByParent() map[int][]process {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// After the name in parentheses come fields 3 and up of proc_pid_stat(5).
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 20 {
			continue
		}
		p := process{pid: pid, started: string(fields[19]), zombie: fields[0][0] == 'Z'}
		p.parent, _ = strconv.Atoi(string(fields[1]))
		p.group, _ = strconv.Atoi(string(fields[2]))
		children[p.parent] = append(children[p.parent], p)
	}
	return children
}
