package transport

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
)

// FuzzRequest compares the two ways to decode a request, and the splitting of a batch with encoding/json's.
func FuzzRequest(f *testing.F) {
	const request = `{"command":{"domain":"d","body":{"n":1},"key":"k","sig":"s"},"input":"ls \u00e9"}`
	f.Add([]byte(request))
	f.Add([]byte(`{"commands": [` + request + `, 1, {"a":1,"a":2}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		quick, quickRefusal := decodeRequest(body)
		slow, slowRefusal := decodeInParts(body)
		if (quickRefusal == nil) != (slowRefusal == nil) || quickRefusal == nil && !reflect.DeepEqual(quick, slow) {
			t.Fatalf("%+v, %+v in one pass, but %+v, %+v in two", quick, quickRefusal, slow, slowRefusal)
		}
		members, err := splitBatch(body)
		if err != nil {
			return
		}
		var batch struct{ Commands []json.RawMessage }
		if err := json.Unmarshal(body, &batch); err != nil || !slices.EqualFunc(members, batch.Commands, func(a []byte, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("split into %q, and by encoding/json into %q: %v", members, batch.Commands, err)
		}
	})
}

func FuzzParameters(f *testing.F) {
	f.Add("mission=M&agent=a&kind=decision&verdict=deny&since=1&until=2&after=3&limit=10&order=newest")
	f.Add("status=active&after=x&limit=5&wait_ms=100")
	f.Fuzz(func(t *testing.T, query string) {
		r := &http.Request{URL: &url.URL{RawQuery: query}}
		if q, err := parseQuery(r, ""); err == nil && (q.Limit < 0 || q.Limit > api.MaxPageSize || q.WaitMS < 0 || q.WaitMS > api.MaxWaitMS) {
			t.Fatalf("accepted %+v", q)
		}
		filter, err := parseFilter(r, true)
		if err != nil {
			return
		}
		values := r.URL.Query()
		if min(filter.Since, filter.Until, filter.After) < 0 || filter.Limit > api.MaxPageSize || filter.Mission != strings.ToLower(values.Get("mission")) || filter.Agent != strings.ToLower(values.Get("agent")) {
			t.Fatalf("%v gave %+v", values, filter)
		}
	})
}
