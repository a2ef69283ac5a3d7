package client_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"io"
	"math/bits"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/tlogproof"
	"github.com/cain42/cain/quorum"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func signer(name string) contract.Signer {
	seed := sha256.Sum256([]byte(name))
	return contract.NewSigner(ed25519.NewKeyFromSeed(seed[:]))
}

func rosterOf(ids ...string) quorum.Roster {
	roster := quorum.Roster{Cluster: "test", Seq: 1, Admins: []contract.Key{signer("admin").Key()}}
	for _, id := range ids {
		roster.Nodes = append(roster.Nodes, quorum.Node{ID: id, Key: signer(id).Key()})
	}
	return roster
}

var (
	roster      = rosterOf("n1", "n2", "n3")
	firstRoster = must(contract.Sign(signer("admin"), contract.DomainRoster, roster))
)

var journalSize atomic.Int64

// receiptFor certifies a record as the last of a journal that grows with each call, signed by every node of by.
func receiptFor(record api.Record, by quorum.Roster) *quorum.Receipt {
	return receiptAt(journalSize.Add(1)-1, record, by)
}

func receiptAt(index int64, record api.Record, by quorum.Roster) *quorum.Receipt {
	text := cj1.MustMarshal(record)
	checkpoint := quorum.Checkpoint{Cluster: by.Cluster, Size: index + 1, Root: sha256.Sum256(append([]byte{0}, text...))}
	path := make([][32]byte, bits.OnesCount64(uint64(index)))
	for _, left := range path {
		checkpoint.Root = tlog.NodeHash(left, checkpoint.Root)
	}
	signatures := map[string][]byte{}
	for _, node := range by.Nodes {
		signatures[node.ID] = must(checkpoint.Sign(signer(node.ID)))
	}
	return &quorum.Receipt{Index: index, Roster: by.Seq, Record: string(text),
		Proof: tlogproof.Format(index, path, must(checkpoint.Note(by, signatures)))}
}

func intent(r api.Request) api.Record {
	return api.Record{Kind: api.KindIntent, Command: &r.Command, Code: api.CodeOK, Result: []byte(`{"authorization_id":"a1"}`)}
}

func certified(record api.Record, by quorum.Roster) api.Reply {
	reply := record.Reply()
	reply.Receipt = receiptFor(record, by)
	return reply
}

// An answer is what a fake node does with one command.
type answer func(api.Request) api.Reply

func allow(r api.Request) api.Reply { return certified(intent(r), roster) }

func replay(r api.Request) api.Reply {
	reply := api.Refusal(api.CodeReplay, nil)
	reply.Original = new(allow(r))
	return reply
}

func dropReply(api.Request) api.Reply { panic(http.ErrAbortHandler) }

func refuse(code api.Code) answer {
	return func(api.Request) api.Reply { return api.Refusal(code, nil) }
}

// A fakeNode gives its answers in order, and repeats the last.
type fakeNode struct {
	*httptest.Server
	mux *http.ServeMux

	mu     sync.Mutex
	bodies []string
}

func newNode(t *testing.T, answers ...answer) *fakeNode {
	n := &fakeNode{mux: http.NewServeMux()}
	n.mux.HandleFunc("POST /fabric/commands", func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		var request api.Request
		if err := cj1.Unmarshal(body, &request); err != nil {
			t.Error(err)
		}
		n.mu.Lock()
		next := answers[min(len(n.bodies), len(answers)-1)]
		n.bodies = append(n.bodies, string(body))
		n.mu.Unlock()
		writeReply(w, next(request))
	})
	n.Server = httptest.NewServer(n.mux)
	t.Cleanup(n.Close)
	return n
}

func (n *fakeNode) received() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.bodies
}

func (n *fakeNode) onRead(path string, result func(*http.Request) any) {
	n.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		writeReply(w, api.Success(cj1.MustMarshal(result(r))))
	})
}

func writeReply(w http.ResponseWriter, reply api.Reply) {
	w.WriteHeader(reply.Code.HTTPStatus())
	_ = json.NewEncoder(w).Encode(reply)
}

// unreachable has no port that could be dialled, so it is sure never to connect.
func unreachable() *fakeNode {
	return &fakeNode{Server: &httptest.Server{URL: "http://127.0.0.1:99999"}}
}

func configFor(nodes ...*fakeNode) client.Config {
	config := client.Config{Trust: must(quorum.NewTrust(firstRoster)), Tenant: "dev", Signer: signer("agent"),
		Timeout: time.Minute, AttemptTimeout: time.Minute}
	for _, n := range nodes {
		config.Endpoints = append(config.Endpoints, n.URL)
	}
	return config
}

func clientOf(nodes ...*fakeNode) *client.Client { return must(client.New(configFor(nodes...))) }

var listFiles = api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "m", Action: api.Action{Class: "exec", Resource: "file:/srv"}}}

func wantCode(t *testing.T, err error, want api.Code) {
	t.Helper()
	if client.CodeOf(err) != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}
