package client

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/util/watch"
)

// A request that takes long is not sent again for that reason alone: the node may be holding a
// long poll, or the cluster may be busy, and copies would make it busier. The client asks the
// node's /readyz, which costs it nothing, and turns to another only if that fails too.
const (
	// probeDelay is how long a request waits before its node is probed, and how long that probe
	// waits before the other nodes are.
	probeDelay   = 100 * time.Millisecond
	probeTimeout = time.Second
	// maxProbePause limits the pause between probes of a node that keeps answering them.
	maxProbePause = 2 * time.Second
)

// A probe asks a node whether it is serving. Concurrent calls share one.
type probe struct {
	began time.Time
	done  chan struct{}

	serving bool
	took    time.Duration
}

// probe returns a probe of the node that is running or has just run.
func (c *Client) probe(to *endpoint) *probe {
	to.probeMu.Lock()
	defer to.probeMu.Unlock()
	if p := to.lastProbe; p != nil {
		select {
		case <-p.done:
			if time.Since(p.began) < probeDelay/2 {
				return p
			}
		default:
			return p
		}
	}
	p := &probe{began: time.Now(), done: make(chan struct{})}
	to.lastProbe = p
	go func() {
		defer close(p.done)
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		reply, err := c.exchange(ctx, to, "/readyz", "", nil)
		// A leader that is not ready still counts: any other node would forward the request to it.
		p.serving, p.took = err == nil && (reply.Code != api.CodeUnavailable || !to.forwards.Load()), time.Since(p.began)
	}()
	return p
}

// A sighting is a node that is serving, and how long it took to say so.
type sighting struct {
	at   int
	took time.Duration
}

// watchFor probes nodes until ctx ends, and reports each once, when it is serving.
func (c *Client) watchFor(ctx context.Context, nodes ...int) <-chan sighting {
	seen := make(chan sighting, len(nodes))
	for _, at := range nodes {
		go func() {
			for again := true; again; again = watch.Sleep(ctx, probeDelay/2) {
				p := c.probe(c.endpoints[at])
				if <-p.done; p.serving {
					seen <- sighting{at, p.took}
					return
				}
			}
		}()
	}
	return seen
}

// findStandIn watches the node that has a request. If that is not serving and one of the others
// is, it sends that other to found.
func (c *Client) findStandIn(ctx context.Context, current int, others []int, found chan<- int) {
	for pause := probeDelay; ; pause = min(2*pause, maxProbePause) {
		if at, ok := c.standIn(ctx, current, others); ok {
			found <- at
			return
		}
		if !watch.Sleep(ctx, pause) {
			return
		}
	}
}

// standIn returns false as soon as the current node is seen to be serving.
func (c *Client) standIn(ctx context.Context, current int, others []int) (at int, ok bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	own, delay := c.watchFor(ctx, current), time.After(probeDelay)
	var other <-chan sighting
	var decided <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return 0, false
		case <-own:
			return 0, false
		case <-delay:
			other = c.watchFor(ctx, others...)
		case s := <-other:
			// Where every node is slow or far away, the current one gets more time too.
			at, other, decided = s.at, nil, time.After(2*s.took)
		case <-decided:
			return at, true
		}
	}
}
