package run

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
)

// A Port is one of the command's own, and the port of the host's loopback that leads to it.
type Port struct {
	Host   uint16 `json:"host"`
	Inside uint16 `json:"inside"`
}

// ParsePort reads [HOSTPORT:]PORT.
func ParsePort(text string) (Port, error) {
	host, inside, two := strings.Cut(strings.TrimSpace(text), ":")
	if !two {
		inside = host
	}
	h, _ := strconv.ParseUint(host, 10, 32) // 0 is refused too
	i, _ := strconv.ParseUint(inside, 10, 32)
	if min(h, i) == 0 || max(h, i) > 65535 {
		return Port{}, fmt.Errorf("%.80q is not PORT or HOSTPORT:PORT, with ports from 1 to 65535", text)
	}
	return Port{uint16(h), uint16(i)}, nil
}

// A dialer connects to an address inside the sandbox.
type dialer func(context.Context, netip.AddrPort) (net.Conn, error)

// publish relays the listener's connections to a port inside, and returns once ctx has ended and all are closed.
func publish(ctx context.Context, listener net.Listener, port uint16, dial dialer) {
	var relays sync.WaitGroup
	defer relays.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		outside, err := listener.Accept()
		if err != nil {
			return
		}
		relays.Go(func() {
			defer outside.Close()
			inside, err := dial(ctx, loopbackPort(port))
			if err != nil { // a server that listens on "localhost" may have taken only the IPv6 address
				if inside, err = dial(ctx, netip.AddrPortFrom(netip.IPv6Loopback(), port)); err != nil {
					return
				}
			}
			defer inside.Close()
			defer context.AfterFunc(ctx, func() { outside.Close(); inside.Close() })()
			var other sync.WaitGroup
			other.Go(func() { relay(inside, outside) })
			relay(outside, inside)
			other.Wait()
		})
	}
}

// relay passes on the end of one direction, and leaves the other open unless this one failed.
func relay(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
		to.Close()
	}
}
