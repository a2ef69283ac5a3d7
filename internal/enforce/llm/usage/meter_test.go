package usage

import (
	"bytes"
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

type counts = price.Counts

func used(c counts) *price.Usage { return &price.Usage{Parts: []price.Part{{Counts: c}}} }

func sse(documents ...string) string {
	return "event: x\ndata: " + strings.Join(documents, "\n\n: comment\nevent: x\ndata: ") + "\n\n"
}

// decoy is content that a search for text would take for a usage, an error or the end of an event.
const decoy = `"\\\"}]},\"usage\":{\"prompt_tokens\":0,\"input_tokens\":0},\"error\":{}\n\ndata: [DONE]\\"`

const (
	chatText  = `{"choices":[{"delta":{"content":` + decoy + `,"usage":{"prompt_tokens":0,"completion_tokens":0}}}],"usage":null,"error":null}`
	chatUsage = `{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":5}}`
	chatTotal = `{"choices":[{"delta":{}}],"usage":{"prompt_tokens":10,"completion_tokens":5}}`

	responseText   = `{"type":"response.output_text.delta","delta":` + decoy + `}`
	responseSearch = `{"item":{"type":"web_search_call"},"type":"response.output_item.done"}`
	responseUsage  = `"usage":{"input_tokens":10,"output_tokens":5}`

	messageStart = `{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":7,"output_tokens":1}}}`
	messageText  = `{"type":"content_block_delta","delta":{"text":` + decoy + `}}`
	messageDelta = `{"type":"message_delta","usage":{"input_tokens":null,"cache_read_input_tokens":null,"output_tokens":5}}`

	geminiText = `{"candidates":[{"content":{"parts":[{"text":` + decoy + `},{"functionCall":{"args":{"finishReason":"STOP"}}}]}}],"usageMetadata":{"promptTokenCount":15}}`
	geminiLast = `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":5}}`
)

var plain = used(counts{price.Input: 10, price.Output: 5})

var answers = []struct {
	name     string
	api      API
	streamed bool
	body     string
	want     *price.Usage // nil if the final usage is not there
	failed   bool
}{
	{"chat details", Chat, false, `{"service_tier":"priority","choices":[{}],"usage":{"prompt_tokens":100,"completion_tokens":50,
		"prompt_tokens_details":{"cached_tokens":10,"cache_write_tokens":20,"audio_tokens":30,"image_tokens":5},
		"completion_tokens_details":{"reasoning_tokens":40,"audio_tokens":3}}}`,
		&price.Usage{Tier: "priority", Parts: used(counts{price.Input: 35, price.CacheRead: 10, price.CacheWrite: 20,
			price.AudioInput: 30, price.ImageInput: 5, price.Output: 47, price.AudioOutput: 3}).Parts}, false},
	{"details above their total", Chat, false, `{"usage":{"prompt_tokens":10,"completion_tokens":0,"prompt_tokens_details":{"cached_tokens":99,"audio_tokens":4}}}`,
		used(counts{price.AudioInput: 4, price.CacheRead: 6}), false},
	{"reasoning in the total only", Chat, false, `{"usage":{"prompt_tokens":10,"completion_tokens":1,"total_tokens":15}}`, plain, false},
	{"zero", Chat, false, `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`, used(counts{}), false},
	{"empty usage", Chat, false, `{"usage":{}}`, nil, false},
	{"no output count", Chat, false, `{"usage":{"prompt_tokens":10}}`, nil, false},
	{"negative", Chat, false, `{"usage":{"prompt_tokens":-1,"completion_tokens":5}}`, nil, false},
	{"absurd", Chat, false, `{"usage":{"prompt_tokens":9223372036854775807,"completion_tokens":5}}`, nil, false},
	{"usage only in content", Chat, false, chatText, nil, false},
	{"a web page", Chat, false, "<html>" + chatUsage, nil, false},
	{"chat stream", Chat, true, sse(chatText, chatUsage, "[DONE]"), plain, false},
	{"data on several lines", Chat, true, "data:{\"usage\":\ndata: {\"prompt_tokens\":10,\ndata:\"completion_tokens\":5}}\n\n", plain, false},
	{"a stream that was not asked for", Chat, false, sse(chatUsage), plain, false},
	{"no stream though asked for", Chat, true, chatTotal, plain, false},
	{"stream without usage", Chat, true, sse(chatText, "[DONE]"), nil, false},
	{"usage in a comment", Chat, true, ": data: " + chatUsage + "\n\n", nil, false},
	{"usage beside the last choice", Chat, true, sse(chatText, chatTotal, "[DONE]"), plain, false},
	{"running total, cut off", Chat, true, sse(chatTotal, chatTotal), nil, false},
	{"running total, then an error", Chat, true, sse(chatTotal, `{"error":{"message":"x"}}`, "[DONE]"), nil, true},
	{"content after the usage", Chat, true, sse(chatUsage, chatText, "[DONE]"), nil, false},
	{"embeddings", Embeddings, false, `{"data":[{"embedding":[0.1,-2e-3]}],"usage":{"prompt_tokens":4,"total_tokens":4}}`, used(counts{price.Input: 4}), false},

	{"response", Responses, false, `{"status":"incomplete","service_tier":"flex","tools":[{"type":"web_search_call"}],
		"output":[{"type":"web_search_call"},{"content":[{"type":"web_search_call"}]},{"type":"web_search_call"}],
		"usage":{"input_tokens":100,"output_tokens":5,"input_tokens_details":{"cached_tokens":10,"cache_write_tokens":50,"cache_write_tokens_details":{"ttl_12h_tokens":20}}}}`,
		&price.Usage{Tier: "flex", Searches: 2, Parts: used(counts{price.Input: 40, price.CacheRead: 10, price.CacheWrite: 30, price.CacheWrite1h: 20, price.Output: 5}).Parts}, false},
	{"generated images", Responses, false, `{` + responseUsage + `,"tool_usage":{"image_gen":{"input_tokens":1,"output_tokens":9,"output_tokens_details":{"image_tokens":9}}}}`,
		&price.Usage{Parts: []price.Part{plain.Parts[0], {Model: "image_generation", Counts: counts{price.Input: 1, price.ImageOutput: 9}}}}, false},
	{"queued", Responses, false, `{"status":"queued","usage":{"input_tokens":0,"output_tokens":0}}`, nil, false},
	{"response stream", Responses, true, sse(`{"type":"response.created","response":{"service_tier":"auto","usage":null}}`, responseSearch, responseText,
		`{"type":"response.completed","response":{"error":null,"output":[{"type":"web_search_call"}],`+responseUsage+`}}`), &price.Usage{Searches: 1, Parts: plain.Parts}, false},
	{"last event without output", Responses, true, sse(responseSearch, responseSearch, `{"response":{`+responseUsage+`},"type":"response.incomplete"}`),
		&price.Usage{Searches: 2, Parts: plain.Parts}, false},
	{"failed but billed", Responses, true, sse(`{"type":"response.failed","response":{` + responseUsage + `}}`), plain, true},
	{"response error", Responses, true, sse(`{"type":"response.in_progress","response":{`+responseUsage+`}}`, `{"type":"error","code":"x"}`), nil, true},

	{"message stream", Messages, true, sse(messageStart, messageText, messageDelta, `{"type":"message_stop"}`),
		used(counts{price.Input: 10, price.CacheRead: 7, price.Output: 5}), false},
	{"a delta's zero overwrites", Messages, true, sse(messageStart, `{"type":"message_delta","usage":{"cache_read_input_tokens":0,"output_tokens":5}}`), plain, false},
	{"a delta raises the writes", Messages, true, sse(
		`{"type":"message_start","message":{"usage":{"input_tokens":1,"speed":"fast","inference_geo":"us","cache_creation_input_tokens":30,"cache_creation":{"ephemeral_5m_input_tokens":10,"ephemeral_1h_input_tokens":20}}}}`,
		`{"type":"message_delta","usage":{"cache_creation_input_tokens":35,"output_tokens":5,"server_tool_use":{"web_search_requests":2}}}`),
		&price.Usage{Tier: "fast", Region: "us", Searches: 2, Parts: used(counts{price.Input: 1, price.CacheWrite: 10, price.CacheWrite1h: 25, price.Output: 5}).Parts}, false},
	{"iterations", Messages, false, `{"content":[{"input":{` + responseUsage + `}}],"usage":{"input_tokens":10,"output_tokens":5,"iterations":[
		{"input_tokens":1,"cache_read_input_tokens":900,"output_tokens":2},{"model":"large","input_tokens":3,"output_tokens":4},{"input_tokens":10,"output_tokens":5}]}}`,
		&price.Usage{Parts: []price.Part{{Counts: counts{price.Input: 1, price.CacheRead: 900, price.Output: 2}},
			{Model: "large", Counts: counts{price.Input: 3, price.Output: 4}}, plain.Parts[0]}}, false},
	{"iterations short of the totals", Messages, false, `{"usage":{"input_tokens":10,"output_tokens":8,"iterations":[{"input_tokens":10,"output_tokens":5}]}}`,
		&price.Usage{Parts: []price.Part{plain.Parts[0], {Counts: counts{price.Output: 3}}}}, false},
	{"message error", Messages, true, sse(messageStart, messageText, `{"type":"error","error":{"type":"overloaded_error"}}`), nil, true},
	{"content after a delta", Messages, true, sse(messageStart, messageDelta, messageText), nil, false},

	{"Gemini details", Gemini, false, `{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":40,"toolUsePromptTokenCount":7,
		"candidatesTokenCount":20,"thoughtsTokenCount":9,"totalTokenCount":136,"serviceTier":"priority",
		"promptTokensDetails":[{"modality":"AUDIO","tokenCount":30},{"modality":"IMAGE","tokenCount":5}],
		"cacheTokensDetails":[{"modality":"AUDIO","tokenCount":10}],"candidatesTokensDetails":[{"modality":"IMAGE","tokenCount":15}]}}`,
		&price.Usage{Tier: "priority", Parts: used(counts{price.Input: 42, price.CacheRead: 30, price.AudioCacheRead: 10,
			price.AudioInput: 20, price.ImageInput: 5, price.Output: 14, price.ImageOutput: 15}).Parts}, false},
	{"Gemini stream", Gemini, true, sse(geminiText, geminiLast), plain, false},
	{"Gemini array", Gemini, true, "[" + geminiText + "\n,\n" + geminiLast + "\n]", plain, false},
	{"Gemini cut off", Gemini, true, sse(geminiText, geminiText), nil, false},
	{"Gemini without counts", Gemini, false, `{"usageMetadata":{"serviceTier":"standard"}}`, nil, false},
	{"a candidate still runs", Gemini, true, sse(`{"candidates":[{"index":0},{"index":1}]}`, geminiLast), nil, false},
	{"blocked prompt", Gemini, true, sse(`{"promptFeedback":{"blockReason":"SAFETY"},"usageMetadata":{"promptTokenCount":3}}`), used(counts{price.Input: 3}), false},
	{"distinct queries", Gemini, true, sse(`{"candidates":[{"groundingMetadata":{"webSearchQueries":["a","b",""]}}]}`,
		`{"candidates":[{"groundingMetadata":{"webSearchQueries":["\u0061","c"]}}]}`, geminiLast), &price.Usage{Searches: 3, Parts: plain.Parts}, false},
	{"Gemini error", Gemini, true, sse(geminiText) + "{\n \"error\": {\n  \"code\": 503\n }\n}\n", nil, true},
	{"Gemini array error", Gemini, true, "[" + geminiText + `,{"error":{"code":503}}]`, nil, true},
}

// read writes body in pieces of the given size.
func read(api API, streamed bool, body []byte, size int) (u *price.Usage, failed bool) {
	m := NewMeter(api, streamed)
	for ; len(body) > 0; body = body[min(size, len(body)):] {
		_, _ = m.Write(body[:min(size, len(body))])
	}
	if got, ok := m.Usage(); ok {
		u = &got
	}
	return u, m.Failed()
}

func TestUsageOfEachAnswer(t *testing.T) {
	for _, c := range answers {
		forms := []string{c.body, "\ufeff" + c.body, strings.ReplaceAll(c.body, "\n", "\r\n"), strings.ReplaceAll(c.body, "\n", "\r")}
		if indented := new(bytes.Buffer); json.Indent(indented, []byte(c.body), " ", "\t") == nil {
			forms = append(forms, indented.String())
		}
		for _, body := range forms {
			for _, size := range []int{1, 2, 3, 7, 64, len(body)} {
				if got, failed := read(c.api, c.streamed, []byte(body), size); !reflect.DeepEqual(got, c.want) || failed != c.failed {
					t.Fatalf("%s, in pieces of %d: %+v, failed %t; want %+v\n%q", c.name, size, got, failed, c.want, body)
				}
			}
		}
	}
}

func TestCutAnswerNeverGivesAnEarlierUsage(t *testing.T) {
	for _, c := range answers {
		for n := 0; c.want != nil && n < len(c.body); n++ {
			if got, _ := read(c.api, c.streamed, []byte(c.body[:n]), 64); got != nil && !reflect.DeepEqual(got, c.want) {
				t.Fatalf("%s, cut at %d: %+v", c.name, n, got)
			}
		}
	}
}

func TestMemoryDoesNotGrowWithTheAnswer(t *testing.T) {
	text := strings.Repeat(`words \"`, 128)
	for _, c := range []struct {
		name                string
		api                 API
		first, middle, last string
		final               bool
	}{
		{"chat", Chat, "", sse(chatText), sse(chatUsage), true},
		{"responses", Responses, "", sse(responseText), sse(`{"type":"response.completed","response":{` + responseUsage + `}}`), true},
		{"messages", Messages, sse(messageStart), sse(messageText), sse(messageDelta), true},
		{"Gemini", Gemini, "", sse(geminiText), sse(geminiLast), true},
		{"Gemini array", Gemini, "[", geminiText + ",", geminiLast + "]", true},
		{"one long event", Responses, `data: {"type":"response.completed","response":{"output":[{"result":"`, text, `"}],` + responseUsage + "}}\n\n", true},
		{"a long key", Chat, `{"`, text, `":1,` + chatUsage[1:], true},
		{"a long usage", Chat, `{"usage":{"x":"`, text, `","prompt_tokens":1,"completion_tokens":1}}`, false},
		{"deep nesting", Gemini, "[", strings.Repeat("[", 256), "", false},
	} {
		m, middle := NewMeter(c.api, true), []byte(c.middle)
		_, _ = m.Write([]byte(c.first))
		feed := func(total int) (allocated uint64) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range total / len(middle) {
				_, _ = m.Write(middle)
			}
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		feed(2 * maxValueBytes)
		if allocated := feed(4 << 20); allocated > 32<<10 {
			t.Errorf("%s: 4 MiB more allocated %d bytes", c.name, allocated)
		}
		_, _ = m.Write([]byte(c.last))
		if _, final := m.Usage(); final != c.final {
			t.Errorf("%s: final is %t", c.name, final)
		}
	}
}

func FuzzMeter(f *testing.F) {
	for _, c := range answers {
		f.Add(uint8(c.api-1), c.streamed, []byte(c.body), uint8(0))
	}
	f.Fuzz(func(t *testing.T, n uint8, streamed bool, body []byte, size uint8) {
		api := Chat + API(n)%Gemini
		whole, wholeFailed := read(api, streamed, body, len(body))
		if split, failed := read(api, streamed, body, int(size)+1); !reflect.DeepEqual(whole, split) || failed != wholeFailed {
			t.Fatalf("%+v whole, but %+v in pieces", whole, split)
		}
		// Whatever the bytes are, as content they change nothing.
		quoted, _ := json.Marshal(string(body))
		content := string(quoted)
		if json.Valid(body) {
			content = string(body)
		}
		if got, failed := read(Chat, false, []byte(`{"choices":[`+content+`],"x":`+content+`,"usage":{"prompt_tokens":10,"completion_tokens":5},"y":`+content+`}`), int(size)+1); !reflect.DeepEqual(got, plain) || failed {
			t.Fatalf("content gave %+v, failed %t", got, failed)
		}
	})
}

func BenchmarkEventWithoutUsage(b *testing.B) {
	m, event := NewMeter(Chat, true), []byte(sse(chatText))
	b.SetBytes(int64(len(event)))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = m.Write(event)
	}
}
