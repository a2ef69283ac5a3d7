package consensus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// stuckTransferElections is how many election timeouts a transfer may last.
const stuckTransferElections = 20

// TransferLeadership makes the voter with the longest log the leader.
func (n *Node) TransferLeadership(ctx context.Context) error {
	return n.await(ctx, n.raft.LeadershipTransfer)
}

// TransferLeadershipTo makes a voter the leader. Check first that it has caught
// up: a transfer to one that lags can block writes for good (hashicorp/raft#696).
func (n *Node) TransferLeadershipTo(ctx context.Context, id, address string) error {
	return n.await(ctx, func() raft.Future {
		return n.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(address))
	})
}

// A transferWatchdog measures for how long Raft has refused every write because
// of a leadership transfer.
type transferWatchdog struct {
	mu          sync.Mutex
	first, last time.Time
}

// observe takes the result of a write, and reports whether the refusals have
// lasted past limit. A long gap resets it: the next refusal may be another transfer's.
func (w *transferWatchdog) observe(refused bool, now time.Time, limit time.Duration) (stuck bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !refused {
		w.last = time.Time{}
		return false
	}
	if now.Sub(w.last) > limit/2 {
		w.first = now
	}
	w.last = now
	return now.Sub(w.first) > limit
}

// checkStuckTransfer stops a leader that Raft has left refusing all writes after
// an interrupted transfer (hashicorp/raft#696). It sees the result of every write.
func (n *Node) checkStuckTransfer(err error) {
	limit := stuckTransferElections * n.config.ElectionTimeout
	if n.transfer.observe(errors.Is(err, raft.ErrLeadershipTransferInProgress), time.Now(), limit) {
		n.config.Disk.Fatal(fmt.Errorf("a leadership transfer has blocked writes for %v; restart the node", limit))
	}
}
