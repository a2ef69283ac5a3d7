package api

// NodeStatus is the result of GET /fabric/status: one node's own view, which
// it gives with or without a quorum and which is therefore not linearizable.
type NodeStatus struct {
	Cluster string `json:"cluster"`
	ID      string `json:"id"`
	// Role is "leader", "follower" or "candidate".
	Role string `json:"role"`
	// Leader is the id of the node that this one believes to be the leader, if any.
	Leader string `json:"leader,omitzero"`
	Term   int64  `json:"term"`
	// Ready says that the node can serve requests, and NotReady why it cannot.
	Ready       bool   `json:"ready"`
	NotReady    string `json:"not_ready,omitzero"`
	JournalSize int64  `json:"journal_size"`
	JournalRoot string `json:"journal_root"`
	// JournalMissing counts the older records that it has yet to fetch.
	JournalMissing int64  `json:"journal_missing"`
	Roster         int64  `json:"roster"`
	Version        string `json:"version"`
	// Rules is the rules version in force, and SupportedRules the newest that the node's program
	// knows. A node that knows only version 1 leaves both out.
	Rules          int64 `json:"rules,omitzero"`
	SupportedRules int64 `json:"supported_rules,omitzero"`
	// Forked says that the node knows of a fork that no admin has cleared, so that nothing is admitted.
	Forked bool `json:"forked,omitzero"`
	// Webhooks says that the node has some, and so sends notices while it leads.
	Webhooks bool `json:"webhooks,omitzero"`
	// Members are the voters and joining nodes, as far as this node knows, and any
	// removed node that has yet to leave.
	Members []Member `json:"members,omitzero"`
}
