//go:build chaos

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/clock"
	"github.com/cain42/cain/internal/util/disk"
)

// A harness injects the faults that the chaos harness asks for.
type harness struct {
	settings atomic.Pointer[control.Settings]
	// snapshotCreated is set once a snapshot has been created. A snapshot that is restored
	// after that is not the one that the node started from.
	snapshotCreated atomic.Bool
}

// attachHarness puts the node's network, clock and disk under the control of
// the process that writes its standard input, and ends the process when that closes.
func attachHarness(config *server.Config) error {
	input := json.NewDecoder(os.Stdin)
	var setup control.Setup
	if err := input.Decode(&setup); err != nil {
		return fmt.Errorf("this build runs only under the chaos harness: %w", err)
	}
	if setup.Bug != "" && !failpoint.Plant(setup.Bug) {
		return fmt.Errorf("the bug %q needs the build tag planted", setup.Bug)
	}
	h := &harness{}
	h.settings.Store(&setup.Settings)
	go h.applySettings(input)

	source := clock.System()
	source.Wall = func() time.Time { return time.Now().Add(h.settings.Load().ClockOffset) }
	config.Clock, config.Disk.Around, config.Dial = &source, h.around, dialThrough(setup.Proxy, config.ID)
	failpoint.OnReach = func(point failpoint.Point) { h.reach(string(point)) }
	return nil
}

func (h *harness) applySettings(input *json.Decoder) {
	for {
		var settings control.Settings
		if input.Decode(&settings) != nil {
			os.Exit(exitFailed)
		}
		h.settings.Store(&settings)
		emitEvent(control.Applied)
	}
}

func emitEvent(event control.Event) { fmt.Printf("%q\n", event) }

func (h *harness) reach(point string) {
	if point == h.settings.Load().CrashAt {
		emitEvent(control.Fired)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func (h *harness) around(step string, do func() error) error {
	switch settings := h.settings.Load(); step {
	case settings.FailAt:
		emitEvent(control.Fired)
		return syscall.ENOSPC
	case settings.HangAt:
		emitEvent(control.Fired)
		select {}
	}
	h.reach("before " + step)
	if err := do(); err != nil {
		return err
	}
	h.reach("after " + step)
	switch step {
	case disk.StepLogTrim:
		emitEvent(control.Trimmed)
	case disk.StepMarksSync:
		emitEvent(control.MarksSynced)
	case disk.StepSnapshotCreate:
		h.snapshotCreated.Store(true)
	case disk.StepJournalRestore:
		if h.snapshotCreated.Load() {
			emitEvent(control.Received)
		}
	}
	return nil
}

func dialThrough(proxy, id string) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", proxy)
		if err != nil {
			return nil, err
		}
		if _, err := fmt.Fprintln(conn, id, address); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}
}
