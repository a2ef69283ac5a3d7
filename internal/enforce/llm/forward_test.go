package llm

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/llm/mock"
	"github.com/cain42/cain/internal/enforce/llm/provider"
)

func TestCallsAreChargedNoLessThanTheBill(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){
		"the ledger equals the bill on every route":       everyRoute,
		"a client that hangs up pays the real usage":      hangUp,
		"a call whose usage never arrives keeps its hold": noUsage,
		"a reported zero is charged as zero":              zeroUsage,
		"a provider's error is no failure":                providerErrors,
		"a provider that cannot be reached costs nothing": unreachable,
		"a redirect is not followed":                      redirect,
		"a cancellation cuts every stream":                cancellation,
		"a client that does not read is cut too":          stalledClient,
		"a shutdown cuts a stream and settles it":         shutdown,
	})
}

func TestSecretsAndGuards(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){
		"keys, prompts and answers are not recorded": secrets,
		"a login is forwarded, and no credential":    ownLogin,
		"what cannot be metered is not forwarded":    guards,
		"free routes need a live mission":            freeRoutes,
	})
}

var streams = map[string]string{
	chatPath:                 chat(100, streamed),
	"/openai/v1/responses":   `{"model":"m","input":"x","max_output_tokens":100,"stream":true}`,
	"/anthropic/v1/messages": `{"model":"m","max_tokens":100,"messages":[],"stream":true}`,
	"/gemini/v1beta/models/m:streamGenerateContent?alt=sse": `{"contents":[],"generationConfig":{"maxOutputTokens":100}}`,
}

func everyRoute(f *fixture) {
	f.install(10 * dollar)
	s := f.serve()
	for path, body := range streams {
		s.call(path, body).is(200, "data: ", "word")
		s.call(strings.Replace(path, "streamGenerateContent?alt=sse", "generateContent", 1), strings.Replace(body, streamed, "", 1)).is(200, "word word")
	}
	s.call("/openai/v1/embeddings", `{"model":"m","input":"x"}`).is(200)
	if body := s.call(chatPath, chat(100, streamed)).is(200, "[DONE]").body; strings.Contains(body, "prompt_tokens") {
		f.Errorf("the client got a usage chunk that it did not ask for: %s", body)
	}
	s.call(chatPath, chat(100, streamed+`,"stream_options":{"include_usage":true}`)).is(200, "prompt_tokens")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(io.WriteString(packer, chat(100, "")))
	must(0, packer.Close())
	s.with("Content-Encoding", "gzip").call(chatPath, packed.String()).is(200)
	f.chargedTheBill()
	if _, denials := f.decisions(); denials != 0 || s.gateway.decompressed.Load() != 0 {
		f.Errorf("%d denials, and %d bytes still in flight", denials, s.gateway.decompressed.Load())
	}
	contains(f.T, strings.Join(f.cluster.Journal(0), ""), f.config.Prices.Digest())
}

func hangUp(f *fixture) {
	f.install(10 * dollar)
	f.answers(mock.Answer{OutputTokens: 20, Interval: 5 * time.Millisecond})
	s := f.serve()
	for path, body := range streams {
		s.open(path, body).Close()
	}
	f.chargedTheBill()

	arrived, release := f.holdAnswers()
	ctx, leave := context.WithCancel(f.Context())
	go func() {
		<-arrived
		leave()
	}()
	if _, err := s.send(ctx, chatPath, chat(100, "")); err == nil { //nolint:bodyclose // there is none
		f.Error("the client was answered")
	}
	release()
	f.chargedTheBill()
}

func (f *fixture) chargedTheHolds() {
	f.Helper()
	charged, total := f.charged(), int64(0)
	holds, _ := f.decisions()
	for _, hold := range holds {
		total += hold
	}
	if charged != total || charged < f.provider.Bill().Micros || charged == 0 {
		f.Errorf("%d micros are charged for the holds %v and the bill %+v", charged, holds, f.provider.Bill())
	}
}

func noUsage(f *fixture) {
	f.install(10 * dollar)
	f.answers(mock.Answer{Disconnect: true})
	s := f.serve()
	for path, body := range streams {
		s.call(path, body).is(200, "UPSTREAM_FAILED")
	}
	s.call(chatPath, chat(100, "")).is(502)
	if requests := f.provider.Bill().Requests; requests != 5 {
		f.Errorf("five calls made %d requests", requests)
	}
	f.chargedTheHolds()
}

func zeroUsage(f *fixture) {
	f.install(dollar)
	f.upstream = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}`)
	})
	f.serve().call(chatPath, chat(100, "")).is(200)
	f.chargedTheBill()
}

func providerErrors(f *fixture) {
	f.install(dollar, budget(contract.MaxFailures, 0))
	s := f.serve()
	for _, status := range []int{400, 404, 429} {
		f.answers(mock.Answer{Status: status})
		s.call(chatPath, chat(100, "")).is(status, "told to fail")
	}
	f.chargedTheBill()
	f.answers(mock.Answer{Status: 500})
	s.call(chatPath, chat(100, "")).is(500)
	if holds, _ := f.decisions(); f.charged() != holds[3] || f.provider.Bill().Requests != 4 {
		f.Errorf("after a server's error, %d micros are charged for %+v", f.charged(), f.provider.Bill())
	}
	f.answers(mock.Answer{})
	s.call(chatPath, chat(100, "")).is(200)
}

func unreachable(f *fixture) {
	f.install(dollar)
	server := httptest.NewServer(f.provider)
	defer server.Close()
	f.config.Upstreams["openai"] = Upstream{URL: must(url.Parse(strings.Replace(server.URL, "http:", "https:", 1)))} // the handshake fails
	f.serve().call(chatPath, chat(100, "")).is(502, "nothing was sent")
	f.chargedTheBill()
}

func redirect(f *fixture) {
	f.install(dollar)
	var requests atomic.Int64
	f.upstream = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	if a := f.serve().call(chatPath, chat(100, "")).is(400, "redirects"); a.header.Get("Location") != "" || requests.Load() != 1 {
		f.Errorf("%d requests, and the headers %v", requests.Load(), a.header)
	}
	f.chargedTheBill()
}

func cancellation(f *fixture) {
	f.install(100 * dollar)
	f.answers(mock.Answer{Interval: time.Hour})
	f.config.Lease = time.Hour // so only watching can find out
	s := f.serve()
	var open []io.Reader
	for range 25 {
		for path, body := range streams {
			stream := s.open(path, body)
			must(stream.Read(make([]byte, 1))) // the provider has not finished, so events pass one by one
			open = append(open, stream)
		}
	}
	f.cancelMission()
	for _, stream := range open {
		contains(f.T, string(must(io.ReadAll(stream))), "MISSION_CANCELLED", `"error"`)
	}
	f.chargedTheHolds()
}

func stalledClient(f *fixture) {
	f.install(dollar)
	var dropped atomic.Bool
	f.upstream = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", typeEvents)
		event := []byte(": " + strings.Repeat("x", 8000) + "\n\n")
		for range 1 << 15 { // more than the sockets hold
			if _, err := w.Write(event); err != nil {
				dropped.Store(true)
				return
			}
		}
	})
	f.serve().open(chatPath, chat(100, streamed))
	f.cancelMission()
	f.chargedTheHolds()
	await(f.T, "the provider's connection to close", dropped.Load)
}

func shutdown(f *fixture) {
	f.install(dollar)
	f.answers(mock.Answer{Interval: time.Hour})
	s := f.serve()
	s.open(chatPath, chat(100, streamed)).Close()
	stream := s.open(chatPath, chat(100, streamed))
	s.stop()
	contains(f.T, string(must(io.ReadAll(stream))), "shutting down")
	if open := must(client.Collect(f.alice.Actions(f.Context(), f.mission, ""))); len(open) > 0 {
		f.Errorf("the gateway stopped with %v unsettled", open)
	}
	f.chargedTheHolds()
}

func secrets(f *fixture) {
	f.install(10 * dollar)
	var status atomic.Int64
	f.upstream = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Authorization")
		switch w.Header().Set("X-Request-Id", key); status.Load() {
		case 0:
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "private answer %s\r\n\r\n", key)
			conn.Close()
		case http.StatusOK:
			w.Header().Set("Content-Type", typeEvents)
			fmt.Fprintf(w, "data: {\"error\":{\"message\":\"private answer %s\"}}\n\n", key)
		case http.StatusUnauthorized:
			http.Error(w, "Incorrect API key provided: "+key[:22]+"***"+key[len(key)-4:], http.StatusUnauthorized)
		default:
			http.Error(w, "private answer "+key, int(status.Load()))
		}
	})
	s := f.serve()
	var shown string
	for _, code := range []int64{0, 200, 400, 401, 403, 500} {
		status.Store(code)
		a := s.call(chatPath, chat(100, streamed))
		shown += fmt.Sprint(a.header, a.body)
	}
	own := s.call(chatPath, `{"model":"m","messages":"private prompt`).is(400).body
	f.charged()
	metrics := s.call("/metrics", "").body
	s.stop()
	recorded := strings.Join(append(f.cluster.Journal(0), f.log...), "\n") + metrics + own
	for _, secret := range []string{providerKey[:12], "private prompt", "private answer"} {
		if strings.Contains(recorded, secret) || f.cluster.Logged(secret) {
			f.Errorf("%q was recorded", secret)
		}
	}
	if strings.Contains(shown, providerKey[:12]) {
		f.Errorf("the caller saw the key: %s", shown)
	}
}

func ownLogin(f *fixture) {
	f.install(10 * dollar)
	f.config.Upstreams["anthropic"] = Upstream{URL: f.config.Upstreams["anthropic"].URL}
	f.provider.Key = ""
	seen := make(chan string, 10)
	f.upstream = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprint(r.URL, r.Header)
		f.provider.ServeHTTP(w, r)
	})
	const path, login = "/anthropic/v1/messages", "Bearer own-login"
	credential := f.credential(dollar).Secret()
	s := f.serve().with("Authorization", login)
	s.call(path, streams[path]).is(200)
	contains(f.T, <-seen, login)
	s.with("X-Api-Key", credential).call(path, streams[path]).is(403, "credential")
	s.call(chatPath, chat(100, "")).is(200)
	if sent := <-seen; strings.Contains(sent, login) {
		f.Errorf("a login was forwarded beside the gateway's key: %s", sent)
	}

	f.config.Agent = nil
	s = f.serve().with("Authorization", login)
	s.with("X-Api-Key", credential).call(path, streams[path]).is(200)
	s.with(headerCredential, credential).with("User-Agent", "key="+credential).call(path+"?beta="+credential, streams[path]).is(200)
	s.call(path+"?key="+credential, streams[path]).is(200)
	for range 3 {
		if sent := <-seen; strings.Contains(sent, client.CredentialPrefix) || !strings.Contains(sent, login) {
			f.Errorf("the provider got %s", sent)
		}
	}
}

func guards(f *fixture) {
	f.install(10 * dollar)
	s := f.serve()
	s.with("Upgrade", "websocket").with("Connection", "Upgrade").call("/openai/v1/responses", "").is(426)
	s.with("Origin", "https://page.example").call(chatPath, chat(100, "")).is(403)
	s.with("Host", "page.example").call(chatPath, chat(100, "")).is(403)
	s.call("/openai/v1/batches", "{}").is(404)
	s.call("/v1/chat/completions", chat(100, "")).is(404, "/anthropic, /gemini, /openai")
	s.call(chatPath, chat(100, `,"max_completion_tokens":9000`)).refused(string(api.CodeMalformed))
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	must(packer.Write(make([]byte, provider.MaxBody+1)))
	must(0, packer.Close())
	s.with("Content-Encoding", "gzip").call(chatPath, bomb.String()).is(413)
	if bill := f.provider.Bill(); bill.Requests != 0 {
		f.Errorf("the provider got %+v", bill)
	}
}

func freeRoutes(f *fixture) {
	f.install(0)
	s := f.serve()
	s.call("/openai/v1/models", "").is(200)
	s.call("/anthropic/v1/messages/count_tokens", `{"model":"m","messages":[]}`).is(200, "input_tokens")
	f.cancelMission()
	s.call("/openai/v1/models", "").refused("MISSION_CANCELLED")
	if holds, denials := f.decisions(); len(holds)+denials > 0 || f.provider.Bill().Requests != 2 {
		f.Errorf("%v, %d denials and %+v", holds, denials, f.provider.Bill())
	}
}
