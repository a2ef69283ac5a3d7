package cosign

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

const (
	down   = '-'
	forger = '!' // claims root 'a', under a key that is not the roster's
)

// cluster makes a node for each byte of roots, whose journal of ten records has that root.
func cluster(roots string) (nodes map[string]*Cosigner, faults chan string) {
	nodes, faults = map[string]*Cosigner{}, make(chan string, 100)
	roster := quorum.Roster{Cluster: "c", Seq: 1}
	signer := func(seed int) contract.Signer {
		return contract.NewSigner(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(seed)}, ed25519.SeedSize)))
	}
	ids := []string{"n1", "n2", "n3", "n4", "n5"}[:len(roots)]
	for i, id := range ids {
		roster.Nodes = append(roster.Nodes, quorum.Node{ID: id, Key: signer(i).Key()})
	}
	for i, id := range ids {
		head, key := Head{quorum.Checkpoint{Cluster: "c", Size: 10, Root: [32]byte{roots[i]}}, roster}, signer(i)
		switch roots[i] {
		case down:
			continue
		case forger:
			head.Root[0], key = 'a', signer(99)
		}
		nodes[id] = New(Config{
			ID: id, Signer: key,
			Head:   func() Head { return head },
			HeadAt: func(context.Context, int64) (Head, error) { return head, nil },
			Ask: func(ctx context.Context, peer string, request Request) (Response, error) {
				if nodes[peer] == nil {
					return Response{}, errors.New("down")
				}
				return nodes[peer].Answer(ctx, request)
			},
			Certified: func(string) {},
			Spares:    func([]string) {},
			Diverged:  func(error) { faults <- id },
		})
	}
	return nodes, faults
}

func TestCertify(t *testing.T) {
	for _, test := range []struct {
		roots     string // the first node gathers the signatures
		certified bool
		stopped   string
	}{
		{"aaa", true, ""}, {"a-a", true, ""}, {"aa--a", true, ""}, {"a", true, ""},
		{"a--", false, ""}, {"aa---", false, ""}, {"a!-", false, ""}, {"abc", false, ""}, {"ab-", false, ""},
		{"aab", true, "n3"}, {"baa", false, "n1"},
	} {
		t.Run(test.roots, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				nodes, faults := cluster(test.roots)
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				if test.stopped == "n1" {
					nodes["n1"].Diverged = func(error) { faults <- "n1"; cancel() }
				}
				done := make(chan struct{})
				go func() { nodes["n1"].Run(ctx); close(done) }()
				certificate, err := nodes["n1"].Certify(ctx, 7)
				<-done
				if (err == nil) != test.certified || err == nil && certificate.Size != 10 {
					t.Errorf("got %+v, %v", certificate, err)
				}
				stopped := ""
				if len(faults) > 0 {
					stopped = <-faults
				}
				if stopped != test.stopped || len(faults) > 0 {
					t.Errorf("%q and %d more stopped, want %q", stopped, len(faults), test.stopped)
				}
			})
		})
	}
}

func TestTheVotersThatDidNotSignAreSpares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes, _ := cluster("a-a-a")
		var spares []string
		nodes["n1"].Spares = func(ids []string) { spares = ids }
		nodes["n1"].Want(7)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if nodes["n1"].Run(ctx); !slices.Equal(spares, []string{"n2", "n4"}) {
			t.Errorf("the spares are %v", spares)
		}
	})
}

func TestMinorityStopsNobody(t *testing.T) {
	nodes, faults := cluster("baa")
	theirs, _ := nodes["n1"].Answer(t.Context(), Request{Size: 10})
	claim := &Majority{theirs.Root, map[string][]byte{"n1": theirs.Signature, "n3": theirs.Signature}}
	if _, err := nodes["n2"].Answer(t.Context(), Request{10, claim}); err != nil || len(faults) > 0 {
		t.Errorf("got %v and %d faults", err, len(faults))
	}
}

func TestALateSignatureDoesNotDelayTheNextCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes, _ := cluster("aa-")
		leader, head := nodes["n1"], nodes["n1"].Head()
		var size atomic.Int64
		at := func(size int64) Head {
			h := head
			h.Size = size
			return h
		}
		leader.Head = func() Head { return at(size.Load()) }
		var slow sync.Once
		nodes["n2"].HeadAt = func(_ context.Context, size int64) (Head, error) {
			slow.Do(func() { time.Sleep(roundTimeout + time.Millisecond) }) // by then a second round has begun
			return at(size), nil
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { leader.Run(ctx) })
		defer running.Wait()
		defer cancel()

		size.Store(10)
		if _, err := leader.Certify(ctx, 10); err != nil {
			t.Fatal(err)
		}
		size.Store(11)
		soon, stop := context.WithTimeout(ctx, roundTimeout/2)
		defer stop()
		if _, err := leader.Certify(soon, 11); err != nil {
			t.Errorf("the next certificate waited for a round that had nothing left to do: %v", err)
		}
	})
}
