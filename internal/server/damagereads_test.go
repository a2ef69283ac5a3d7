package server_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
)

// A knownRead is a read whose true answer is known.
type knownRead struct {
	name string
	ask  func(*server.Node, backend.Audit) api.Reply
	// check is given a reply that is OK.
	check func(api.Reply) error
}

// knownReads returns reads of every tenant's records, of proofs from earlier sizes, of the members, and
// of the journals and state of the idle tenants, with the answers that node 0 has now.
func knownReads(t *testing.T, c *testcluster.Cluster, idle ...string) (reads []knownRead) {
	ctx, truth, trust := t.Context(), c.Node(0), c.Config(0).Trust
	fixed := func(name string, ask func(*server.Node, backend.Audit) api.Reply) {
		want := ask(truth, truth.NewAudit())
		if !want.OK {
			t.Fatalf("%s: %s", name, want.Message)
		}
		reads = append(reads, knownRead{name, ask, func(got api.Reply) error {
			if !bytes.Equal(got.Result, want.Result) {
				return fmt.Errorf("got %s, want %s", got.Result, want.Result)
			}
			return nil
		}})
	}
	tokenOf := func(tenant string) contract.Signed {
		return readToken(t, c, "auditor", func(token *api.ReadToken) { token.Tenant = tenant })
	}
	for _, tenant := range idle {
		token := tokenOf(tenant)
		fixed("the journal of "+tenant, func(_ *server.Node, a backend.Audit) api.Reply { return a.Page(ctx, token, api.JournalFilter{}) })
		queries := []api.Query{{Route: api.RouteRosters}, {Route: api.RouteFacts}, {Route: api.RouteMissions}, {Route: api.RouteActions}}
		if tenant == c.Profile.Tenant {
			queries = append(queries, api.Query{Route: api.RouteMission, Mission: "m"})
		} else { // where no agent has acted: the autonomy that one has used is reset each hour
			queries = append(queries, api.Query{Route: api.RouteIdentities})
		}
		for _, q := range queries {
			fixed(fmt.Sprint(q.Route, " of ", tenant), func(n *server.Node, _ backend.Audit) api.Reply { return n.Read(ctx, token, q) })
		}
	}

	members, token := truth.View().Members, tokenOf(idle[0])
	reads = append(reads, knownRead{"the members in the status",
		func(n *server.Node, _ backend.Audit) api.Reply { return n.Status(ctx, token) },
		func(got api.Reply) error {
			var status api.NodeStatus
			if err := json.Unmarshal(got.Result, &status); err != nil || slices.EqualFunc(status.Members, members, sameMember) {
				return err
			}
			return fmt.Errorf("got %v, want %v", status.Members, members)
		}})

	texts, verifier := c.Journal(0), quorum.NewVerifier(trust)
	for i, record := range c.Records(0) {
		if record.Tenant == "" {
			continue
		}
		index, token := int64(i), tokenOf(record.Tenant)
		reads = append(reads, knownRead{fmt.Sprint("record ", i),
			func(_ *server.Node, a backend.Audit) api.Reply { return a.Record(ctx, token, index) },
			func(got api.Reply) error {
				if r := got.Receipt; r.Index != index || r.Record != texts[i] || !bytes.Contains(got.Result, []byte(texts[i])) {
					return fmt.Errorf("got %s with a receipt for %s, want %s", got.Result, r.Record, texts[i])
				}
				_, err := verifier.Verify(*got.Receipt)
				return err
			}})
		if i%8 == 5 {
			root := must(truth.Journal().RootAt(index))(t)
			reads = append(reads, knownRead{fmt.Sprint("the proof from size ", i),
				func(_ *server.Node, a backend.Audit) api.Reply { return a.Checkpoint(ctx, token, index) },
				func(got api.Reply) error { return checkExtends(got, trust, index, root) }})
		}
	}
	return reads
}

// sameMember allows for a node that has lost members.json, and lists no keys until it has written that again.
func sameMember(got, want api.Member) bool {
	got.Key = cmp.Or(got.Key, want.Key)
	return got == want
}

func checkExtends(reply api.Reply, trust *quorum.Trust, size int64, root tlog.Hash) error {
	var view api.CheckpointView
	if err := json.Unmarshal(reply.Result, &view); err != nil {
		return err
	}
	checkpoint, err := quorum.OpenCheckpoint(view.Note, trust.Current())
	if err != nil {
		return err
	}
	var proof tlog.TreeProof
	for _, hash := range view.Proof {
		proof = append(proof, tlog.Hash(hash))
	}
	return tlog.CheckTree(proof, checkpoint.Size, checkpoint.Root, size, root)
}

// askAll makes the reads at once, so that they share a round trip to the leader. It returns those
// that the node said it could not answer, and an error if any other answer is not the true one.
func askAll(n *server.Node, reads []knownRead) (unanswered []knownRead, wrong error) {
	audit, replies := n.NewAudit(), make([]api.Reply, len(reads))
	var asking sync.WaitGroup
	for i, read := range reads {
		asking.Go(func() { replies[i] = read.ask(n, audit) })
	}
	asking.Wait()
	for i, read := range reads {
		var err error
		switch reply := replies[i]; {
		case reply.OK:
			err = read.check(reply)
		case slices.Contains([]api.Code{api.CodeUnavailable, api.CodeRateLimited}, reply.Code):
			unanswered = append(unanswered, read)
		default: // such as NOT_FOUND, which is an answer
			err = fmt.Errorf("%s: %s", reply.Code, reply.Message)
		}
		if err != nil {
			wrong = errors.Join(wrong, fmt.Errorf("%s: %w", read.name, err))
		}
	}
	return unanswered, wrong
}
