package testcluster

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
)

// A network makes the connections between nodes, and can cut or hold them.
// Nodes are named by their peer addresses.
type network struct {
	mu       sync.Mutex
	isolated map[string]bool
	held     map[direction]chan struct{} // closed on release
	links    []link
}

type link struct {
	from, to string
	conn     net.Conn
}

func (n *network) dialer(from string) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, to string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", to)
		if err != nil {
			return nil, err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.isolated[from] || n.isolated[to] {
			conn.Close()
			return nil, errors.New("the test has cut this link")
		}
		conn = &holdableConn{Conn: conn, network: n, out: direction{from, to}, closed: make(chan struct{})}
		n.links = append(n.links, link{from, to, conn})
		return conn, nil
	}
}

// Isolate cuts node i off from the other nodes. Clients can still reach it.
func (c *Cluster) Isolate(i int) {
	n, node := &c.network, c.members[i].Peer
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated[node] = true
	n.links = slices.DeleteFunc(n.links, func(l link) bool {
		cut := l.from == node || l.to == node
		if cut {
			l.conn.Close()
		}
		return cut
	})
}

// Heal ends every isolation and every hold.
func (c *Cluster) Heal() {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	clear(c.network.isolated)
	for d := range c.network.held {
		c.network.release(d)
	}
}

func (c *Cluster) isolated(i int) bool {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	return c.network.isolated[c.members[i].Peer]
}
