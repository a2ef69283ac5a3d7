package server_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/signing/tlogproof"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/transport"
)

// fork leaves n2 and n3 running without the last lost writes that n1 and n2 certified, and with
// later ones instead. It returns the last checkpoint of the first history.
func fork(t *testing.T, c *testcluster.Cluster, lost, later int) (note string) {
	leaveBehind(t, c, func() {
		for range lost {
			note = must(tlogproof.Parse(assertFact(t, c.Client("alice"), "lost").Receipt.Proof))(t).Note
		}
	})()
	c.Restart(1)
	c.Restart(2)
	c.AwaitReady()
	for range later {
		assertFact(t, c.Client("alice"), "later")
	}
	return note
}

func awaitOpenFork(t *testing.T, c *testcluster.Cluster) (open *api.ReportedFork) {
	c.Await("the fork to be recorded", func() bool { open = c.Node(1).OpenFork(); return open != nil })
	if _, _, err := open.Fork.Verify(c.Config(1).Trust.Current(), open.Index); err != nil {
		t.Error(err)
	}
	return open
}

// probe asks for an action under a mission that does not exist, with a checkpoint if one is given.
func probe(t *testing.T, c *testcluster.Cluster, node int, note string) (code api.Code, proof *quorum.Fork) {
	command := must(c.Client("agent").Prepare(api.OpInvoke, api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "none", Action: api.Action{Class: "tool", Resource: "tool:x"}}}, nil))(t)
	request, response := httptest.NewRequest(http.MethodPost, "/fabric/commands", bytes.NewReader(command.Bytes())), httptest.NewRecorder()
	request.Header.Set(api.HeaderCheckpoint, base64.StdEncoding.EncodeToString([]byte(note)))
	transport.NewHandler(c.Node(node)).ServeHTTP(response, request)
	var reply api.Reply
	check(t, json.Unmarshal(response.Body.Bytes(), &reply))
	if header := response.Header().Get(api.HeaderFork); header != "" {
		check(t, json.Unmarshal(must(base64.StdEncoding.DecodeString(header))(t), &proof))
	}
	return reply.Code, proof
}

func wantProbe(t *testing.T, c *testcluster.Cluster, note string, want api.Code, proved bool) {
	t.Helper()
	for _, node := range []int{1, 2} {
		if code, proof := probe(t, c, node, note); code != want || (proof != nil) != proved {
			t.Fatalf("%s answered %s with the proof %v; want %s, and a proof: %v", c.ID(node), code, proof, want, proved)
		}
	}
}

// firstAnswerAfterRestart restarts n2 and n3, and probes while they have no leader yet.
func firstAnswerAfterRestart(t *testing.T, c *testcluster.Cluster, node int, note string) (code api.Code) {
	c.Stop(1)
	c.Restart(2)
	c.Restart(1)
	c.Await("an answer", func() bool { code, _ = probe(t, c, node, note); return code != api.CodeUnavailable })
	return code
}

func clearFork(t *testing.T, c *testcluster.Cluster, id string) client.Certificate {
	return must(c.Client("admin").Do(t.Context(), api.OpForkClear, api.ForkClearArgs{ID: id}))(t)
}

func TestANodeThatReturnsToAForkReportsItAndKeepsItsHistory(t *testing.T) {
	for name, later := range map[string]int{"nothing written since": 0, "shorter": 1, "longer": 9} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, c *testcluster.Cluster) {
				note := fork(t, c, 5, later)
				wantProbe(t, c, "", api.CodeMissionNotFound, false)
				c.Restart(0)
				first := c.Node(0).Journal().Root()
				open := awaitOpenFork(t, c)
				if open.Fork.Other != note {
					t.Errorf("the proof has %q, want %q", open.Fork.Other, note)
				}
				wantProbe(t, c, "", api.CodeForkDetected, false)
				assertFact(t, c.ClientAt(1, "alice"), "other-commands-go-on")
				c.Await("n1 to say why it is not ready", func() bool {
					err := c.Node(0).Ready()
					return err != nil && strings.Contains(err.Error(), "differs from that of n2 and n3")
				})

				clearFork(t, c, open.ID)
				wantProbe(t, c, note, api.CodeMissionNotFound, true)
				for i := range 3 {
					check(t, c.Node(i).Err())
				}
				if c.Node(0).Journal().Root() != first {
					t.Error("n1's journal has changed")
				}
			})
		})
	}
}

func TestAClientsCheckpointRevealsAFork(t *testing.T) {
	for name, later := range map[string]int{"shorter": 0, "longer": 9} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{})
			note := fork(t, c, 5, later)
			own := must(tlogproof.Parse(assertFact(t, c.Client("alice"), "own").Receipt.Proof))(t).Note
			lines := strings.Split(note, "\n")
			oneSignature := strings.Join(slices.Delete(lines, 4, len(lines)-2), "\n")
			for _, harmless := range []string{own, oneSignature, strings.Replace(note, "cain/", "cain/x", 1), "garbage"} {
				wantProbe(t, c, harmless, api.CodeMissionNotFound, false)
			}
			wantProbe(t, c, note, api.CodeForkDetected, true)
			clearFork(t, c, awaitOpenFork(t, c).ID)
			wantProbe(t, c, note, api.CodeMissionNotFound, true)
		})
	}
}

func TestACheckpointShownDuringAnElectionIsStillChecked(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	if code := firstAnswerAfterRestart(t, c, 2, fork(t, c, 5, 0)); code != api.CodeForkDetected {
		t.Errorf("got %s, want %s", code, api.CodeForkDetected)
	}
}

func TestAClearedForkStopsNothingAfterARestart(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	fork(t, c, 2, 3)
	c.Restart(0)
	clearFork(t, c, awaitOpenFork(t, c).ID)
	// n1 shows its certificate before the others have replayed their logs.
	if code := firstAnswerAfterRestart(t, c, 2, ""); code != api.CodeMissionNotFound {
		t.Errorf("got %s, want %s", code, api.CodeMissionNotFound)
	}
}

// To a node with a damaged journal, the cluster's own certificates are of another history.
func TestANodeThatLagsDoesNotTakeAPeersWordForAFork(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	behind := c.Follower()
	c.Isolate(behind)
	leader := c.Leader()
	note := must(tlogproof.Parse(assertFact(t, c.ClientAt(leader, "alice"), "f").Receipt.Proof))(t).Note
	check(t, c.Node(behind).Hear(&peers.History{From: c.ID(leader), Unreported: note}))
	c.Heal()
	c.Converge()
	if c.Logged("two histories") {
		t.Error("a node reported a fork")
	}
}

func TestUnderRules1AForkStopsAdmissionsUntilTheRaiseRecordsIt(t *testing.T) {
	t.Parallel()
	rules := int64(1)
	c := testcluster.Start(t, testcluster.Options{Configure: func(_ int, config *server.Config) { config.MaxRules = rules }})
	wantProbe(t, c, fork(t, c, 5, 1), api.CodeForkDetected, true)
	c.Await("both nodes to keep the certificate", func() bool { return c.Node(1).View().Forked && c.Node(2).View().Forked })
	for _, i := range []int{1, 2} {
		if _, err := c.ClientAt(i, "agent").Preview(t.Context(), api.AdmitArgs{MissionID: "none", Action: api.Action{Class: "tool", Resource: "tool:x"}}, nil); client.CodeOf(err) != api.CodeForkDetected {
			t.Errorf("%s answered a preview with %v", c.ID(i), err)
		}
	}
	rules = fsm.Rules
	for _, i := range []int{1, 2} {
		c.Stop(i)
		c.Restart(i)
	}
	c.AwaitReady()
	wantProbe(t, c, "", api.CodeForkDetected, false)

	c.Remove(0)
	must(c.Client("admin").Do(t.Context(), api.OpClusterUpgrade, api.UpgradeArgs{Rules: rules}))(t)
	c.Await("admissions to resume", func() bool {
		if open := c.Node(1).OpenFork(); open != nil {
			clearFork(t, c, open.ID)
		}
		code, _ := probe(t, c, 1, "")
		return code == api.CodeMissionNotFound
	})
}
