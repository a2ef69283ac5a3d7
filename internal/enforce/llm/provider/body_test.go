package provider

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

var rewrites = []struct {
	path, members string
	limit         int64
	want          string
}{
	{chatPath, ``, 100, `"max_completion_tokens":100`},
	{chatPath, ` "max_tokens" : 50.0 ,"seed":12345678901234567890,"a":"<\u00e9>"`, 100, ` "max_tokens" : 50.0 ,"seed":12345678901234567890,"a":"<\u00e9>"`},
	{chatPath, `"max_tokens": 500 ,"n":2`, 100, `"max_tokens": 100 ,"n":2`},
	{chatPath, `"max_tokens":null,"max_completion_tokens":null`, 100, `"max_tokens":null,"max_completion_tokens":100`},
	{chatPath, `"max_tokens":900,"max_completion_tokens":50`, 100, `"max_tokens":50,"max_completion_tokens":50`},
	{compatiblePath, ``, 100, `"max_tokens":100`},
	{compatiblePath, `"max_tokens":-1`, 100, `"max_tokens":100`},
	{compatiblePath, `"max_completion_tokens":50`, 100, `"max_completion_tokens":50,"max_tokens":50`},
	{chatPath, `"stream":true`, 9, `"stream":true,"stream_options":{"include_usage":true},"max_completion_tokens":9`},
	{chatPath, `"max_tokens":1,"stream":true,"stream_options":null`, 9, `"max_tokens":1,"stream":true,"stream_options":{"include_usage":true}`},
	{chatPath, `"max_tokens":1,"stream":true,"stream_options":{}`, 9, `"max_tokens":1,"stream":true,"stream_options":{"include_usage":true}`},
	{chatPath, `"max_tokens":1,"stream":true,"stream_options":{"include_usage":false}`, 9, `"max_tokens":1,"stream":true,"stream_options":{"include_usage":true}`},
	{responsesPath, `"stream":true`, 0, `"stream":true,"max_output_tokens":16`},
	{responsesPath, `"tools":[{"type":"web_search"}]`, 20, `"tools":[{"type":"web_search"}],"max_tool_calls":3,"max_output_tokens":20`},
	{compactPath, `"input":"a"`, 100, `"input":"a"`},
	{embeddingsPath, `"input":"a"`, 100, `"input":"a"`},
	{messagesPath, `"max_tokens":9000,"thinking":{"budget_tokens":2000}`, 3000, `"max_tokens":3000,"thinking":{"budget_tokens":2000}`},
	{messagesPath, `"thinking":{"budget_tokens":8999},"max_tokens":9000`, 3000, `"thinking":{"budget_tokens":1500},"max_tokens":3000`},
	{messagesPath, `"max_tokens":9000,"thinking":{"budget_tokens":8999}`, 10, `"max_tokens":1025,"thinking":{"budget_tokens":1024}`},
	{messagesPath, `"max_tokens":2000,"thinking":{"budget_tokens":8000}`, 3000, `"max_tokens":2000,"thinking":{"budget_tokens":8000}`},
	{messagesPath, `"max_tokens":5,"tools":[{"type":"web_search_20250305"}]`, 9, `"max_tokens":5,"tools":[{"type":"web_search_20250305","max_uses":3}]`},
	{geminiPath, ``, 100, `"generationConfig":{"maxOutputTokens":100}`},
	{geminiPath, `"generation_config":{"topK":1}`, 100, `"generation_config":{"topK":1,"maxOutputTokens":100}`},
	{geminiPath, `"generationConfig":{"max_output_tokens":500}`, 100, `"generationConfig":{"max_output_tokens":100}`},
	{geminiPath, `"generationConfig":{"maxOutputTokens":0}`, 100, `"generationConfig":{"maxOutputTokens":100}`},
}

func TestBodyChangesOnlyTheLimits(t *testing.T) {
	for _, c := range rewrites {
		if got, want := string(mustParse(t, c.path, bodyFor(c.path, c.members)).Body(c.limit)), bodyFor(c.path, c.want); got != want {
			t.Errorf("%s at %d:\n got %s\nwant %s", c.path, c.limit, got, want)
		}
	}
}

func TestAddsUsage(t *testing.T) {
	for members, want := range map[string]bool{
		``: false, `"stream":true`: true, `"stream":true,"stream_options":{"include_usage":true}`: false,
	} {
		if got := mustParse(t, chatPath, bodyFor(chatPath, members)).AddsUsage; got != want {
			t.Errorf("%s: %t", members, got)
		}
	}
}

func TestFewerSearches(t *testing.T) {
	for _, c := range []struct {
		path, members string
		want          []int64
		last          string
	}{
		{messagesPath, `"tools":[{"type":"web_search_20250305","max_uses":8}]`, []int64{8, 4, 2, 1}, `"max_uses":1}`},
		{responsesPath, `"tools":[{"type":"web_search"}]`, []int64{3, 1}, `"max_tool_calls":1`},
		{responsesPath, `"tool_choice":"required","tools":[{"type":"web_search"},{"type":"custom"}]`, []int64{3, 1}, `"max_tool_calls":1`},
		{responsesPath, `"tools":[{"type":"web_search"} , {"type":"custom"}]`, []int64{3, 1, 0}, `"tools":[{"type":"custom"}],"max_output`},
		{responsesPath, `"tools":[{"type":"custom"} , {"type":"web_search"}]`, []int64{3, 1, 0}, `"tools":[{"type":"custom"}],"max_output`},
	} {
		r := mustParse(t, c.path, bodyFor(c.path, c.members))
		var got []int64
		for more := true; more; r, more = r.FewerSearches() {
			got = append(got, r.Bound(testModel(), 100).Searches)
		}
		if sent := string(r.Body(100)); !slices.Equal(got, c.want) || !strings.Contains(sent, c.last) {
			t.Errorf("%s: %v, ending with %s", c.members, got, sent)
		}
	}
}

func TestUpstreamThatRejectsLimits(t *testing.T) {
	endpoint := Route("POST", responsesPath).At(mustURL(t, "https://example.com/backend-api/codex"))
	r, err := Parse(endpoint, nil, strings.NewReader(`{"model":"m","tools":[{"type":"custom"},{"type":"web_search"}]}`))
	if err != nil || r.Unbounded == "" {
		t.Fatalf("a search without a limit has a bound: %v", err)
	}
	r, _ = r.FewerSearches()
	least, most := r.OutputLimits(testModel())
	if b := r.Bound(testModel(), 100); r.Unbounded != "" || least != maxOutput || most != maxOutput || b.Output != maxOutput || b.Input > 2000 {
		t.Errorf("%q, limits %d to %d, %+v", r.Unbounded, least, most, b)
	}
	if sent := string(r.Body(100)); sent != `{"model":"m","tools":[{"type":"custom"}]}` {
		t.Errorf("sent %s", sent)
	}
}

// FuzzParse checks that what is forwarded, read afresh and by another decoder, stays within the bound that is held.
func FuzzParse(f *testing.F) {
	paths := []string{chatPath, compatiblePath, responsesPath, compactPath, embeddingsPath, messagesPath, geminiPath}
	add := func(path, body string, limit int64) {
		f.Add(uint8(max(slices.Index(paths, path), 0)), body, uint16(limit))
	}
	for _, c := range inputs {
		add(c.path, bodyFor(c.path, c.members), 100)
	}
	for _, c := range rewrites {
		add(c.path, bodyFor(c.path, c.members), c.limit)
	}
	for _, c := range refusals {
		add(c.path, c.body, 100)
	}
	f.Fuzz(func(t *testing.T, route uint8, body string, limit uint16) {
		path := paths[int(route)%len(paths)]
		r, err := parse(path, body)
		for more := err == nil; more; r, more = r.FewerSearches() {
			held, sent := r.Bound(testModel(), int64(limit)), r.Body(int64(limit))
			again := mustParse(t, path, string(sent))
			free := again.Bound(testModel(), maxCount)
			if free.Output > held.Output || free.Searches > held.Searches || again.AddsUsage || again.Model != r.Model || again.Unbounded != r.Unbounded {
				t.Fatalf("held %+v, but %s allows %+v", held, sent, free)
			}
			if twice := again.Body(int64(limit)); string(twice) != string(sent) {
				t.Fatalf("%s became %s", sent, twice)
			}
			if !json.Valid(sent) || held.Input <= 0 || held.Output < 0 {
				t.Fatalf("held %+v for %s", held, sent)
			}
			var seen struct {
				N                   float64
				MaxTokens           float64 `json:"max_tokens"`
				MaxCompletionTokens float64 `json:"max_completion_tokens"`
			}
			if path == chatPath || path == compatiblePath {
				err := json.Unmarshal(sent, &seen)
				if output := max(seen.MaxTokens, seen.MaxCompletionTokens) * max(seen.N, 1); err != nil || output <= 0 || output > float64(held.Output) {
					t.Fatalf("held %d, but %s allows %v: %v", held.Output, sent, output, err)
				}
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	turn := `{"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"` + strings.Repeat(`a line of a file\n`, 100) + `"}]}`
	body := bodyFor(messagesPath, `"messages":[`+strings.Repeat(turn+",", 200)+turn+`]`)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		r, err := parse(messagesPath, body)
		if err != nil {
			b.Fatal(err)
		}
		r.Body(100)
	}
}
