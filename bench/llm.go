package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/internal/cli/load"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/enforce/llm/mock"
)

// What the model gateway must reach.
const (
	maxAddedMS   = 6.0
	minRateRatio = 0.4
	// maxGrowth is the share of a longer stream's extra bytes by which peak memory may rise.
	maxGrowth = 0.1
)

const (
	llmCallers              = 256
	firstBytesPerRound      = 200
	shortStream, longStream = 15_000, 150_000 // tokens, with an event for each

	llmMission = `mission_id: llm
principal: alice
participating_agents: [agent]
allowed_action_classes: [model.call]
resource_scope: ["model:**"]
budget: {max_cost: $1000000, max_tokens: unlimited, max_actions: unlimited, max_runtime: unlimited, max_concurrency: unlimited}
`
	llmPrices = `models:
  openai/example: {input: $1, output: $4, context: 400000, max_output: 200000}
  anthropic/example: {input: $1, output: $4, context: 400000, max_output: 200000}
  gemini/example: {input: $1, output: $4, context: 400000, max_output: 200000}
`
)

// A modelCall is a request with a prompt of 1 kB. The mock's answer is as long as its limit.
type modelCall struct{ name, path, body string }

func newModelCall(name, path, format string, args ...any) modelCall {
	return modelCall{name, path, fmt.Sprintf(format, append([]any{strings.Repeat("word ", 200)}, args...)...)}
}

func chatCall(tokens int, stream bool) modelCall {
	return newModelCall("Chat Completions", "/openai/v1/chat/completions",
		`{"model":"example","messages":[{"role":"user","content":%q}],"max_completion_tokens":%d,"stream":%t}`, tokens, stream)
}

func streamedCalls(tokens int) []modelCall {
	return []modelCall{chatCall(tokens, true),
		newModelCall("Responses", "/openai/v1/responses", `{"model":"example","input":%q,"max_output_tokens":%d,"stream":true}`, tokens),
		newModelCall("Messages", "/anthropic/v1/messages", `{"model":"example","messages":[{"role":"user","content":%q}],"max_tokens":%d,"stream":true}`, tokens),
		newModelCall("generateContent", "/gemini/v1beta/models/example:streamGenerateContent?alt=sse",
			`{"contents":[{"parts":[{"text":%q}]}],"generationConfig":{"maxOutputTokens":%d}}`, tokens)}
}

// send returns the time to the first byte of the answer's body, and its size.
func (call modelCall) send(ctx context.Context, to *proxy) (firstByte time.Duration, size int64, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+to.address+call.path, strings.NewReader(call.body))
	if err != nil {
		return 0, 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	began := time.Now()
	resp, err := to.client.Do(req)
	if err != nil {
		return 0, 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(resp.Body)
		return 0, 0, fmt.Errorf("%s: %s: %s", call.name, resp.Status, text)
	}
	if _, err := io.ReadFull(resp.Body, make([]byte, 1)); err != nil {
		return 0, 0, err
	}
	firstByte = time.Since(began)
	size, err = io.Copy(io.Discard, resp.Body)
	return firstByte, size + 1, err
}

func (call modelCall) through(to *proxy) load.Operation {
	return func(ctx context.Context, _ int64) error {
		_, _, err := call.send(ctx, to)
		return err
	}
}

// An llmBench is a cluster with a mission for model calls, and a mock provider.
type llmBench struct {
	*bench
	cain     cain
	upstream string
}

// measureLLM fails if the gateway misses a target.
func (b *bench) measureLLM(ctx context.Context) error {
	upstream := httptest.NewServer(&mock.Provider{Plan: func(call mock.Call) mock.Answer { return mock.Answer{OutputTokens: call.OutputLimit} }})
	defer upstream.Close()
	return b.withCAIN(ctx, b.nodes, func(c cain) error {
		mission := filepath.Join(c.dir, "mission.yaml")
		if err := errors.Join(os.WriteFile(mission, []byte(llmMission), 0o600), os.WriteFile(filepath.Join(c.dir, "prices.yaml"), []byte(llmPrices), 0o600)); err != nil {
			return err
		}
		apply := exec.CommandContext(ctx, b.program("cainctl"), "mission", "apply", mission, "--yes", "--profile", clusterdir.ProfilePath(c.dir))
		apply.Env = []string{"HOME=" + c.dir}
		if output, err := apply.CombinedOutput(); err != nil {
			return fmt.Errorf("mission apply: %w: %s", err, output)
		}
		l := llmBench{b, c, upstream.URL}
		return errors.Join(l.measureSpeed(ctx), l.measureStreams(ctx))
	})
}

func (l llmBench) measureSpeed(ctx context.Context) error {
	gateway, err := l.startGateway(ctx)
	if err != nil {
		return err
	}
	defer gateway.close()
	bare, err := l.startBareProxy(ctx)
	if err != nil {
		return err
	}
	defer bare.close()

	f, streamed, whole := samples{}, chatCall(mock.DefaultOutputTokens, true), chatCall(mock.DefaultOutputTokens, false)
	for range l.rounds * firstBytesPerRound {
		for name, to := range map[string]*proxy{"gateway": gateway, "bare": bare} { // in a random order
			firstByte, _, err := streamed.send(ctx, to)
			if err != nil {
				return err
			}
			f.add(name, milliseconds(firstByte))
		}
	}
	trials := []trial{{"gateway", llmCallers, whole.through(gateway), 1}, {"invoke", llmCallers, l.cain.Invoke, 1}}
	for round := range l.rounds {
		if err := l.runTrials(ctx, f, trials...); err != nil {
			return err
		}
		slices.Reverse(trials)
		f.add("ratio", f["gateway/s"][round]/f["invoke/s"][round])
	}
	if err := l.runTrials(ctx, f, trial{"bare", llmCallers, whole.through(bare), 1}); err != nil {
		return err
	}

	added := f.median("gateway") - f.median("bare")
	fmt.Printf("first byte, p50 of %d: gateway %.2f ms, bare proxy %.2f ms, added %.2f ms (at most %g)\n",
		len(f["bare"]), f.median("gateway"), f.median("bare"), added, maxAddedMS)
	fmt.Printf("a second, %d callers, medians of %d rounds: gateway %.0f calls, cluster %.0f invokes, ratio %.2f (at least %g)\n",
		llmCallers, l.rounds, f.median("gateway/s"), f.median("invoke/s"), f.median("ratio"), minRateRatio)
	fmt.Printf("each round's ratio: %.2f; the bare proxy passes %.0f calls a second\n", f["ratio"], f.median("bare/s"))
	if added > maxAddedMS || f.median("ratio") < minRateRatio {
		return errors.New("the gateway is slower than its targets")
	}
	return nil
}

// measureStreams uses a new gateway, whose peak memory is that of the streams alone.
func (l llmBench) measureStreams(ctx context.Context) error {
	gateway, err := l.startGateway(ctx)
	if err != nil {
		return err
	}
	defer gateway.close()
	var sizes, peaks [2]float64 // MiB; a size is that of the smallest stream
	for i, tokens := range []int{shortStream, longStream} {
		var streams []float64
		for _, call := range streamedCalls(tokens) {
			_, size, err := call.send(ctx, gateway)
			if err != nil {
				return err
			}
			streams = append(streams, float64(size)/(1<<20))
		}
		sizes[i], peaks[i] = slices.Min(streams), gateway.memory(residentPeak)
		fmt.Printf("peak memory after a stream of %d tokens in each format (%.1f MiB): %.1f MiB\n", tokens, streams, peaks[i])
	}
	if peaks[1]-peaks[0] > maxGrowth*(sizes[1]-sizes[0]) {
		return errors.New("the gateway's memory grows with the length of a stream")
	}
	return nil
}
