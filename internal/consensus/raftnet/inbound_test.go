package raftnet

import (
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAnAppendThatStartsInsideTheSnapshotIsCutToItsEnd(t *testing.T) {
	const snapshot = 10
	for _, c := range []struct {
		prev, count, wantPrev, wantCommit uint64
		want                              []uint64
	}{
		{11, 2, 11, 13, []uint64{12, 13}},
		{10, 2, 0, 12, []uint64{11, 12}},
		{8, 3, 0, 11, []uint64{11}},
		{5, 2, 0, 7, nil},
		{0, 0, 0, 0, nil},
	} {
		request := &raft.AppendEntriesRequest{PrevLogEntry: c.prev, LeaderCommitIndex: 99}
		for i := range c.count {
			request.Entries = append(request.Entries, &raft.Log{Index: c.prev + 1 + i})
		}
		fixAppend(request, snapshot)
		var got []uint64
		for _, entry := range request.Entries {
			got = append(got, entry.Index)
		}
		if request.PrevLogEntry != c.wantPrev || request.LeaderCommitIndex != c.wantCommit || !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %+v with %v", c, request, got)
		}
	}
}
