package providers

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/llm/mock"
)

var examplePrices = priceList{"example"}

func newMock(answer mock.Answer) *mock.Provider {
	return &mock.Provider{Key: providerKey, InputPrice: inputCents * 10_000, OutputPrice: outputCents * 10_000,
		Plan: func(mock.Call) mock.Answer { return answer }}
}

// checkCall makes a call that must be answered in full, and charged what the mock bills.
func checkCall(t *testing.T, m mission, provider *mock.Provider, e endpoint, r route, req request) {
	got, err := r.call(t.Context(), e, req)
	if err != nil {
		t.Fatal(err)
	}
	bill := provider.Bill()
	if words := len(strings.Fields(got.text)); bill.Calls != 1 || int64(words) != bill.OutputTokens {
		t.Errorf("the SDK read %d words, and the bill is %+v", words, bill)
	}
	micros, tokens := m.settled()
	if want, wantTokens := examplePrices.charge(got.usage); micros != want || micros != bill.Micros || tokens != wantTokens {
		t.Errorf("charged %d micros and %d tokens, want %d and %d; the bill is %+v", micros, tokens, want, wantTokens, bill)
	}
}

// checkRefused makes a call that the SDK must give up at once, with its own type of error.
func checkRefused(t *testing.T, e endpoint, r route, req request) refusal {
	var requests atomic.Int64
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GetConn: func(string) { requests.Add(1) }})
	_, err := r.call(ctx, e, req)
	got := r.refusal(err)
	if got.status == 0 || got.message == "" || requests.Load() != 1 {
		t.Fatalf("after %d requests the SDK returned %T: %v", requests.Load(), err, err)
	}
	return got
}

func TestTheLedgerEqualsTheBill(t *testing.T) {
	eachRoute(t, func(t *testing.T, r route, req request) {
		m, provider := newMission(t, "$1"), newMock(mock.Answer{})
		checkCall(t, m, provider, m.gateway(provider, examplePrices), r, req)
	})
}

func TestACredentialIsTheKey(t *testing.T) {
	eachRoute(t, func(t *testing.T, r route, req request) {
		m, provider := newMission(t, "$1"), newMock(mock.Answer{})
		e := endpoint{
			url: "https://" + startGateway(t, provider, examplePrices, "--tls-cert", "cert.pem", "--tls-key", "key.pem"),
			key: cainctl(t, "delegation", "create", "worker", "--mission", m.id, "--credential"),
		}
		checkCall(t, m, provider, e, r, req)

		checkRefused(t, endpoint{e.url, "not-a-credential"}, r, req)
		delegations, err := client.Collect(alice.Delegations(t.Context(), m.id))
		if err != nil {
			t.Fatal(err)
		}
		cainctl(t, "delegation", "revoke", delegations[0].Name, "--mission", m.id)
		checkRefused(t, e, r, req)
		if bill := provider.Bill(); bill.Requests != 1 {
			t.Errorf("a refused call reached the provider: %+v", bill)
		}
	})
}

func TestARefusalAtTheCapIsNotRetried(t *testing.T) {
	eachRoute(t, func(t *testing.T, r route, req request) {
		const capMicros = 20_000
		m, provider := newMission(t, "$0.02"), newMock(mock.Answer{InputTokens: 1000, OutputTokens: 500})
		e := m.gateway(provider, examplePrices)
		for provider.Bill().Micros <= capMicros {
			if _, err := r.call(t.Context(), e, req); err != nil {
				break
			}
		}
		bill := provider.Bill()
		if got := checkRefused(t, e, r, req); got.status != http.StatusBadRequest || !strings.Contains(got.message, "$") {
			t.Errorf("the refusal is %+v", got)
		}
		if micros, _ := m.settled(); micros != bill.Micros || micros > capMicros || micros < capMicros/2 || provider.Bill() != bill {
			t.Errorf("charged %d micros of %d; the bill was %+v, and is %+v", micros, capMicros, bill, provider.Bill())
		}
	})
}

func TestAProvidersRefusalCostsNothing(t *testing.T) {
	eachRoute(t, func(t *testing.T, r route, req request) {
		m := newMission(t, "$1")
		got := checkRefused(t, m.gateway(newMock(mock.Answer{Status: http.StatusNotFound}), examplePrices), r, req)
		if micros, tokens := m.settled(); got.status != http.StatusNotFound || micros != 0 || tokens != 0 {
			t.Errorf("%+v was charged %d micros and %d tokens", got, micros, tokens)
		}
	})
}

func TestACancellationCutsAStream(t *testing.T) {
	t.Parallel()
	for _, r := range routes {
		if r.name == "embeddings" {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			// The provider stalls after one token, which arrives only if events pass one by one.
			m, provider := newMission(t, "$1"), newMock(mock.Answer{Interval: time.Hour})
			var disconnected atomic.Bool
			e := m.gateway(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer disconnected.Store(true)
				provider.ServeHTTP(w, r)
			}), examplePrices)
			ctx, stop := context.WithTimeout(t.Context(), waitTimeout)
			defer stop()
			cancel := sync.OnceFunc(func() { cainctl(t, "mission", "cancel", m.id, "--as", "alice", "--reason", "test") })
			req := request{model: "example", prompt: prompt, stream: true, onText: func(string) { cancel() }}
			if got, err := r.call(ctx, e, req); got.text == "" || err == nil || ctx.Err() != nil {
				t.Fatalf("the SDK read %q, and returned %v", got.text, err)
			}
			await(t, "the provider's connection to close", disconnected.Load)
			checkRefused(t, e, r, req)
			if micros, _ := m.settled(); micros < provider.Bill().Micros || provider.Bill().Requests != 1 {
				t.Errorf("charged %d micros, and the bill is %+v", micros, provider.Bill())
			}
		})
	}
}

func TestCountingAndListingAreFree(t *testing.T) {
	t.Parallel()
	m := newMission(t, "$1")
	e := m.gateway(newMock(mock.Answer{}), examplePrices)
	for name, call := range map[string]func(context.Context, endpoint) (int64, error){
		"OpenAI's count": openaiCount, "Anthropic's count": anthropicCount, "Gemini's count": geminiCount,
		"OpenAI's models": openaiModels, "Anthropic's models": anthropicModels, "Gemini's models": geminiModels,
	} {
		if n, err := call(t.Context(), e); err != nil || n == 0 {
			t.Errorf("%s: %d, %v", name, n, err)
		}
	}
	if micros, tokens := m.settled(); micros != 0 || tokens != 0 {
		t.Errorf("charged %d micros and %d tokens", micros, tokens)
	}
}
