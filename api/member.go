package api

import (
	"errors"
	"net"
	"strings"

	"github.com/cain42/cain/contract"
)

// A MemberState is a node's membership status.
type MemberState string

// A node is announced, then put in the roster, and finally removed permanently.
const (
	MemberJoining MemberState = "joining"
	MemberVoter   MemberState = "voter"
	MemberRemoved MemberState = "removed"
)

// A Member is a node that is or was part of the cluster.
type Member struct {
	ID    string       `json:"id"`
	Key   contract.Key `json:"key,omitzero"`
	State MemberState  `json:"state"`
	// API and Peer are the HOST:PORT for clients and for other nodes. The journal
	// has none for a node of the first roster, so MembersView leaves those out.
	API  string `json:"api,omitzero"`
	Peer string `json:"peer,omitzero"`
}

// MembersView lists every node that the cluster has had, by id.
type MembersView struct {
	Members []Member `json:"members"`
	// BackupKeys can take backups. One of them that asks gets only itself, and no members.
	BackupKeys []NamedKey `json:"backup_keys,omitempty"`
}

// NodeAnnounceArgs names a node that is to join, without a vote at first.
type NodeAnnounceArgs struct {
	ID   string       `json:"id"`
	Key  contract.Key `json:"key"`
	API  string       `json:"api"`
	Peer string       `json:"peer"`
}

// Validate checks the arguments' form.
func (a *NodeAnnounceArgs) Validate() error {
	return errors.Join(checkName("id", a.ID), checkKey(a.Key), checkAddress("api", a.API), checkAddress("peer", a.Peer),
		require(a.API != a.Peer, "api and peer must differ"))
}

func checkAddress(field, address string) error {
	const maxBytes, digits = 260, "0123456789"
	host, port, err := net.SplitHostPort(address)
	return require(err == nil && len(address) <= maxBytes && host != "" && port != "" && strings.Trim(port, digits) == "" &&
		strings.Trim(host, "abcdefghijklmnopqrstuvwxyz._-:"+digits) == "", "%s %.80q is not HOST:PORT, in lower case", field, address)
}

// NodeArgs names a node.
type NodeArgs struct {
	ID string `json:"id"`
}

// Validate checks the arguments' form.
func (a *NodeArgs) Validate() error { return checkName("id", a.ID) }

// UpgradeArgs raises the cluster's rules version. One that is already in force changes nothing.
type UpgradeArgs struct {
	Rules int64 `json:"rules"`
}

// Validate checks the arguments' form.
func (a *UpgradeArgs) Validate() error { return require(a.Rules >= 1, "rules must be at least 1") }

// UpgradeResult has the rules version in force. It is also the result of a tenant's RULES record.
type UpgradeResult struct {
	Rules int64 `json:"rules"`
}

// ClusterLevel reports whether the op belongs to no tenant. An admin signs it,
// with an empty tenant.
func (op Op) ClusterLevel() bool {
	return op == OpRosterChange || op == OpNodeAnnounce || op == OpNodeAbandon || op == OpNodeLead || op == OpClusterUpgrade ||
		op == OpForkReport || op == OpForkClear || op == OpJournalArchive || op == OpBackupKeyAdd || op == OpBackupKeyRemove
}
