package llm

import (
	"net/http"
	"strings"
	"testing"
)

func TestSearchesAreLoweredToFit(t *testing.T) {
	const body = `{"model":"m","input":"a","max_output_tokens":1000,"tools":[{"type":"function","name":"f"},{"type":"web_search"}]}`
	// Each round holds $1.10.
	scenario := func(micros int64, header, forwarded string) func(*fixture) {
		return func(f *fixture) {
			f.install(micros)
			arrived, release := f.holdAnswers()
			release()
			answer := f.serve().call("/openai/v1/responses", body).is(200)
			if f.Failed() {
				return
			}
			if got, sent := answer.header.Get(HeaderSearchLimit), string((<-arrived).Body); got != header || !strings.Contains(sent, forwarded) {
				f.Errorf("the header says %q, and the provider got %s", got, sent)
			}
		}
	}
	unlimited := func(f *fixture) {
		f.config.Upstreams["openai"].URL.Path = "/backend-api/codex"
		f.upstream = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = "/v1/responses"
			f.provider.ServeHTTP(w, r)
		})
		scenario(5*dollar, "0", `"name":"f"}]}`)(f)
	}
	runScenarios(t, map[string]func(*fixture){
		"all fit":                     scenario(5*dollar, "", `"max_tool_calls":3`),
		"one fits":                    scenario(3*dollar, "1", `"max_tool_calls":1`),
		"none fits":                   scenario(dollar, "0", `"name":"f"}]}`),
		"the upstream takes no limit": unlimited,
	})
}
