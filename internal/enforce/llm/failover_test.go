package llm

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/llm/mock"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestLostQuorumCutsStreamsAndDelaysSettlement(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testcluster.Start(t, testcluster.Options{Nodes: 1, ClientTimeout: 2 * time.Second}))
	f.install(dollar)
	f.answers(mock.Answer{Interval: time.Hour})
	f.config.Lease = 2 * time.Second
	s := f.serve()
	stream := s.open(chatPath, chat(100, streamed))
	arrived, release := f.holdAnswers()
	answered := make(chan answer)
	f.config.Lease = time.Minute
	patient := f.serve()
	go func() { answered <- patient.call(chatPath, chat(100, "")) }()
	<-arrived
	cut := f.provider.Bill().Micros

	f.cluster.Stop(0)
	release()
	(<-answered).is(200)
	s.call(chatPath, chat(100, "")).is(503, "nothing was sent")
	contains(t, string(must(io.ReadAll(stream))), "lease expired")
	f.cluster.Restart(0)
	f.cluster.AwaitReady()
	charged := f.charged()
	if holds, _ := f.decisions(); charged != holds[0]+f.provider.Bill().Micros-cut || f.provider.Bill().Calls != 2 {
		t.Errorf("%d micros are charged for the holds %v and the bill %+v", charged, holds, f.provider.Bill())
	}
}

func TestLostReplyLeaksNoHold(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	f := newFixture(t, c)
	f.install(dollar)
	var losing atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Profile.Endpoints[0])))
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if losing.Load() {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(lossy.Close)
	config := c.Profile.Config(c.Signer("agent"))
	config.Endpoints, config.Timeout, config.StateFile = []string{lossy.URL}, time.Second, ""
	f.config.Agent = must(client.New(config))
	t.Cleanup(f.config.Agent.Close)

	losing.Store(true)
	f.serve().call(chatPath, chat(100, "")).is(503)
	await(t, "the hold", func() bool {
		return len(must(client.Collect(f.alice.Actions(t.Context(), f.mission, api.ActionDispatched)))) == 1
	})
	losing.Store(false)
	if f.chargedTheBill(); f.provider.Bill().Requests != 0 {
		t.Errorf("the provider got %+v", f.provider.Bill())
	}
}
