package testcluster

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Ports come from below the range that the kernel hands out by itself.
const firstPort, lastPort = 12000, 30000

// ReservePorts returns the first of count consecutive loopback TCP ports, which
// no other caller gets until the test ends, in this process or another. The
// reservation is the UDP port of the same number, so it lasts while a node is down.
func ReservePorts(t testing.TB, count int) int {
	t.Helper()
	for range 100 {
		first := firstPort + rand.IntN(lastPort-firstPort-count)
		held := reserve(first, count)
		if len(held) == count {
			t.Cleanup(func() { closeAll(held) })
			return first
		}
		closeAll(held)
	}
	t.Fatalf("found no %d free ports in a row", count)
	return 0
}

// reserve holds as many of the ports as it can, in order.
func reserve(first, count int) (held []io.Closer) {
	for port := first; port < first+count; port++ {
		reservation, err := net.ListenPacket("udp", address(port))
		if err != nil {
			break
		}
		probe, err := net.Listen("tcp", address(port))
		if err != nil {
			reservation.Close()
			break
		}
		probe.Close()
		held = append(held, reservation)
	}
	return held
}

func closeAll(closers []io.Closer) {
	for _, c := range closers {
		c.Close()
	}
}

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
