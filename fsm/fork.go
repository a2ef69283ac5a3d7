package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

const maxReportedCheckpoints = 256

// forks is what the cluster knows of other histories than its own. Nothing in it is changed in place.
type forks struct {
	Open *api.ReportedFork `json:"open,omitzero"`
	// ClearedSize is the journal's size when a fork was last cleared. A later fork that loses that
	// record also loses this value, and one that keeps it has larger checkpoints.
	ClearedSize int64 `json:"cleared_size,omitzero"`
	// Reported has the ids of the latest checkpoints that were reported.
	Reported []string `json:"reported,omitempty"`
}

func forkID(other quorum.Checkpoint) string { return contract.Digest([]byte(other.Text())) }

// OpenFork returns the fork that stops admissions, or nil. The caller must not change it.
func (s *State) OpenFork() *api.ReportedFork { return s.forks.Open }

// KnowsFork reports whether a report of a checkpoint from another history would change nothing.
func (s *State) KnowsFork(other quorum.Checkpoint) bool {
	return other.Size <= s.forks.ClearedSize || s.forks.Open != nil && other.Size <= s.size || slices.Contains(s.forks.Reported, forkID(other))
}

// StartsWork reports whether the command is of a kind that a fork stops.
func (c *Command) StartsWork() bool {
	return c.admitArgs() != nil || c.body.Op == api.OpDispatch || c.body.Op == api.OpActionCharge
}

func (s *State) isVoter(key contract.Key) bool {
	return slices.ContainsFunc(s.trust.Current().Nodes, func(n quorum.Node) bool { return n.Key == key })
}

func handleForkReport(tx *txn, args *api.ForkReportArgs) *refusal {
	other, _, err := args.Fork.Verify(tx.trust.Current(), tx.size)
	if err != nil {
		return refusePlain(api.CodeForkInvalid)
	}
	if f := &tx.forks; !tx.KnowsFork(other) {
		f.Reported = slices.Concat(f.Reported[max(len(f.Reported)+1-maxReportedCheckpoints, 0):], []string{forkID(other)})
		if f.Open == nil {
			f.Open = &api.ReportedFork{ID: forkID(other), Index: tx.size, At: tx.now, Fork: args.Fork}
		}
	}
	return nil
}

func handleForkClear(tx *txn, args *api.ForkClearArgs) *refusal {
	if open := tx.forks.Open; open == nil || open.ID != args.ID {
		return refusePlain(api.CodeForkNotFound)
	}
	tx.forks.Open, tx.forks.ClearedSize = nil, tx.size
	return nil
}
