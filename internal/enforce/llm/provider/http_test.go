package provider

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm/usage"
)

func headerOf(names string) http.Header {
	header := http.Header{}
	for name := range strings.FieldsSeq(names) {
		header.Set(name, "value")
	}
	return header
}

func namesOf(header http.Header) string {
	return strings.ToLower(strings.Join(slices.Sorted(maps.Keys(header)), " "))
}

func TestKeysAreFoundAndReplaced(t *testing.T) {
	r := httptest.NewRequestWithContext(t.Context(), "POST", geminiPath+"?key=d", nil)
	r.Header = http.Header{"Authorization": {"bearer  a"}, "X-Api-Key": {"b"}, "X-Goog-Api-Key": {"c"}, "Openai-Project": {"p"}}
	if got := Keys(r); !slices.Equal(got, []string{"a", "b", "c", "d"}) {
		t.Errorf("got %q", got)
	}
	for name, place := range map[string]string{OpenAI: "Authorization", "local": "Authorization", Anthropic: "X-Api-Key", Gemini: "X-Goog-Api-Key"} {
		header := RequestHeader(r.Header)
		SetKey(header, name, "real")
		if len(header) != 2 || strings.TrimPrefix(header.Get(place), "Bearer ") != "real" {
			t.Errorf("%s: %v", name, header)
		}
	}
	r.Header = headerOf("authorization chatgpt-account-id cookie")
	header := http.Header{}
	SetLogin(header, r)
	if namesOf(header) != "authorization chatgpt-account-id x-goog-api-key" || header.Get("X-Goog-Api-Key") != "d" {
		t.Errorf("the login is %v", header)
	}
}

func TestOnlyKnownHeadersPass(t *testing.T) {
	sent := RequestHeader(headerOf(`anthropic-beta anthropic-version x-stainless-lang cookie upgrade content-encoding accept-encoding
		idempotency-key x-http-method-override x-goog-fieldmask x-forwarded-for openai-organization`))
	if got := namesOf(sent); got != "anthropic-beta anthropic-version content-type x-stainless-lang" {
		t.Errorf("the provider gets %s", got)
	}
	answer := http.Header{}
	CopyResponseHeader(answer, headerOf("content-type retry-after x-ratelimit-limit-tokens set-cookie location content-length openai-organization"))
	if got := namesOf(answer); got != "content-type retry-after x-ratelimit-limit-tokens" {
		t.Errorf("the caller gets %s", got)
	}
}

func TestErrorShapes(t *testing.T) {
	for name, want := range map[string]string{
		"local":   `{"error":{"code":"C","message":"a\nb","param":null,"type":"invalid_request_error"}}`,
		Anthropic: `{"error":{"code":"C","message":"a\nb","type":"invalid_request_error"},"request_id":null,"type":"error"}`,
		Gemini: `{"error":{"code":400,"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","domain":"cain","reason":"C"}],` +
			`"message":"a\nb","status":"FAILED_PRECONDITION"}}`,
	} {
		w := httptest.NewRecorder()
		WriteError(w, name, StatusRefused, "C", "a\nb")
		if w.Code != 400 || w.Header().Get("X-Should-Retry") != "false" || w.Body.String() != want+"\n" {
			t.Errorf("%s: %d %v %s", name, w.Code, w.Header(), w.Body)
		}
	}
	w := httptest.NewRecorder()
	if WriteError(w, OpenAI, 503, "C", "no quorum"); w.Header().Get("X-Should-Retry") != "true" {
		t.Error("a caller is told not to retry a 503")
	}
}

func TestErrorEvents(t *testing.T) {
	for api, prefix := range map[usage.API]string{
		usage.Chat: "data: ", usage.Responses: "event: response.failed\ndata: ", usage.Messages: "event: error\ndata: ", usage.Gemini: "",
	} {
		const message = "cut\n\ndata: [DONE]"
		text := ErrorEvent(api, "C", message)
		data, framed := strings.CutPrefix(string(text), prefix)
		var got struct{ Error struct{ Message string } }
		if err := json.Unmarshal([]byte(data), &got); err != nil || !framed || got.Error.Message != message || strings.Index(data, "\n\n") != len(data)-2 {
			t.Errorf("%q: %v", text, err)
		}
		meter := usage.NewMeter(api, true)
		_, _ = meter.Write(text)
		if _, final := meter.Usage(); final {
			t.Errorf("%q passes for a report of usage", text)
		}
	}
}

func TestOnlyARefusalBillsNothing(t *testing.T) {
	for status, want := range map[int]bool{200: false, 307: false, 400: true, 401: true, 408: false, 429: true, 499: false, 500: false, 503: false, 504: false, 529: false} {
		if BillsNothing(OpenAI, status) != want || BillsNothing(Anthropic, status) != (want || status == 529) {
			t.Errorf("status %d", status)
		}
	}
}
