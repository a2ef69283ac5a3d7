package transport_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/util/inflight"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/transport"
)

const record = `{"domain":"d","body":{"n":1},"key":"k","sig":"s"}`

// recorder accepts everything, and answers a command with its signature.
type recorder struct {
	backend.Node // for the methods that no test here reaches

	requests []api.Request
	queries  []api.Query
	notReady error
}

func (b *recorder) Submit(_ context.Context, requests []api.Request) (replies []api.Reply) {
	b.requests = append(b.requests, requests...)
	for _, request := range requests {
		replies = append(replies, api.Reply{OK: true, Code: api.CodeOK, Message: request.Command.Sig})
	}
	return replies
}

func (b *recorder) Read(ctx context.Context, token contract.Signed, q api.Query) api.Reply {
	b.queries = append(b.queries, q)
	return b.Status(ctx, token)
}

func (b *recorder) Status(_ context.Context, token contract.Signed) api.Reply {
	return api.Success(token.Body)
}

func (b *recorder) Preview(ctx context.Context, request api.Request) api.Reply {
	return b.Submit(ctx, []api.Request{request})[0]
}

func (b *recorder) NewAudit() backend.Audit { return nil }

func (b *recorder) Backup(context.Context, contract.Signed, io.Writer) api.Reply {
	return api.Success(nil)
}

func (b *recorder) Metrics() http.Handler { return http.NotFoundHandler() }

func (b *recorder) CheckCheckpoint(context.Context, string) (*quorum.Fork, *api.Reply) {
	return nil, nil
}

var limits = inflight.New(inflight.Config{Bytes: 16 << 20, Connections: 1, Exceeded: func(string) {}})

func (b *recorder) Inflight() *inflight.Limits { return limits }

func (b *recorder) Leads() bool { return true }

func (b *recorder) Ready() error { return b.notReady }

func (b *recorder) serve(t *testing.T, r *http.Request) api.Reply {
	t.Helper()
	w := httptest.NewRecorder()
	transport.NewHandler(b).ServeHTTP(w, r)
	var reply api.Reply
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || reply.Message == "" || w.Code != reply.Code.HTTPStatus() {
		t.Fatalf("%s %s: HTTP %d, %.200s", r.Method, r.URL, w.Code, w.Body)
	}
	return reply
}

func post(path, body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
}

func get(target string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	r.Header.Set("Authorization", "bearer "+base64.RawURLEncoding.EncodeToString([]byte(record)))
	return r
}

func command(body string) string {
	return `{"command":{"domain":"d","body":` + body + `,"key":"k","sig":"s"}}`
}

func withInput(escaped string) string { return `{"command":` + record + `,"input":"` + escaped + `"}` }

func sizedCommand(size int) string {
	return command(`"` + strings.Repeat("x", size-len(record)+len(`{"n":1}`)-2) + `"`)
}

func TestCommandFormAndSize(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want api.Code
	}{
		"plain":                 {command(`{}`), api.CodeOK},
		"saved by an editor":    {"\uFEFF" + command("{\r\n}") + "\r\n", api.CodeOK},
		"largest command":       {sizedCommand(api.MaxCommandBytes), api.CodeOK},
		"largest input escaped": {withInput(strings.Repeat(`\u0001`, api.MaxInputBytes)), api.CodeOK},
		"command too large":     {sizedCommand(api.MaxCommandBytes + 1), api.CodeTooLarge},
		"input too large":       {withInput(strings.Repeat("x", api.MaxInputBytes+1)), api.CodeTooLarge},
		"empty":                 {``, api.CodeMalformed},
		"null":                  {`null`, api.CodeMalformed},
		"null command":          {`{"command":null}`, api.CodeMalformed},
		"trailing text":         {command(`{}`) + `{}`, api.CodeMalformed},
		"unknown field":         {command(`{},"extra":1`), api.CodeMalformed},
		"field in upper case":   {`{"Command":` + record + `}`, api.CodeMalformed},
		"repeated key":          {command(`{"a":1,"a":2}`), api.CodeMalformed},
		"fraction":              {command(`{"a":1.5}`), api.CodeMalformed},
		"invalid UTF-8":         {withInput("\xff"), api.CodeMalformed},
		"deep":                  {command(strings.Repeat("[", 50000) + strings.Repeat("]", 50000)), api.CodeMalformed},
	} {
		b := &recorder{}
		reply := b.serve(t, post("/fabric/commands", c.body))
		if reply.Code != c.want || (len(b.requests) == 1) != reply.OK {
			t.Errorf("%s: %s (%s), and %d requests reached the backend", name, reply.Code, reply.Message, len(b.requests))
		}
	}
}

func TestOversizedBodyIsRefusedWithoutReadingItAll(t *testing.T) {
	unread := iotest.ErrReader(errors.New("read too far"))
	declared := httptest.NewRequest(http.MethodPost, "/fabric/commands", unread)
	declared.ContentLength = 1 << 30
	streamed := httptest.NewRequest(http.MethodPost, "/fabric/commands/batch", io.MultiReader(strings.NewReader(strings.Repeat(" ", 26<<20)), unread))
	for _, r := range []*http.Request{declared, streamed} {
		if reply := new(recorder).serve(t, r); reply.Code != api.CodeTooLarge {
			t.Errorf("%s: %s", r.URL, reply.Code)
		}
	}
}

func TestBadBatchMemberFailsAlone(t *testing.T) {
	signed := func(sig string) string { return strings.Replace(command(`{}`), `"s"`, `"`+sig+`"`, 1) }
	members := []string{signed("first"), command(`{"a":1,"a":2}`), command(`1.5`), `7`, withInput("\xff"),
		command(strings.Repeat("[", 100) + strings.Repeat("]", 100)), sizedCommand(api.MaxCommandBytes + 1), signed("last")}
	reply := new(recorder).serve(t, post("/fabric/commands/batch", `{"commands":[`+strings.Join(members, ",")+`]}`))
	var result api.BatchResult
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		t.Fatal(reply.Message, err)
	}
	var got []string
	for _, r := range result.Replies {
		if got = append(got, string(r.Code)); r.OK {
			got[len(got)-1] = r.Message
		}
	}
	if want := strings.Fields("first MALFORMED MALFORMED MALFORMED MALFORMED MALFORMED TOO_LARGE last"); !slices.Equal(got, want) {
		t.Errorf("replies = %q", got)
	}
}

func TestBadBatchSubmitsNothing(t *testing.T) {
	one := command(`{}`)
	for body, want := range map[string]api.Code{
		`{"commands":[` + strings.Repeat(one+",", api.MaxBatchCommands) + one + `]}`: api.CodeTooLarge,
		`{"commands":[` + one:                      api.CodeMalformed,
		`{"commands":[` + one + `],"commands":[]}`: api.CodeMalformed,
		`{"commands":[` + one + `]}x`:              api.CodeMalformed,
		`{"commands":"["}`:                         api.CodeMalformed,
		`[` + one + `]`:                            api.CodeMalformed,
		`{"commands":[]}`:                          api.CodeOK,
	} {
		b := &recorder{}
		if reply := b.serve(t, post("/fabric/commands/batch", body)); reply.Code != want || len(b.requests) > 0 {
			t.Errorf("%.100s: %s, %d submitted", body, reply.Code, len(b.requests))
		}
	}
}

func TestEveryRouteReachesTheBackend(t *testing.T) {
	for _, route := range api.Routes() {
		want := api.Query{Route: route, Mission: "m", Status: "ACTIVE", After: "a/b", Limit: 5, WaitMS: 9}
		target := strings.NewReplacer("{mission}", "m", "{id}", "sha256:0").Replace(string(route)) + "?status=active&after=a%2Fb&limit=5&wait_ms=9"
		if !strings.Contains(string(route), "{mission}") {
			target += "&mission=m"
		}
		if strings.Contains(string(route), "{id}") {
			want.ID = "sha256:0"
		}
		b := &recorder{}
		if reply := b.serve(t, get(target)); string(reply.Result) != `{"n":1}` || !slices.Equal(b.queries, []api.Query{want}) {
			t.Errorf("%s: %+v, queries %+v", target, reply, b.queries)
		}
	}
}

func TestEveryAnswerIsAReply(t *testing.T) {
	b := &recorder{notReady: errors.New("no leader")}
	for r, want := range map[*http.Request]api.Code{
		get("/healthz"):                      api.CodeOK,
		get("/readyz"):                       api.CodeUnavailable,
		get("/fabric/status"):                api.CodeOK,
		get("/"):                             api.CodeNotFound,
		get("/fabric//missions"):             api.CodeNotFound,
		get("/fabric/missions/"):             api.CodeNotFound,
		get("/%ff%1b"):                       api.CodeNotFound,
		get("/fabric/commands"):              api.CodeMalformed,
		post("/fabric/missions", ""):         api.CodeMalformed,
		get("/fabric/missions?limit=1001"):   api.CodeMalformed,
		get("/fabric/missions?wait_ms=-1"):   api.CodeMalformed,
		get("/fabric/missions?state=ACTIVE"): api.CodeMalformed,
		httptest.NewRequest(http.MethodGet, "/fabric/missions", nil): api.CodeTokenInvalid,
		httptest.NewRequest(http.MethodGet, "/fabric/status", nil):   api.CodeTokenInvalid,
	} {
		if reply := b.serve(t, r); reply.Code != want {
			t.Errorf("%s %s: %s, want %s", r.Method, r.URL, reply.Code, want)
		}
	}
	if len(b.queries) > 0 {
		t.Errorf("refused reads reached the backend: %+v", b.queries)
	}
}
