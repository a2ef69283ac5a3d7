package raftnet

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

func TestOnlyAnUpToDateSpareWaits(t *testing.T) {
	command := []*raft.Log{{Type: raft.LogCommand}}
	for name, c := range map[string]struct {
		to        raft.ServerID
		entries   []*raft.Log
		meanwhile func(*Transport)
		want      time.Duration
	}{
		"a spare":              {"spare", command, func(t *Transport) { t.SetSpares([]string{"spare"}) }, sparePause},
		"a needed follower":    {"needed", command, nil, 0},
		"no entry":             {"spare", nil, nil, 0},
		"a barrier":            {"spare", []*raft.Log{{Type: raft.LogBarrier}}, nil, 0},
		"a full append":        {"spare", slices.Repeat(command, MaxAppendEntries), nil, 0},
		"a hurry":              {"spare", command, (*Transport).Hurry, time.Millisecond},
		"a spare that is used": {"spare", command, func(t *Transport) { t.SetSpares([]string{"needed"}) }, time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			leader, began := &Transport{}, time.Now()
			leader.SetSpares([]string{"spare"})
			if c.meanwhile != nil {
				time.AfterFunc(time.Millisecond, func() { c.meanwhile(leader) })
			}
			if leader.pause(c.to, &raft.AppendEntriesRequest{Entries: c.entries}); time.Since(began) != c.want {
				t.Errorf("%s: paused for %v", name, time.Since(began))
			}
		})
	}
}

// The entry that the hurry is for may reach Raft while the spare is storing the one before it.
func TestAHurryCoversTheAppendInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, began := &Transport{}, time.Now()
		leader.SetSpares([]string{"spare"})
		leader.Hurry()
		if leader.pause("spare", &raft.AppendEntriesRequest{Entries: []*raft.Log{{}}}); time.Since(began) != 0 {
			t.Errorf("paused for %v", time.Since(began))
		}
	})
}
