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
)

// A harness carries out the orders of the chaos harness.
type harness struct {
	orders atomic.Pointer[control.Orders]
	// created says that a snapshot was begun, so that one which is loaded
	// afterwards is not the one that the node started from.
	created atomic.Bool
}

// attachHarness puts the node's network, clock and disk under the control of
// whoever holds its standard input, and ends the process when that closes.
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
	h.orders.Store(&setup.Orders)
	go h.obey(input)

	source := clock.System()
	source.Wall = func() time.Time { return time.Now().Add(h.orders.Load().ClockOffset) }
	config.Clock, config.Disk.Around, config.Dial = &source, h.around, dialThrough(setup.Proxy, config.ID)
	failpoint.OnReach = func(point failpoint.Point) { h.reach(string(point)) }
	return nil
}

func (h *harness) obey(input *json.Decoder) {
	for {
		var orders control.Orders
		if input.Decode(&orders) != nil {
			os.Exit(exitFailed)
		}
		h.orders.Store(&orders)
		tell(control.Obeyed)
	}
}

func tell(event control.Event) { fmt.Printf("%q\n", event) }

func (h *harness) reach(point string) {
	if point == h.orders.Load().CrashAt {
		tell(control.Fired)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func (h *harness) around(step string, do func() error) error {
	switch orders := h.orders.Load(); step {
	case orders.FailAt:
		tell(control.Fired)
		return syscall.ENOSPC
	case orders.HangAt:
		tell(control.Fired)
		select {}
	}
	h.reach("before " + step)
	if err := do(); err != nil {
		return err
	}
	h.reach("after " + step)
	switch step {
	case server.StepLogTrim:
		tell(control.Trimmed)
	case server.StepSnapshotCreate:
		h.created.Store(true)
	case server.StepJournalRestore:
		if h.created.Load() {
			tell(control.Received)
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
