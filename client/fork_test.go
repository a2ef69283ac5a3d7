package client_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// A forgetfulNode allows everything, in a journal whose size the test sets. Like a node of the
// previous release, it ignores checkpoints unless the test gives it a proof.
type forgetfulNode struct {
	*fakeNode
	t        testing.TB
	state    string
	size     atomic.Int64
	commands atomic.Int64
	warnings atomic.Int64
	shown    sync.Map
	proof    atomic.Pointer[quorum.Fork]
	replaced atomic.Bool // a second roster has dropped n1
}

// newForgetfulNode has certified 101 records to an earlier process. It returns the state file's fields.
func newForgetfulNode(t testing.TB) (*forgetfulNode, map[string]any) {
	n := &forgetfulNode{t: t, state: filepath.Join(t.TempDir(), "client-state.json"), fakeNode: &fakeNode{mux: http.NewServeMux()}}
	second := rosterOf("n2", "n3")
	second.Seq, second.PrevDigest = 2, must(firstRoster.Digest())
	n.onRead("/fabric/rosters", func(*http.Request) any {
		view := api.RostersView{Rosters: []contract.Signed{firstRoster}}
		if n.replaced.Load() {
			view.Rosters = append(view.Rosters, must(contract.Sign(signer("admin"), contract.DomainRoster, second)))
		}
		return view
	})
	n.mux.HandleFunc("POST /fabric/commands", func(w http.ResponseWriter, r *http.Request) {
		n.shown.Store(string(must(base64.StdEncoding.DecodeString(r.Header.Get(api.HeaderCheckpoint)))), true)
		if proof := n.proof.Load(); proof != nil {
			w.Header().Set(api.HeaderFork, base64.StdEncoding.EncodeToString(cj1.MustMarshal(proof)))
		}
		var request api.Request
		if cj1.Unmarshal(must(io.ReadAll(r.Body)), &request) != nil || request.Command.Body == nil {
			writeReply(w, api.Refusal(api.CodeMalformed, nil))
			return
		}
		n.commands.Add(1)
		by := roster
		if by.Nodes = by.Nodes[:2]; n.replaced.Load() {
			by = second
		}
		record := intent(request)
		reply := record.Reply()
		reply.Receipt = receiptAt(n.size.Add(1)-1, record, by)
		writeReply(w, reply)
	})
	n.Server = httptest.NewServer(n.mux)
	t.Cleanup(n.Close)
	n.size.Store(100)
	n.wantOnce(api.CodeOK)
	return n, n.saved()
}

func (n *forgetfulNode) client() *client.Client {
	config := configFor(n.fakeNode)
	config.StateFile, config.OnFork = n.state, func(quorum.Fork, string) { n.warnings.Add(1) }
	return must(client.New(config))
}

func (n *forgetfulNode) want(c *client.Client, want api.Code) {
	n.t.Helper()
	if _, err := c.Invoke(n.t.Context(), listFiles, nil); client.CodeOf(err) != want {
		n.t.Errorf("got %v, want %s", err, want)
	}
}

// wantOnce acts as a short-lived process does.
func (n *forgetfulNode) wantOnce(want api.Code) {
	n.t.Helper()
	c := n.client()
	defer c.Close()
	n.want(c, want)
}

func (n *forgetfulNode) saved() (fields map[string]any) {
	if err := json.Unmarshal(must(os.ReadFile(n.state)), &fields); err != nil {
		n.t.Fatal(err)
	}
	return fields
}

func (n *forgetfulNode) save(text []byte) {
	if err := os.WriteFile(n.state, text, 0o600); err != nil {
		n.t.Fatal(err)
	}
}

func (n *forgetfulNode) keptForks() (forks []quorum.Fork) {
	for _, file := range must(os.ReadDir(filepath.Dir(n.state))) {
		var fork quorum.Fork
		if !clusterdir.IsClientState(file.Name()) {
			n.t.Errorf("%s is not known as a state file", file.Name())
		}
		if json.Unmarshal(must(os.ReadFile(filepath.Join(filepath.Dir(n.state), file.Name()))), &fork) == nil && fork.Other != "" {
			forks = append(forks, fork)
		}
	}
	return forks
}

func TestAConflictStopsEveryProcessUntilANodeConfirmsIt(t *testing.T) {
	t.Parallel()
	n, saved := newForgetfulNode(t)
	n.size.Store(10)
	c := n.client()
	defer c.Close()
	n.want(c, api.CodeForkDetected)
	kept := n.keptForks()
	if len(kept) != 1 || kept[0].Other != saved["checkpoint"] || n.warnings.Load() != 1 {
		t.Fatalf("kept %v, with %d warnings", kept, n.warnings.Load())
	}
	if _, ok := n.shown.Load(kept[0].Own); !ok {
		t.Error("the second checkpoint was not reported")
	}
	n.size.Store(200)
	n.want(c, api.CodeForkDetected)
	n.wantOnce(api.CodeForkDetected)
	if n.commands.Load() != 2 {
		t.Error("an action that could not be allowed was sent")
	}
	must(c.Do(t.Context(), api.OpOutcome, nil))

	n.proof.Store(&kept[0])
	n.want(c, api.CodeOK)
	n.proof.Store(nil)
	n.wantOnce(api.CodeOK)
}

func TestTwoRootsForOneSizeAreAConflict(t *testing.T) {
	t.Parallel()
	n, _ := newForgetfulNode(t)
	c := n.client()
	defer c.Close()
	saved := must(client.ParseCommand(must(c.Prepare(api.OpInvoke, listFiles, nil)).Bytes()))
	n.size.Store(10) // a saved command's record may be of any age
	must(c.Send(t.Context(), saved))
	n.size.Store(100)
	_, err := c.Send(t.Context(), saved)
	wantCode(t, err, api.CodeForkDetected)
}

func TestALateReceiptIsNoConflict(t *testing.T) {
	t.Parallel()
	n, _ := newForgetfulNode(t)
	c := n.client()
	defer c.Close()
	cmd := must(c.Prepare(api.OpInvoke, listFiles, nil))
	must(c.Send(t.Context(), cmd))
	n.want(c, api.CodeOK)
	n.size.Store(101)
	must(c.Send(t.Context(), cmd))
}

func TestAConflictEndsWhenItsSignersAreReplaced(t *testing.T) {
	t.Parallel()
	n, saved := newForgetfulNode(t)
	n.size.Store(10)
	n.wantOnce(api.CodeForkDetected)
	n.replaced.Store(true)
	n.wantOnce(api.CodeOK)
	n.save(must(json.Marshal(saved))) // a client that was idle meanwhile
	n.wantOnce(api.CodeOK)
	if n.warnings.Load() != 2 {
		t.Errorf("%d warnings, want one from each client", n.warnings.Load())
	}
}

func TestAWrongProofOfAForkIsIgnored(t *testing.T) {
	t.Parallel()
	n, saved := newForgetfulNode(t)
	n.wantOnce(api.CodeOK)
	last, larger := saved["checkpoint"].(string), n.saved()["checkpoint"].(string)
	for _, proof := range []quorum.Fork{
		{Other: last},
		{Other: larger, Own: last},
		{Other: last, Own: larger},
		{Other: last, Own: last, Root: strings.Split(last, "\n")[2]},
		{Other: last, Own: strings.Replace(last, "\n101\n", "\n5\n", 1)},
	} {
		n.save(must(json.Marshal(saved)))
		n.proof.Store(&proof)
		if n.wantOnce(api.CodeOK); n.warnings.Load() != 0 {
			t.Fatalf("accepted %v", proof)
		}
	}
}

func TestAStateFileThatIsDamagedOrOfAnotherClusterStopsNothing(t *testing.T) {
	t.Parallel()
	n, saved := newForgetfulNode(t)
	whole := must(json.Marshal(saved))
	for at := range whole {
		if at%7 == 0 {
			damaged := bytes.Clone(whole)
			damaged[at] ^= 1 << (at % 5)
			n.save(damaged)
			n.wantOnce(api.CodeOK)
		}
	}
	note := saved["checkpoint"].(string)
	for _, change := range []map[string]any{
		{"checkpoint": strings.Replace(note, "\n101\n", "\n901\n", 1)}, {"checkpoint": note[:len(note)-20]}, {"checkpoint": 7},
		{"conflict": "x"}, {"trust": "sha256:other"}, {"cluster": "other"},
	} {
		fields := maps.Clone(saved)
		maps.Copy(fields, change)
		n.save(must(json.Marshal(fields)))
		n.size.Store(10)
		n.wantOnce(api.CodeOK)
		if got := n.saved(); !strings.Contains(got["checkpoint"].(string), "\n11\n") || got["conflict"] != "" {
			t.Errorf("after %v the file has %v", change, got)
		}
	}
	n.state = filepath.Join(n.state, "not-writable")
	if n.wantOnce(api.CodeOK); n.warnings.Load() != 0 {
		t.Errorf("%d warnings", n.warnings.Load())
	}
}

func TestClientsThatShareTheFileLeaveTheLargestCheckpoint(t *testing.T) {
	t.Parallel()
	n, _ := newForgetfulNode(t)
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 4 {
				c := n.client()
				n.want(c, api.CodeOK)
				n.want(c, api.CodeOK)
				c.Close()
			}
		})
	}
	clients.Wait()
	if note := n.saved()["checkpoint"].(string); strings.Split(note, "\n")[1] != strconv.FormatInt(n.size.Load(), 10) {
		t.Errorf("the journal has %d records, and the file %q", n.size.Load(), note)
	}
}

// BenchmarkShortLivedClient shows what the state file adds to a process that sends one command, as a hook does.
func BenchmarkShortLivedClient(b *testing.B) {
	for _, name := range []string{"file", "memory"} {
		b.Run(name, func(b *testing.B) {
			n, _ := newForgetfulNode(b)
			if name == "memory" {
				n.state = ""
			}
			for b.Loop() {
				n.wantOnce(api.CodeOK)
			}
		})
	}
}
