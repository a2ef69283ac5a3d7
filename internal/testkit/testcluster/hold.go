package testcluster

import (
	"net"
	"sync"
)

// A direction is the traffic from one node to another, whichever of them dialled.
type direction struct{ from, to string }

// Hold delays everything that node from sends to node to, requests and answers
// alike, until Release or Heal. Neither sees an error meanwhile, not even at a
// deadline, as if it were paused. Both nodes still count as Live. Hold and
// Release may be called from any goroutine.
func (c *Cluster) Hold(from, to int) {
	d := c.direction(from, to)
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.network.held[d] == nil {
		c.network.held[d] = make(chan struct{})
	}
}

// Release delivers what Hold delayed.
func (c *Cluster) Release(from, to int) {
	d := c.direction(from, to)
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.network.release(d)
}

func (c *Cluster) direction(from, to int) direction {
	c.mu.Lock()
	defer c.mu.Unlock()
	return direction{c.members[from].Peer, c.members[to].Peer}
}

// release ends a hold, if there is one. The caller holds n.mu.
func (n *network) release(d direction) {
	if released := n.held[d]; released != nil {
		close(released)
		delete(n.held, d)
	}
}

// A holdableConn is the dialling end of a connection between nodes.
type holdableConn struct {
	net.Conn
	network *network
	out     direction
	closed  chan struct{}
	once    sync.Once
}

func (c *holdableConn) Write(p []byte) (int, error) {
	if err := c.waitWhileHeld(c.out); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *holdableConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err := c.waitWhileHeld(direction{c.out.to, c.out.from}); err != nil {
		return 0, err
	}
	return n, err
}

func (c *holdableConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// waitWhileHeld waits for as long as d is held and the connection is open.
func (c *holdableConn) waitWhileHeld(d direction) error {
	c.network.mu.Lock()
	released := c.network.held[d]
	c.network.mu.Unlock()
	if released == nil {
		return nil
	}
	select {
	case <-released:
		return nil
	case <-c.closed:
		return net.ErrClosed
	}
}
