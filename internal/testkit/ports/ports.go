// Package ports reserves loopback ports for the nodes of a test cluster.
package ports

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that the kernel hands out by itself.
const firstPort, lastPort = 12000, 30000

// Reserve returns the first of count consecutive loopback TCP ports, which no
// other caller gets until release, in this process or another. The reservation
// is the UDP port of the same number, so it lasts while a node is down.
func Reserve(count int) (first int, release func(), err error) {
	for range 100 {
		first := firstPort + rand.IntN(lastPort-firstPort-count)
		reserved := reserveRange(first, count)
		if len(reserved) == count {
			return first, func() { closeAll(reserved) }, nil
		}
		closeAll(reserved)
	}
	return 0, nil, fmt.Errorf("found no %d free ports in a row", count)
}

// reserveRange reserves as many of the ports as it can, in order.
func reserveRange(first, count int) (reserved []io.Closer) {
	for port := first; port < first+count; port++ {
		reservation, err := net.ListenPacket("udp", Address(port))
		if err != nil {
			break
		}
		probe, err := net.Listen("tcp", Address(port))
		if err != nil {
			reservation.Close()
			break
		}
		probe.Close()
		reserved = append(reserved, reservation)
	}
	return reserved
}

func closeAll(closers []io.Closer) {
	for _, c := range closers {
		c.Close()
	}
}

// Address returns a port's HOST:PORT.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
