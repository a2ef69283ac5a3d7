package main

import (
	"bufio"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

// clients is the name that the workload has on the network.
const clients = "clients"

// A flow is one direction of one connection.
type flow struct {
	from, to string
	reply    bool // it leads back to whoever dialled
}

// A rule disturbs the flows that it matches, until it is removed.
type rule struct {
	matches func(flow) bool
	// stall buffers bytes and delivers them late, as a silent partition does to TCP.
	stall bool
	// resetChance is the probability that a write resets the connection instead.
	resetChance float64
	// delay is the longest that a write waits.
	delay time.Duration

	hits    atomic.Int64
	removed chan struct{}
}

// A network carries every connection to a node through a proxy on loopback.
type network struct {
	ctx context.Context

	mu    sync.Mutex
	rules []*rule
	peers map[string]string // ids, by the nodes' peer addresses
}

func (n *network) addRule(r *rule) (remove func()) {
	r.removed = make(chan struct{})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rules = append(slices.Clone(n.rules), r)
	return sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.rules = slices.DeleteFunc(slices.Clone(n.rules), func(other *rule) bool { return other == r })
		close(r.removed)
	})
}

func (n *network) addPeer(id, address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.peers[address] = id
}

// A route says what a connection is and where it leads, or no address to refuse it.
type route func(*bufio.Reader) (f flow, address string)

// routePeer reads the line that a node opens with. It leads only to nodes of this cluster.
func (n *network) routePeer(conn *bufio.Reader) (flow, string) {
	line, _ := conn.ReadSlice('\n')
	from, address, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.peers[address] == "" {
		return flow{}, ""
	}
	return flow{from: from, to: n.peers[address]}, address
}

// listen starts a proxy, and returns its address.
func (n *network) listen(find route) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go n.proxy(conn, find)
		}
	}()
	return listener.Addr().String(), nil
}

func (n *network) proxy(source net.Conn, find route) {
	ctx, end := context.WithCancel(n.ctx)
	defer end()
	context.AfterFunc(ctx, func() { source.Close() })
	buffered := bufio.NewReader(source)
	out, address := find(buffered)
	if address == "" {
		return
	}
	target, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { target.Close() })
	go func() {
		defer end()
		n.pump(ctx, source, target, flow{from: out.to, to: out.from, reply: true})
	}()
	n.pump(ctx, target, buffered, out)
}

func (n *network) pump(ctx context.Context, to io.Writer, from io.Reader, f flow) {
	buffer := make([]byte, 32<<10)
	for {
		count, err := from.Read(buffer)
		if !n.filter(ctx, f) || err != nil { // a partition hides a close too
			return
		}
		if _, err := to.Write(buffer[:count]); err != nil {
			return
		}
	}
}

// filter applies the rules to one write, and reports whether the connection survives.
func (n *network) filter(ctx context.Context, f flow) bool {
	n.mu.Lock()
	rules := n.rules
	n.mu.Unlock()
	for _, r := range rules {
		switch {
		case !r.matches(f):
		case r.stall:
			r.hits.Add(1)
			select {
			case <-r.removed:
			case <-ctx.Done():
			}
		case r.delay > 0:
			r.hits.Add(1)
			watch.Sleep(ctx, rand.N(r.delay))
		case rand.Float64() < r.resetChance:
			r.hits.Add(1)
			return false
		}
	}
	return ctx.Err() == nil
}
