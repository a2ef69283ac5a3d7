package peers

import "context"

// A Status is what a node says about itself.
type Status struct {
	WallMS int64 `json:"wall_ms"`
	// Rules is the newest rules version that its program knows.
	Rules int64 `json:"rules"`
	// JournalSize is how far it has applied the log, and JournalMissing how many
	// older records it has yet to fetch.
	JournalSize    int64 `json:"journal_size"`
	JournalMissing int64 `json:"journal_missing"`
	// Scrubbed is the index of the last ERASURE record whose text is in none of its files.
	Scrubbed int64 `json:"scrubbed,omitzero"`
	// History answers that of a Hello.
	History *History `json:"history,omitzero"`
	// Problem is, from a leader, why it is not ready.
	Problem string `json:"problem,omitzero"`
}

// A StatusReply is a node's status, or the reason why it gave none.
type StatusReply struct {
	ID string
	Status
	Err error
}

// Status asks one node, which may be this one.
func (c *Client) Status(ctx context.Context, id string) (Status, error) {
	if id == c.ID {
		return c.OwnStatus(), nil
	}
	return GetStatus.Call(ctx, c, id, Hello{})
}

// Poll asks all of the nodes at once, and delivers one reply for each as it arrives.
func (c *Client) Poll(ctx context.Context, ids []string) <-chan StatusReply {
	replies := make(chan StatusReply, len(ids))
	for _, id := range ids {
		go func() {
			status, err := c.Status(ctx, id)
			replies <- StatusReply{id, status, err}
		}()
	}
	return replies
}
