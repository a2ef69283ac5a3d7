package client_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// frozen is a node as SIGSTOP leaves it: the system accepts connections, and nothing answers.
func frozen(t *testing.T) *fakeNode {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return &fakeNode{Server: &httptest.Server{URL: "http://" + listener.Addr().String()}}
}

// ready makes a node answer probes. Without it a node does not count as serving.
func ready(n *fakeNode) *fakeNode {
	n.onRead("/readyz", func(*http.Request) any { return struct{}{} })
	return n
}

// patient returns a client that never gives an attempt up, so only a second attempt beside it can succeed.
func patient(stateFile string, nodes ...*fakeNode) *client.Client {
	config := configFor(nodes...)
	config.Timeout, config.AttemptTimeout, config.StateFile = 20*time.Second, time.Hour, stateFile
	return must(client.New(config))
}

func after(t *testing.T, event <-chan struct{}, then answer) answer {
	return func(r api.Request) api.Reply {
		select {
		case <-event:
		case <-t.Context().Done():
		}
		return then(r)
	}
}

func TestFrozenNodesAreOvertaken(t *testing.T) {
	t.Parallel()
	good := ready(newNode(t, allow))
	good.onRead("/fabric/missions/m", func(*http.Request) any { return api.MissionView{} })
	good.mux.HandleFunc(api.PathBackup, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		must(w.Write([]byte("backup")))
	})
	nodes := []*fakeNode{frozen(t), frozen(t), good, unreachable(), frozen(t)}
	must(patient("", nodes...).Invoke(t.Context(), listFiles, nil))
	must(patient("", nodes...).Mission(t.Context(), "m"))
	var backup strings.Builder
	if err := patient("", nodes...).Backup(t.Context(), &backup); err != nil || backup.String() != "backup" || len(good.received()) != 1 {
		t.Errorf("got %q, %v and %d commands", backup.String(), err, len(good.received()))
	}
}

func TestAThirdNodeIsTriedWhileTwoArePending(t *testing.T) {
	t.Parallel()
	froze := make(chan struct{})
	second := newNode(t, func(r api.Request) api.Reply { close(froze); return after(t, nil, dropReply)(r) })
	third := newNode(t, allow)
	for node, servesAfterwards := range map[*fakeNode]bool{second: false, third: true} {
		node.onRead("/readyz", func(*http.Request) any {
			if servesAfterwards {
				<-froze
			} else if len(second.received()) > 0 {
				<-t.Context().Done()
			}
			return struct{}{}
		})
	}
	must(patient("", frozen(t), second, third).Invoke(t.Context(), listFiles, nil))
}

func TestASlowNodeGetsNoCompetition(t *testing.T) {
	t.Parallel()
	for name, readiness := range map[string]api.Reply{"ready": api.Success(nil), "a busy leader": api.Refusal(api.CodeUnavailable, nil)} {
		var probes atomic.Int64
		probedOften := make(chan struct{})
		slow, other := newNode(t, after(t, probedOften, allow)), ready(newNode(t, allow))
		slow.mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
			if probes.Add(1) == 3 {
				close(probedOften)
			}
			writeReply(w, readiness)
		})
		c := patient("", slow, other)
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { must(c.Do(t.Context(), api.OpTenantHalt, nil)) })
		}
		wg.Wait()
		if len(other.received()) > 0 || probes.Load() >= 20 {
			t.Errorf("%s: %d copies and %d probes", name, len(other.received()), probes.Load())
		}
	}
}

func TestTwoCopiesGiveOneAnswer(t *testing.T) {
	t.Parallel()
	retired := func(r api.Request) api.Reply {
		return certified(api.Record{Kind: api.KindRefusal, Command: &r.Command, Code: api.CodeKeyRetired, Result: []byte(`{}`)}, roster)
	}
	unknownKey, unavailable := refuse(api.CodeUnknownKey), refuse(api.CodeUnavailable)
	for name, test := range map[string]struct {
		early, late answer
		want        api.Code
	}{
		"a replay of the other copy":         {replay, allow, api.CodeOK},
		"a key that the other copy retired":  {retired, allow, api.CodeOK},
		"a refusal, then the decision":       {unknownKey, allow, api.CodeOK},
		"not applied, then the decision":     {unavailable, allow, api.CodeOK},
		"a refusal, then a lost reply":       {unknownKey, dropReply, api.CodeOutcomeUnknown},
		"a certified refusal, then the same": {retired, retired, api.CodeKeyRetired},
		"a refusal, and not applied":         {unknownKey, unavailable, api.CodeUnknownKey},
	} {
		for _, order := range []string{"first", "second"} {
			t.Run(name+", from the "+order+" node", func(t *testing.T) {
				t.Parallel()
				bothSent, answered := make(chan struct{}), make(chan struct{})
				// The pause only makes the order likely. The result is the same in either.
				release := sync.OnceFunc(func() { time.AfterFunc(30*time.Millisecond, func() { close(answered) }) })
				first, second := after(t, bothSent, func(r api.Request) api.Reply { release(); return test.early(r) }), after(t, answered, test.late)
				if order == "second" {
					first, second = second, first
				}
				sent := sync.OnceFunc(func() { close(bothSent) })
				a, b := newNode(t, first), ready(newNode(t, func(r api.Request) api.Reply { sent(); return second(r) }))
				got, err := patient("", a, b).Invoke(t.Context(), listFiles, nil)
				if wantCode(t, err, test.want); got.Replayed || a.received()[0] != b.received()[0] {
					t.Errorf("got %+v after %q and %q", got, a.received(), b.received())
				}
			})
		}
	}
}

func TestACopyAtAFrozenNodeLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	for _, code := range []api.Code{api.CodeUnavailable, api.CodeUnknownKey} {
		config := configFor(frozen(t), ready(newNode(t, refuse(code))))
		config.Timeout = 500 * time.Millisecond
		_, err := must(client.New(config)).Invoke(t.Context(), listFiles, nil)
		wantCode(t, err, api.CodeOutcomeUnknown)
	}
}

func TestAReplayOfASharedCommandSaysSo(t *testing.T) {
	t.Parallel()
	c := patient("", frozen(t), ready(newNode(t, replay)))
	cmd := must(c.Prepare(api.OpInvoke, listFiles, nil))
	cmd.Bytes() // another process could have sent these, and acted
	if !must(c.Send(t.Context(), cmd)).Replayed {
		t.Error("the decision is reported as new")
	}
}

func TestTheLastGoodNodeIsRememberedAcrossClients(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "state.json")
	bad, good := newNode(t, refuse(api.CodeUnavailable)), newNode(t, allow)
	good.onRead("/fabric/missions/m", func(*http.Request) any { return api.MissionView{} })
	must(patient(path, good, bad).Mission(t.Context(), "m")) // a read brings no checkpoint to save
	if _, err := os.Stat(path); err == nil {
		t.Error("the file was written though the first node answered")
	}
	for _, before := range []string{"", "null", `{"cluster":"test","endpoint":5}`, `{"cluster":"other","endpoint":"` + good.URL + `"}`,
		`{"cluster":"test","endpoint":"http://127.0.0.1:99999","later":[1]}`} {
		must(0, os.WriteFile(path, []byte(before), 0o600))
		tried := len(bad.received())
		must(patient(path, bad, good).Invoke(t.Context(), listFiles, nil))
		must(patient(path, bad, good).Invoke(t.Context(), listFiles, nil))
		written := time.Unix(1e9, 0)
		if err := os.Chtimes(path, written, written); err != nil {
			t.Fatal(err)
		}
		must(patient(path, bad, good).Mission(t.Context(), "m"))
		if len(bad.received()) != tried+1 || !must(os.Stat(path)).ModTime().Equal(written) {
			t.Errorf("after %q: the bad node was tried %d times, or the file was written twice", before, len(bad.received())-tried)
		}
	}
	if text := string(must(os.ReadFile(path))); !strings.Contains(text, `"endpoint":"`+good.URL+`"`) || !strings.Contains(text, `"later":[1]`) {
		t.Errorf("the file has %s", text)
	}
	must(patient(filepath.Join(path, "cannot be written"), bad, good).Invoke(t.Context(), listFiles, nil))
}

func TestACancelledRequestIsNotHeldAgainstItsNode(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first, other := newNode(t, allow), newNode(t, allow)
	first.onRead("/fabric/missions/m", func(r *http.Request) any { cancel(); <-r.Context().Done(); return struct{}{} })
	c := patient("", first, other)
	_, err := c.Mission(ctx, "m")
	wantCode(t, err, api.CodeUnavailable)
	if must(c.Invoke(t.Context(), listFiles, nil)); len(other.received()) > 0 {
		t.Error("the client left a node that had done nothing wrong")
	}
}

func TestARateLimitedCommandPausesBeforeTheNextNode(t *testing.T) {
	t.Parallel()
	var refusedAt, resentAt atomic.Pointer[time.Time]
	limited := newNode(t, func(r api.Request) api.Reply {
		refusedAt.Store(new(time.Now()))
		return refuse(api.CodeRateLimited)(r)
	})
	other := newNode(t, func(r api.Request) api.Reply {
		resentAt.Store(new(time.Now()))
		return allow(r)
	})
	must(patient("", ready(limited), other).Invoke(t.Context(), listFiles, nil))
	if gap := resentAt.Load().Sub(*refusedAt.Load()); gap < 12*time.Millisecond {
		t.Errorf("it was resent after %v", gap)
	}
}
