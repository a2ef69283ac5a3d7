package compat

import (
	"encoding/base64"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/archive"
	"github.com/cain42/cain/quorum"
)

// fork reports and clears a fork between two made-up journals, which the only node signs.
func (s scenario) fork() {
	roster, size := must(s.Client("admin").Rosters(s.t.Context())).Current(), s.Node(0).View().JournalSize
	note := func(size int64, root tlog.Hash) string {
		c := quorum.Checkpoint{Cluster: roster.Cluster, Size: size, Root: root}
		return must(c.Note(roster, map[string][]byte{s.ID(0): must(c.Sign(s.Config(0).Signer))}))
	}
	var stored []tlog.Hash
	own := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for i := range size {
		stored = append(stored, must(tlog.StoredHashes(i, []byte(s.round), own))...)
	}
	encode := func(h tlog.Hash) string { return base64.StdEncoding.EncodeToString(h[:]) }
	fork := quorum.Fork{Other: note(size-1, tlog.Hash{1}), Own: note(size, must(tlog.TreeHash(size, own))), Root: encode(must(tlog.TreeHash(size-1, own)))}
	for _, h := range must(tlog.ProveTree(size, size-1, own)) {
		fork.Proof = append(fork.Proof, encode(h))
	}
	s.do("admin", api.OpForkReport, api.ForkReportArgs{Fork: fork})
	s.do("admin", api.OpForkClear, api.ForkClearArgs{ID: must(s.Client("admin").Fork(s.t.Context())).ID, Reason: "a drill"})
}

// erasure leaves two decisions whose details are erased, and one whose details are beside it.
func (s scenario) erasure() {
	policy, mission := must(s.Client("operator").Policy(s.t.Context())).Policy, s.name("erased")
	s.install("erased")
	policy.Version, policy.RetentionMS = s.name("retention"), 36_500*24*60*60*1000
	since := s.do("operator", api.OpPolicySet, api.PolicyArgs{Policy: policy}).Record.At
	s.invoke(mission, contract.ClassExec, "file:/app", "touch erased")
	s.do("operator", api.OpDetailsErase, api.EraseArgs{MissionID: mission, Since: since, Before: since + time.Hour.Milliseconds()})
	one := must(s.Client("agent").Admit(s.t.Context(), api.AdmitArgs{MissionID: mission, Action: api.Action{Class: contract.ClassExec, Resource: "file:/app"}},
		new("touch erased-by-index")))
	s.do("operator", api.OpDetailsErase, api.EraseArgs{Index: one.Receipt.Index})
	s.invoke(mission, contract.ClassExec, "file:/app", "touch kept")
	policy.Version, policy.RetentionMS = s.name("no-retention"), 0
	s.do("operator", api.OpPolicySet, api.PolicyArgs{Policy: policy})
}

// archive saves every record so far in dir, and waits until the node has dropped most of them.
func (s scenario) archive(dir string) {
	// A record stays while the command that it answers can be sent again, which for most is a minute.
	time.Sleep(time.Minute + time.Second)
	result := must(archive.Run(s.t.Context(), s.Client("admin"), dir, archive.Options{Progress: func(_, _ int64) {},
		Until: func(now int64) (int64, error) { return now, nil }}))
	if result.Before == 0 {
		s.t.Fatalf("nothing is archived: %+v", result)
	}
	s.Await("the records to be dropped", func() bool { return s.Node(0).Journal().Pruned() > 0 })
}
