package fsmtest

import (
	"encoding/base64"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

// Fork has every node of a roster sign two checkpoints with made-up roots, and returns their report.
// It proves a fork if the sizes are equal, or if the other is beyond both own and the journal.
func Fork(t T, roster quorum.Roster, signer func(id string) contract.Signer, otherSize, ownSize int64) api.ForkReportArgs {
	must := (&World{T: t}).Must
	note := func(c quorum.Checkpoint) string {
		signatures := map[string][]byte{}
		for _, node := range roster.Nodes {
			signature, err := c.Sign(signer(node.ID))
			must(err)
			signatures[node.ID] = signature
		}
		text, err := c.Note(roster, signatures)
		must(err)
		return text
	}
	own := quorum.Checkpoint{Cluster: roster.Cluster, Size: ownSize, Root: [32]byte{1}}
	fork := quorum.Fork{Other: note(quorum.Checkpoint{Cluster: roster.Cluster, Size: otherSize, Root: [32]byte{2}}), Own: note(own)}
	if ownSize >= otherSize {
		fork.Root = base64.StdEncoding.EncodeToString(own.Root[:])
	}
	return api.ForkReportArgs{Fork: fork}
}

// fork reports a fork, tries to act, and clears it.
func (v *wideDriver) fork(admin string) {
	size := v.State.JournalSize()
	other := size + v.Int64N(5) - 2
	v.Do(choose(v.dice, "n1", admin), api.OpForkReport, Fork(v.T, v.State.Trust().Current(), Signer, other, choose(v.dice, other, size-3)))
	if open := v.State.OpenFork(); open != nil {
		v.Tenant = v.name
		v.Invoke("agent", "none", Spend(1))
		v.Tenant = ""
		v.Do("admin", api.OpForkClear, api.ForkClearArgs{ID: open.ID})
	}
	v.Do(admin, api.OpJournalArchive, api.ArchiveArgs{Before: other})
}
