//go:build !linux

package confine

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
)

// Probe always fails: only Linux has namespaces.
func Probe() error {
	return &Unavailable{
		Reason: "it takes Linux's namespaces and Landlock",
		Remedy: "use a Linux virtual machine, such as one of Lima or OrbStack; without one, the hooks and `cainctl exec` still check each command",
	}
}

// AllowNamespaces always fails: only Linux has AppArmor.
func AllowNamespaces(context.Context) (profile string, err error) { return "", Probe() }

// Namespaces cannot be made here.
type Namespaces struct{}

// Isolate always fails.
func (p *Policy) Isolate() (*Namespaces, error) { return nil, Probe() }

// Listen always fails.
func (*Namespaces) Listen(netip.AddrPort) (net.Listener, error) { return nil, errors.ErrUnsupported }

// Dial always fails.
func (*Namespaces) Dial(context.Context, netip.AddrPort) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

// OpenTerminal always fails.
func (*Namespaces) OpenTerminal() (master, slave *os.File, err error) {
	return nil, nil, errors.ErrUnsupported
}

// Start always fails.
func (*Namespaces) Start(Spec) error { return errors.ErrUnsupported }

// Statuses returns nil.
func (*Namespaces) Statuses() <-chan syscall.WaitStatus { return nil }

// Signal always fails.
func (*Namespaces) Signal(syscall.Signal) error { return errors.ErrUnsupported }

// Pause always fails.
func (*Namespaces) Pause() error { return errors.ErrUnsupported }

// Resume always fails.
func (*Namespaces) Resume() error { return errors.ErrUnsupported }

// Empty is always true.
func (*Namespaces) Empty() bool { return true }

// Kill does nothing.
func (*Namespaces) Kill() {}

// KeepGuards always fails.
func (*Namespaces) KeepGuards(context.Context, func(string)) error { return errors.ErrUnsupported }
