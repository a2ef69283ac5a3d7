package confine

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// Listen accepts TCP connections at an address of the loopback inside. Port 0 picks a free one.
func (n *Namespaces) Listen(address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{Control: n.moveInside}
	return config.Listen(context.Background(), network(address), address.String())
}

// Dial connects to a TCP server inside.
func (n *Namespaces) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Control: n.moveInside}
	return dialer.DialContext(ctx, network(address), address.String())
}

func network(address netip.AddrPort) string {
	if address.Addr().Unmap().Is4() {
		return "tcp4"
	}
	return "tcp6"
}

// moveInside replaces a socket that is not yet bound or connected with one from init. A
// socket stays in the network namespace that it was made in.
func (n *Namespaces) moveInside(network, _ string, conn syscall.RawConn) error {
	family := unix.AF_INET6
	if network == "tcp4" {
		family = unix.AF_INET
	}
	fds, err := n.ask(nil, launch.Socket, strconv.Itoa(family))
	if err != nil {
		return err
	}
	defer unix.Close(fds[0])
	if err := unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return err
	}
	// The system's choice may be BBR, whose pacing only slows a loopback. Every kernel offers Reno.
	_ = unix.SetsockoptString(fds[0], unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	controlErr := conn.Control(func(fd uintptr) { err = unix.Dup3(fds[0], int(fd), unix.O_CLOEXEC) })
	return cmp.Or(controlErr, err)
}
