package fsm_test

import (
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/quorum"
)

func TestMembersChangeAlikeAcrossSnapshots(t *testing.T) {
	w := fsmtest.New(t)
	w.Tenant = ""
	// Each step runs on a state that is fresh from a snapshot.
	do := func(op api.Op, args any) fsmtest.Answer {
		var err error
		w.State, err = fsm.Restore(w.State.Snapshot())
		w.Must(err)
		return w.Do("admin", op, args)
	}
	announce := func(id, key string) fsmtest.Answer {
		return do(api.OpNodeAnnounce, api.NodeAnnounceArgs{ID: id, Key: fsmtest.Key(key), API: id + ":1", Peer: id + ":2"})
	}
	voters := func(ids ...string) fsmtest.Answer {
		next := w.State.Trust().Current()
		digest, err := w.State.Trust().Records()[next.Seq-1].Digest()
		w.Must(err)
		next.Seq, next.PrevDigest, next.Nodes = next.Seq+1, digest, nil
		for _, id := range ids {
			next.Nodes = append(next.Nodes, quorum.Node{ID: id, Key: fsmtest.Key(id)})
		}
		return do(api.OpRosterChange, api.RosterChangeArgs{Roster: w.Sign("admin", contract.DomainRoster, next)})
	}

	voters("n1", "n2", "n3", "n4").Is(api.CodeNodeNotJoining)
	announce("n1", "n4").Is(api.CodeNameTaken)
	announce("n4", "n1").Is(api.CodeKeyTaken)
	announce("n4", "admin").Is(api.CodeKeyTaken)
	announce("N 4", "n4").Is(api.CodeMalformed)
	announce("n4", "n4").OK()
	announce("n5", "n5").OK()
	announce("n6", "other").OK()
	announce("n7", "n7").OK()
	announce("n8", "n8").Is(api.CodeCapacityExceeded)
	voters("n1", "n2", "n3", "n6").Is(api.CodeNodeNotJoining)
	voters("n1", "n2", "n3", "n4", "n5").Is(api.CodeRosterInvalid)
	do(api.OpNodeLead, api.NodeArgs{ID: "n4"}).Is(api.CodeNodeNotVoter)
	voters("n1", "n2", "n3", "n4").OK()
	do(api.OpNodeLead, api.NodeArgs{ID: "n4"}).OK()
	do(api.OpNodeAbandon, api.NodeArgs{ID: "n4"}).Is(api.CodeNodeNotJoining)
	do(api.OpNodeAbandon, api.NodeArgs{ID: "n5"}).OK()
	voters("n2", "n3", "n4").OK()
	for _, gone := range []string{"n1", "n5"} {
		announce(gone, "fresh").Is(api.CodeNameTaken)
		voters("n2", "n3", "n4", gone).Is(api.CodeNodeNotJoining)
	}
	w.Do("operator", api.OpNodeAbandon, api.NodeArgs{ID: "n6"}).Is(api.CodeUnknownKey)

	var states []string
	for _, m := range fsmtest.Result[api.MembersView](w.Read("admin", api.Query{Route: api.RouteMembers})).Members {
		states = append(states, m.ID+" "+string(m.State))
	}
	equal(t, states, []string{"n1 removed", "n2 voter", "n3 voter", "n4 voter", "n5 removed", "n6 joining", "n7 joining"})

	replayed := fsm.New()
	applied, err := replayed.Apply(slices.Clone(w.Log))
	w.Must(err)
	equal(t, applied.Bytes, w.Journal)
	equal(t, replayed.Snapshot(), w.State.Snapshot())
}
