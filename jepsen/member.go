package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/failpoint/control"
)

// A member is one node, through all the processes that it runs as.
type member struct {
	clusterdir.Node
	cluster *cluster
	log     *os.File
	admin   *client.Client // reaches it past the proxies

	mu      sync.Mutex
	process *process // nil while it is down
	orders  control.Orders
	mayExit bool
	events  map[control.Event]int
}

type process struct {
	cmd     *exec.Cmd
	input   *json.Encoder
	pending int // orders that it has not confirmed
	exited  chan struct{}
}

func (m *member) String() string { return m.ID }

func (m *member) dataDir() string { return filepath.Join(m.cluster.dir, m.ID, "data") }

// start starts the node unless it runs, with no fault armed but its clock's.
// From then on, its exit is a finding unless mayExit.
func (m *member) start(mayExit bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		return nil
	}
	m.orders, m.mayExit = control.Orders{ClockOffset: m.orders.ClockOffset}, mayExit
	return m.spawn()
}

// spawn needs m.mu.
func (m *member) spawn() error {
	c := m.cluster
	cmd := exec.Command(c.binary, append([]string{"run", "--config", clusterdir.NodeConfigPath(c.dir, m.ID)}, c.flags...)...)
	cmd.Env, cmd.Stderr = []string{}, m.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the harness, which then ends its nodes
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return fmt.Errorf("start %s: %w", m, err)
	}
	m.process = &process{cmd: cmd, input: json.NewEncoder(input), exited: make(chan struct{})}
	go m.attend(m.process, output)
	return m.process.input.Encode(control.Setup{Proxy: c.peerProxy, Bug: c.bug, Orders: m.orders})
}

// attend counts a process's events, and judges its exit.
func (m *member) attend(p *process, output io.Reader) {
	defer close(p.exited)
	var event control.Event
	for decoder := json.NewDecoder(output); decoder.Decode(&event) == nil; {
		m.mu.Lock()
		if m.events[event]++; event == control.Obeyed {
			p.pending--
		}
		m.mu.Unlock()
	}
	status := p.cmd.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process = nil; m.mayExit {
		return
	}
	last := m.lastWords()
	if stoppedByDesign(last) {
		m.cluster.notef("%s stopped, and is started again: %s", m, last)
		status = m.spawn()
	}
	switch {
	case m.process != nil:
	case diverged.MatchString(last):
		m.cluster.findings.fatalf(checkRoots, "%s: %s", m, last)
	default:
		m.cluster.findings.fatalf(checkStopped, "%s (%v): %s", m, status, last)
	}
}

// diverged matches a node's words when its journal is not the others', or not what the log replays to.
var diverged = regexp.MustCompile(`differs? from the (majority|cluster)'s`)

// stoppedByDesign tells the stops that ask only for a restart. A machine that
// is busy enough brings either about.
func stoppedByDesign(lastWords string) bool {
	return strings.Contains(lastWords, "the disk has not answered") || strings.Contains(lastWords, "a transfer of the lead has blocked writes")
}

// lastWords returns the error that the node exited with, or else its log's last line.
func (m *member) lastWords() string {
	text, _ := os.ReadFile(m.log.Name())
	lines := bytes.Split(bytes.TrimSpace(text), []byte("\n"))
	for i := len(lines) - 1; i >= 0 && !bytes.Contains(lines[i], []byte(": started:")); i-- {
		if bytes.HasPrefix(lines[i], []byte("cainnode: ")) {
			return string(lines[i])
		}
	}
	return string(lines[len(lines)-1])
}

func (m *member) running() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process != nil
}

// signal reports whether there was a process to take it.
func (m *member) signal(signal syscall.Signal) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process != nil && m.process.cmd.Process.Signal(signal) == nil
}

// excuse lets the node exit.
func (m *member) excuse(mayExit bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mayExit = mayExit
}

// kill sends all the members SIGKILL at once, and reports whether all were running.
func kill(members ...*member) (all bool) {
	var killed []*process
	for _, m := range members {
		m.mu.Lock()
		if m.mayExit = true; m.process != nil {
			_ = m.process.cmd.Process.Kill() // it fails only for one that has exited
			killed = append(killed, m.process)
		}
		m.mu.Unlock()
	}
	for _, p := range killed {
		<-p.exited
	}
	return len(killed) == len(members)
}

func startAll(members []*member) (err error) {
	for _, m := range members {
		err = errors.Join(err, m.start(false))
	}
	return err
}

// order changes the node's orders, and waits until it follows them or is down.
func (m *member) order(ctx context.Context, change func(*control.Orders)) error {
	m.mu.Lock()
	change(&m.orders)
	p := m.process
	if p != nil {
		p.pending++
		_ = p.input.Encode(m.orders) // it fails only for one that has exited
	}
	m.mu.Unlock()
	return await(ctx, m.ID+" to take its orders", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return p == nil || m.process != p || p.pending == 0
	})
}

// count returns how often the node has reported an event.
func (m *member) count(event control.Event) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.events[event]
}

// expect returns a condition that holds once the node has reported an event n times more.
func (m *member) expect(event control.Event, n int) func() bool {
	before := m.count(event)
	return func() bool { return m.count(event) >= before+n }
}

// status is zero if the node does not answer.
func (m *member) status(ctx context.Context) api.NodeStatus { return m.admin.Status(ctx)[0].Status }
