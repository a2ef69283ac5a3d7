package server

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// stuckTransferElections is how many election timeouts a transfer may last.
const stuckTransferElections = 20

// A blockage is a run of writes that Raft refused for a transfer of the lead.
type blockage struct {
	mu          sync.Mutex
	first, last time.Time
}

// see takes the result of a write, and reports whether the run has lasted past
// limit. A long silence ends it too: the next refusal may be another transfer's.
func (b *blockage) see(refused bool, now time.Time, limit time.Duration) (stuck bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !refused {
		b.last = time.Time{}
		return false
	}
	if now.Sub(b.last) > limit/2 {
		b.first = now
	}
	b.last = now
	return now.Sub(b.first) > limit
}

// watchTransfer stops a leader that Raft has left refusing all writes after an
// interrupted transfer (hashicorp/raft#696). It sees the result of every write.
func (n *Node) watchTransfer(err error) {
	limit := stuckTransferElections * n.config.ElectionTimeout
	if n.blockage.see(errors.Is(err, raft.ErrLeadershipTransferInProgress), time.Now(), limit) {
		n.fatal(fmt.Errorf("a transfer of the lead has blocked writes for %v; restart the node", limit))
	}
}
