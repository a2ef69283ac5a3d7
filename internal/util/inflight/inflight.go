// Package inflight bounds what an HTTP server spends on requests before it knows
// who sent them, and on clients that are slow: connections, headers, the bytes of
// bodies and replies, and the processors that decode.
//
// No limit refuses a small request. When room is short, the slowest client loses its place.
package inflight

import (
	"runtime"
)

// SmallBytes is the size up to which a body or a reply is not counted. Each connection
// has one at a time, so the limit on connections bounds them.
const SmallBytes = 8 << 10

// The limits, as Config.Exceeded names them.
const (
	LimitBodies      = "bodies"
	LimitSlowBody    = "slow_body"
	LimitSlowReply   = "slow_reply"
	LimitConnections = "connections"
	LimitHeaders     = "headers"
)

// Config sets the limits.
type Config struct {
	// Bytes bounds the bodies, apart from one. Replies may take twice as much.
	Bytes       int64
	Connections int
	// Exceeded is called for each request or connection that a limit turns away.
	Exceeded func(limit string)
}

// Limits are those of one server.
type Limits struct {
	Bodies      *Bodies
	Replies     *Replies
	Connections *Connections
	decoders    chan struct{}
}

// New returns limits of which nothing is used.
func New(c Config) *Limits {
	return &Limits{
		Bodies:      &Bodies{limit: c.Bytes, exceeded: c.Exceeded, arriving: map[*claim]struct{}{}},
		Replies:     &Replies{limit: 2 * c.Bytes, exceeded: c.Exceeded},
		Connections: &Connections{limit: c.Connections, exceeded: c.Exceeded},
		decoders:    make(chan struct{}, max(runtime.GOMAXPROCS(0)-1, 1)),
	}
}

// Decode runs work whose cost grows with size. Large pieces take turns, which
// leaves a processor for small ones.
func (l *Limits) Decode(size int, work func()) {
	if size > SmallBytes {
		l.decoders <- struct{}{}
		defer func() { <-l.decoders }()
	}
	work()
}
