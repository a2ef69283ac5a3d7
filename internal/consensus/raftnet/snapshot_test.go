package raftnet

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAFailedInstallCountsOnlyIfTheFollowerHoldsTheSnapshotsLastEntry(t *testing.T) {
	for _, holds := range []bool{false, true} {
		leader, follower := connect(t)
		probes := make(chan *raft.AppendEntriesRequest, 1)
		go func() {
			install := <-follower.NetworkTransport.Consumer()
			_, _ = io.Copy(io.Discard, install.Reader)
			install.Respond(&raft.InstallSnapshotResponse{}, errors.New("no answer"))
			probe := <-follower.NetworkTransport.Consumer()
			probes <- probe.Command.(*raft.AppendEntriesRequest)
			probe.Respond(&raft.AppendEntriesResponse{Term: 3, Success: holds}, nil)
		}()
		var response raft.InstallSnapshotResponse
		err := leader.InstallSnapshot("follower", "", &raft.InstallSnapshotRequest{Term: 3, LastLogTerm: 2, LastLogIndex: 9, Size: 5}, &response, strings.NewReader("state"))
		if (err == nil) != holds || response.Success != holds || len(probes) != 1 {
			t.Fatalf("holds=%t: got %+v, %v", holds, response, err)
		}
		if probe := <-probes; probe.Term != 3 || probe.PrevLogTerm != 2 || probe.PrevLogEntry != 9 || probe.LeaderCommitIndex != 0 {
			t.Errorf("the probe is %+v", probe)
		}
	}
}
