package provider

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

// What a request's input is held at.
const (
	bySize    = "its size"
	byWindow  = "the window"
	unbounded = "no bound"
)

var inputs = []struct{ path, members, want string }{
	// The shapes that Claude Code, Codex and Gemini CLI send.
	{messagesPath, `"stream":true,"thinking":{"type":"adaptive"},"output_config":{"effort":"high"},"metadata":{"user_id":"u"},
		"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"},{"type":"clear_tool_uses_20250919"}]},
		"system":[{"type":"text","text":"a","cache_control":{"type":"ephemeral","ttl":"1h"}}],
		"tools":[{"name":"WebSearch","input_schema":{"type":"object"}}],
		"messages":[{"role":"user","content":"a"},
		{"role":"assistant","content":[{"type":"thinking","signature":"c2ln"},{"type":"redacted_thinking","data":"ZA"},
			{"type":"tool_use","name":"Read","input":{"type":"image"}}]},
		{"role":"user","content":[{"type":"tool_result","content":"a"},{"type":"tool_result","content":[{"type":"text","text":"a"}]}]}]`, bySize},
	{responsesPath, `"instructions":"a","store":false,"stream":true,"include":["reasoning.encrypted_content"],"prompt_cache_key":"k",
		"reasoning":{"effort":"high","summary":"auto"},"text":{"verbosity":"low"},"client_metadata":{"a":"b"},"tool_choice":"auto",
		"tools":[{"type":"function","name":"shell"},{"type":"custom","name":"apply_patch"},{"type":"namespace","tools":[{"type":"function"}]}],
		"input":[{"type":"additional_tools","tools":[{"type":"function"}]},{"type":"message","content":[{"type":"input_text","text":"a"}]},
		{"type":"reasoning","id":"rs_1","content":null,"encrypted_content":"ZQ"},{"type":"function_call","arguments":"{}"},
		{"type":"function_call_output","output":"a"},{"type":"custom_tool_call"},{"type":"custom_tool_call_output","output":[{"type":"input_text"}]},
		{"type":"agent_message","content":[{"type":"encrypted_content","encrypted_content":"ZQ"}]}]`, bySize},
	{geminiPath, `"systemInstruction":{"role":"user","parts":[{"text":"a"}]},"generationConfig":{"thinkingConfig":{"includeThoughts":true,"thinkingBudget":-1}},
		"tools":[{"functionDeclarations":[{"name":"google_web_search","parametersJsonSchema":{}}]}],
		"contents":[{"role":"model","parts":[{"text":"a","thought":true},{"functionCall":{"args":{"fileData":1}},"thoughtSignature":"c2ln"}]},
		{"role":"user","parts":[{"functionResponse":{"response":{"output":"a"}}}]}]`, bySize},

	{chatPath, `"messages":[{"content":null,"tool_calls":[{}]},{"content":[{"type":"text"}]}],"tools":[{"type":"function"}],"new_field":1`, bySize},
	{chatPath, `"messages":[{"content":[{"type":"image_url"}]}]`, byWindow},
	{chatPath, `"messages":[{"content":[{"type":"input_audio"}]}]`, byWindow},
	{chatPath, `"messages":[{"content":{"type":"file"}}]`, byWindow},
	{chatPath, `"messages":[{"audio":{"id":"a"}}]`, byWindow},
	{chatPath, `"messages":[{"content":[{"type":"hologram"}]}]`, unbounded},
	{chatPath, `"messages":[{"content":[{"image_url":{}}]}]`, unbounded},
	{chatPath, `"web_search_options":{}`, unbounded},
	{chatPath, `"tools":[{"type":"a secret"}]`, unbounded},
	{compatiblePath, `"models":["dearer"]`, unbounded},
	{compatiblePath, `"n_predict":-1`, unbounded},
	{embeddingsPath, `"input":["a","b"]`, bySize},
	{embeddingsPath, `"input":[{"image":"a"}]`, unbounded},

	{responsesPath, `"input":"a","previous_response_id":null,"background":false,"context_management":[]`, bySize},
	{responsesPath, `"previous_response_id":"resp_1"`, byWindow},
	{responsesPath, `"conversation":{"id":"c"}`, byWindow},
	{responsesPath, `"prompt":{"id":"p"}`, unbounded},
	{responsesPath, `"input":[{"id":"msg_1"}]`, byWindow},
	{responsesPath, `"input":[{"type":"reasoning","id":"rs_1"}]`, byWindow},
	{responsesPath, `"input":[{"type":"compaction","encrypted_content":"ZQ"}]`, byWindow},
	{responsesPath, `"input":[{"type":"compaction_trigger"}]`, byWindow},
	{responsesPath, `"input":[{"type":"function_call_output","output":[{"type":"input_image"}]}]`, byWindow},
	{responsesPath, `"instructions":[{"content":[{"type":"input_file"}]}]`, byWindow},
	{responsesPath, `"tools":[{"type":"web_search"}]`, byWindow},
	{compactPath, `"input":"a","tools":[{"type":"web_search"}]`, byWindow},
	{responsesPath, `"reasoning":{"mode":"pro"}`, unbounded},
	{responsesPath, `"context_management":[{"type":"compaction"}]`, unbounded},
	{responsesPath, `"tools":[{"type":"web_search"},{"type":"code_interpreter"}]`, unbounded},
	{responsesPath, `"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]`, unbounded},
	{responsesPath, `"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`, unbounded},
	{responsesPath, `"tools":[{"type":"tool_search"}]`, unbounded},
	{responsesPath, `"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]`, unbounded},
	{responsesPath, `"input":[{"type":"mcp_approval_response"}]`, unbounded},
	{"/local/v1/responses", `"tools":[{"type":"web_search"}]`, unbounded},

	{messagesPath, `"messages":[{"content":[{"type":"tool_result","content":[{"type":"image"}]}]}]`, byWindow},
	{messagesPath, `"messages":[{"content":[{"type":"document"}]}]`, byWindow},
	{messagesPath, `"tools":[{"type":"computer_20251124"}]`, byWindow},
	{messagesPath, `"tools":[{"type":"web_search_20260209","allowed_callers":["direct"]}]`, byWindow},
	{messagesPath, `"tools":[{"type":"web_search_20260209"}]`, unbounded},
	{messagesPath, `"tools":[{"type":"web_search_20250305"},{"type":"web_search_20250305"}]`, unbounded},
	{messagesPath, `"tools":[{"type":"web_fetch_20250910","max_uses":1}]`, unbounded},
	{messagesPath, `"tools":[{"type":"bash_code_execution_20270101"}]`, unbounded},
	{messagesPath, `"messages":[{"content":[{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"type":"advisor_20260301"}}}]}]`, unbounded},
	{messagesPath, `"messages":[{"content":[{"type":"container_upload"}]}]`, unbounded},
	{messagesPath, `"context_management":{"edits":[{"type":"compact_20260112"}]}`, unbounded},
	{messagesPath, `"fallbacks":"default"`, unbounded},
	{messagesPath, `"mcp_servers":[{}]`, unbounded},

	{geminiPath, `"contents":{"parts":{"text":"a","inlineData":null}},"tools":{"function_declarations":[]}`, bySize},
	{geminiPath, `"cached_content":"cachedContents/a"`, byWindow},
	{geminiPath, `"system_instruction":{"parts":{"file_data":{}}}`, byWindow},
	{geminiPath, `"contents":[{"parts":[{"functionResponse":{"parts":[{"inlineData":{}}]}}]}]`, byWindow},
	{geminiPath, `"contents":[{"parts":[{"hologram":{}}]}]`, unbounded},
	{geminiPath, `"tools":[{"functionDeclarations":[],"google_search":{}}]`, unbounded},
	{geminiPath, `"tools":[{"urlContext":{}}]`, unbounded},
}

func TestInputBounds(t *testing.T) {
	for _, c := range inputs {
		body := bodyFor(c.path, c.members)
		r := mustParse(t, c.path, body)
		got := "something else"
		switch input := r.Bound(testModel(), 100).Input; {
		case r.Unbounded != "":
			got = unbounded
		case input == window:
			got = byWindow
		case input == int64(len(body))+1024:
			got = bySize
		}
		if got != c.want || strings.Contains(r.Unbounded, "secret") {
			t.Errorf("%s %s: held at %s %q, want %s", c.path, body, got, r.Unbounded, c.want)
		}
	}
	if mustParse(t, chatPath, `{"model":"gpt-5-search-api"}`).Unbounded == "" {
		t.Error("a search model has a bound")
	}
}

func TestTextThatTheProviderAddsIsHeld(t *testing.T) {
	definition := `{"name":"a","defer_loading":true,"description":"` + strings.Repeat("a", 5000) + `"}`
	references := strings.Repeat(`{"type":"tool_reference","tool_name":"a"},`, 9) + `{"type":"tool_reference","tool_name":"a"}`
	for _, c := range []struct {
		path, members string
		added         int
	}{
		{messagesPath, `"tools":[{"type":"bash_20250124"},{"type":"text_editor_20250728"}]`, 2 * 4096},
		{responsesPath, `"tools":[{"type":"local_shell"},{"type":"tool_search","execution":"client"}]`, 2 * 4096},
		{messagesPath, `"tools":[` + definition + `],"messages":[{"content":[{"type":"tool_result","content":[` + references + `]}]}]`, 10 * len(definition)},
	} {
		body := bodyFor(c.path, c.members)
		r := mustParse(t, c.path, body)
		if got, want := r.Bound(testModel(), 1).Input, int64(len(body)+1024+c.added); got != want || r.Unbounded != "" {
			t.Errorf("%.100s: %d tokens, want %d; %s", body, got, want, r.Unbounded)
		}
	}
}

func TestLongTextIsHeldAtTheWindowThatItsHeaderOpens(t *testing.T) {
	body := bodyFor(messagesPath, `"system":"`+strings.Repeat("a", 2*window)+`"`)
	for beta, want := range map[string]int64{"": window, "a,context-1m-2025-08-07": int64(len(body)) + 1024} {
		r, err := Parse(Route("POST", messagesPath), http.Header{"Anthropic-Beta": {"b", beta}}, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Bound(testModel(), 1).Input; got != want {
			t.Errorf("%q: %d tokens, want %d", beta, got, want)
		}
	}
}

func TestOutputAndRates(t *testing.T) {
	const auto = price.Auto
	for _, c := range []struct {
		path, members string
		want          price.Bound // at a limit of 100, without Input
	}{
		{chatPath, `"n":3`, price.Bound{Output: 300, CacheWrite: true, Tier: auto}},
		{chatPath, `"service_tier":"Priority","max_tokens":7`, price.Bound{Output: 7, CacheWrite: true, Tier: "priority"}},
		{chatPath, `"prediction":{"content":"abc"},"n":2`, price.Bound{Output: 234, CacheWrite: true, Tier: auto}},
		{chatPath, `"modalities":["text","audio"]`, price.Bound{Output: 100, CacheWrite: true, AudioOutput: true, Tier: auto}},
		{compatiblePath, `"cache_control":{"ttl":"1h"}`, price.Bound{Output: 100, CacheWrite: true, CacheWrite1h: true, Tier: auto}},
		{responsesPath, `"prompt_cache_options":{"ttl":"12h"}`, price.Bound{Output: 100, CacheWrite: true, CacheWrite1h: true, Tier: auto}},
		{responsesPath, `"tools":[{"type":"web_search"}]`, price.Bound{Output: 100, Searches: 3, CacheWrite: true, Tier: auto}},
		{compactPath, ``, price.Bound{Output: maxOutput, CacheWrite: true, Tier: auto}},
		{messagesPath, ``, price.Bound{Output: 100, Region: auto}},
		{messagesPath, `"max_tokens":0,"cache_control":{"type":"ephemeral","ttl":"5m"}`, price.Bound{CacheWrite: true, Region: auto}},
		{messagesPath, `"tools":[{"cache_control":{"ttl":"1h"}}]`, price.Bound{Output: 100, CacheWrite: true, CacheWrite1h: true, Region: auto}},
		{messagesPath, `"speed":"fast","inference_geo":"us"`, price.Bound{Output: 100, Tier: "fast", Region: "us"}},
		{messagesPath, `"thinking":{"budget_tokens":2000}`, price.Bound{Output: 1025, Region: auto}},
		{messagesPath, `"tools":[{"type":"web_search_20250305","max_uses":8}]`, price.Bound{Output: 100, Searches: 8, Region: auto}},
		{geminiPath, `"generation_config":{"candidate_count":4,"responseModalities":["IMAGE"]}`, price.Bound{Output: 400, ImageOutput: true}},
		{geminiPath, `"serviceTier":"priority","contents":[{"parts":[{"inlineData":{}}]}]`, price.Bound{Output: 100, Tier: "priority", AudioInput: true, ImageInput: true}},
	} {
		got := mustParse(t, c.path, bodyFor(c.path, c.members)).Bound(testModel(), 100)
		c.want.Input, c.want.Rounds = got.Input, c.want.Searches+1
		if got != c.want {
			t.Errorf("%s %s:\n got %+v\nwant %+v", c.path, c.members, got, c.want)
		}
	}
}

func TestAudioNeedsItsOwnRate(t *testing.T) {
	const rates = "input: $1.00, output: $4.00, context: 128000, max_output: 16384"
	without, with := priced(t, rates), priced(t, rates+", audio_input: $32")
	for _, c := range []struct {
		path, members string
		audio         bool
	}{
		{chatPath, `"messages":[{"content":[{"type":"input_audio"}]}]`, true},
		{chatPath, `"messages":[{"audio":{"id":"a"}}]`, true},
		{responsesPath, `"input":[{"content":[{"type":"input_audio"}]}]`, true},
		{geminiPath, `"contents":[{"parts":[{"inline_data":{"mime_type":"Audio/wav"}}]}]`, true},
		{geminiPath, `"contents":[{"parts":[{"fileData":{"mimeType":"video/mp4"}}]}]`, true},
		{geminiPath, `"contents":[{"parts":[{"functionResponse":{"parts":[{"inlineData":{"mimeType":"audio/mp3"}}]}}]}]`, true},
		{geminiPath, `"contents":[{"parts":[{"inlineData":{"mimeType":"image/png"}}]}]`, false},
		{responsesPath, `"previous_response_id":"a"`, false},
	} {
		r := mustParse(t, c.path, bodyFor(c.path, c.members))
		if err := without.Check(r.Bound(without, 100)); (err != nil) != c.audio || with.Check(r.Bound(with, 100)) != nil {
			t.Errorf("%s: %v", c.members, err)
		}
	}
}

func TestMissingOutputLimitHasABoundedHold(t *testing.T) {
	m := priced(t, "input: $1.00, output: $4.00, cache_write: $1.00, context: 128000, max_output: 16384")
	body := bodyFor(chatPath, `"messages":[{"content":"a"}]`)
	r := mustParse(t, chatPath, body)
	_, most := r.OutputLimits(m)
	if micros, _ := m.Worst(r.Bound(m, most)); micros != int64(len(body))+1024+4*16384 {
		t.Errorf("the hold is %d", micros)
	}
	if sent := string(r.Body(most)); !strings.Contains(sent, `"max_completion_tokens":16384`) {
		t.Errorf("nothing enforces the hold: %s", sent)
	}
}

func TestLongPromptIsHeldAtTheStep(t *testing.T) {
	m := priced(t, "input: $2.00, output: $10.00, context: 1000000, max_output: 1000, long_context: {above: 272000, input: $4.00, output: $15.00}")
	body := bodyFor(responsesPath, `"input":"`+strings.Repeat("a", 300_000)+`"`)
	// The step's input rate, times 1.25 for a write to the cache.
	if micros, _ := m.Worst(mustParse(t, responsesPath, body).Bound(m, 100)); micros != 5*int64(len(body)+1024)+15*100 {
		t.Errorf("the hold is %d", micros)
	}
}

func TestCacheWritesAreHeldAtTheirRate(t *testing.T) {
	m := priced(t, "input: $4.00, output: $1.00, cache_write: $5.00, cache_write_1h: $8.00, context: 100000, max_output: 1000")
	for _, c := range []struct {
		path, members string
		rate          int64
	}{
		{responsesPath, ``, 5},
		{messagesPath, ``, 4},
		{messagesPath, `"cache_control":{"type":"ephemeral"}`, 5},
		{messagesPath, `"cache_control":{"type":"ephemeral","ttl":"1h"}`, 8},
	} {
		body := bodyFor(c.path, c.members)
		if micros, _ := m.Worst(mustParse(t, c.path, body).Bound(m, 100)); micros != c.rate*int64(len(body)+1024)+100 {
			t.Errorf("%s: the hold is %d", body, micros)
		}
	}
}
