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
	"sync/atomic"
	"syscall"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/failpoint/control"
)

// A member is one node, across all restarts of its process.
type member struct {
	clusterdir.Node
	cluster *cluster
	log     *os.File
	admin   *client.Client // connects directly, not through a proxy
	old     atomic.Bool    // it runs the previous release
	// damaged says that the harness has damaged its folder, so that it may stop and say so.
	damaged atomic.Bool
	// mayLackCertificate says that it holds the first history of a fork that the harness caused, and lost power.
	mayLackCertificate atomic.Bool
	logStart           atomic.Int64 // where its last process began in the log

	mu       sync.Mutex
	process  *process // nil while it is down
	settings control.Settings
	mayExit  bool
	events   map[control.Event]int
}

type process struct {
	cmd     *exec.Cmd
	input   *json.Encoder
	pending int // settings updates that it has not confirmed
	exited  chan struct{}
}

func (m *member) String() string { return m.ID }

func (m *member) dataDir() string { return filepath.Join(m.cluster.dir, m.ID, "data") }

// start starts the node unless it runs, with no fault armed except its clock offset.
// From then on, its exit is a violation unless mayExit.
func (m *member) start(mayExit bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		return nil
	}
	m.settings, m.mayExit = control.Settings{ClockOffset: m.settings.ClockOffset}, mayExit
	return m.spawn()
}

// spawn starts the process. The caller holds m.mu.
func (m *member) spawn() error {
	c := m.cluster
	binary := c.binary
	if m.old.Load() {
		binary = c.oldBinary
	}
	info, err := m.log.Stat()
	if err != nil {
		return err
	}
	m.logStart.Store(info.Size())
	cmd := exec.Command(binary, append([]string{"run", "--config", clusterdir.NodeConfigPath(c.dir, m.ID)}, c.flags...)...)
	cmd.Env, cmd.Stderr = []string{}, m.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the harness, which then ends its nodes
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return fmt.Errorf("start %s: %w", m, err)
	}
	m.process = &process{cmd: cmd, input: json.NewEncoder(input), exited: make(chan struct{})}
	go m.monitor(m.process, output)
	return m.process.input.Encode(control.Setup{Proxy: c.peerProxy, Bug: c.bug, Settings: m.settings})
}

// oldApplied is the previous release's name for control.Applied. The rest of its protocol is the same.
const oldApplied control.Event = "obeyed"

// monitor counts a process's events, and reports an unexpected exit.
func (m *member) monitor(p *process, output io.Reader) {
	defer close(p.exited)
	var event control.Event
	for decoder := json.NewDecoder(output); decoder.Decode(&event) == nil; {
		if event == oldApplied {
			event = control.Applied
		}
		m.mu.Lock()
		if m.events[event]++; event == control.Applied {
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
	last := m.exitMessage()
	if stoppedByDesign(last) {
		m.cluster.logf("%s stopped, and is started again: %s", m, last)
		status = m.spawn()
	}
	switch {
	case m.process != nil, m.hadCause(last):
	case diverged.MatchString(last):
		m.cluster.violations.fatalf(checkRoots, "%s: %s", m, last)
	default:
		m.cluster.violations.fatalf(checkStopped, "%s (%v): %s", m, status, last)
	}
}

// hadCause reports whether what the harness did to the node explains its exit.
func (m *member) hadCause(exitMessage string) bool {
	return m.damaged.Load() && reportsDamage.MatchString(exitMessage) ||
		m.mayLackCertificate.Load() && strings.Contains(exitMessage, "no certificate supports this one")
}

// diverged matches a node's error when its journal differs from the other nodes', or from
// the result of replaying the log.
var diverged = regexp.MustCompile(`differs? from the (majority|cluster)'s`)

// reportsDamage matches the errors with which a damaged node may stop.
var reportsDamage = regexp.MustCompile(`^cainnode: .*(is damaged|or damaged|has lost data)`)

// stoppedByDesign reports whether an exit is one of the two that only call for a restart.
// A heavily loaded machine can cause either.
func stoppedByDesign(exitMessage string) bool {
	return strings.Contains(exitMessage, "the disk has not answered") || strings.Contains(exitMessage, "has blocked writes")
}

// exitMessage returns the error that the node exited with, or else its log's last line.
func (m *member) exitMessage() string {
	text, _ := os.ReadFile(m.log.Name())
	lines := bytes.Split(bytes.TrimSpace(text[min(m.logStart.Load(), int64(len(text))):]), []byte("\n"))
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

// signal reports whether there was a process to receive it.
func (m *member) signal(signal syscall.Signal) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process != nil && m.process.cmd.Process.Signal(signal) == nil
}

// allowExit sets whether the node may exit without causing a violation.
func (m *member) allowExit(mayExit bool) {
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

// updateSettings changes the node's settings, and waits until it has applied them or is down.
func (m *member) updateSettings(ctx context.Context, change func(*control.Settings)) error {
	m.mu.Lock()
	change(&m.settings)
	p := m.process
	if p != nil {
		p.pending++
		_ = p.input.Encode(m.settings) // it fails only for one that has exited
	}
	m.mu.Unlock()
	return await(ctx, m.ID+" to apply its settings", func() bool {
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

// expect returns a condition that is true once the node has reported an event n times more.
func (m *member) expect(event control.Event, n int) func() bool {
	before := m.count(event)
	return func() bool { return m.count(event) >= before+n }
}

// status is zero if the node does not answer.
func (m *member) status(ctx context.Context) api.NodeStatus { return m.admin.Status(ctx)[0].Status }
