// Package provider knows the model providers' requests: their routes, keys, headers and
// errors, and the most that each request can be billed for. It opens no connections.
//
//	endpoint := provider.Route(r.Method, r.URL.EscapedPath())
//	request, err := provider.Parse(endpoint, r.Header, r.Body)
//	micros, tokens := model.Worst(request.Bound(model, limit))
//	forward := request.Body(limit)
//
// docs/reference/llm-bounds.md gives the rules.
package provider

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/cain42/cain/internal/enforce/llm/usage"
)

// The providers with routes of their own. Any other name is an OpenAI-compatible upstream.
const (
	OpenAI    = "openai"
	Anthropic = "anthropic"
	Gemini    = "gemini"
)

// A Kind says whether a route costs money.
type Kind int

const (
	Unknown Kind = iota // never to be forwarded
	Free                // counts tokens or lists models
	Billed
)

// An Endpoint is what a method and path name.
type Endpoint struct {
	Kind     Kind
	Provider string    // also of an unknown route, if its first segment is a valid name
	API      usage.API // of a billed route
	Path     string    // after the provider's name, unescaped

	compact  bool
	model    string // Gemini has these two in the path
	stream   bool
	noLimits bool // the upstream rejects max_output_tokens and max_tool_calls
}

// Route looks up a request's URL.EscapedPath. Paths match exactly, without cleaning,
// so no spelling of a billed route passes for a free one.
func Route(method, path string) Endpoint {
	path, rooted := strings.CutPrefix(path, "/")
	name, rest, _ := strings.Cut(path, "/")
	if !rooted || !ValidName(name) {
		return Endpoint{}
	}
	// Some clients escape the colon in a model's name or before Gemini's method. Every other escape fails to match.
	e := Endpoint{Provider: name, Path: "/" + strings.ReplaceAll(strings.ReplaceAll(rest, "%3A", ":"), "%3a", ":")}
	switch {
	case method == http.MethodGet && e.listsModels():
		e.Kind = Free
	case method != http.MethodPost:
	case name == Anthropic:
		e.routeAnthropic()
	case name == Gemini:
		e.routeGemini()
	default:
		e.routeOpenAI()
	}
	if e.Kind == Unknown {
		return Endpoint{Provider: name}
	}
	return e
}

func (e *Endpoint) listsModels() bool {
	list := "/v1/models"
	if e.Provider == Gemini && strings.HasPrefix(e.Path, "/v1beta/") {
		list = "/v1beta/models"
	}
	model, one := strings.CutPrefix(e.Path, list+"/")
	return e.Path == list || one && validModel(model) && !strings.Contains(model, "/") && (e.Provider != Gemini || !strings.Contains(model, ":"))
}

func (e *Endpoint) routeOpenAI() {
	switch e.Path {
	case "/v1/chat/completions":
		e.Kind, e.API = Billed, usage.Chat
	case "/v1/responses":
		e.Kind, e.API = Billed, usage.Responses
	case "/v1/responses/compact":
		e.Kind, e.API, e.compact = Billed, usage.Responses, true
	case "/v1/embeddings":
		e.Kind, e.API = Billed, usage.Embeddings
	case "/v1/responses/input_tokens":
		e.Kind = Free
	}
}

func (e *Endpoint) routeAnthropic() {
	switch e.Path {
	case "/v1/messages":
		e.Kind, e.API = Billed, usage.Messages
	case "/v1/messages/count_tokens":
		e.Kind = Free
	}
}

func (e *Endpoint) routeGemini() {
	call, ok := strings.CutPrefix(e.Path, "/v1beta/models/")
	if !ok {
		call, ok = strings.CutPrefix(e.Path, "/v1/models/")
	}
	model, method, _ := strings.Cut(call, ":")
	if !ok || !validModel(model) || strings.Contains(model, "/") {
		return
	}
	switch method {
	case "generateContent", "streamGenerateContent":
		e.Kind, e.API, e.model, e.stream = Billed, usage.Gemini, model, method != "generateContent"
	case "countTokens":
		e.Kind = Free
	}
}

// At returns the endpoint as a given upstream serves it. The upstream of Codex's ChatGPT
// login has no /v1 in its paths, and rejects limits on output and on searches.
func (e Endpoint) At(upstream *url.URL) Endpoint {
	if strings.HasSuffix(strings.TrimRight(upstream.Path, "/"), "/backend-api/codex") {
		e.Path, e.noLimits = strings.TrimPrefix(e.Path, "/v1"), true
	}
	return e
}

// URL is where to forward. Only known parameters of the caller's query pass: Google reads
// a key, fields of the request and a filter on the answer from it.
func (e Endpoint) URL(upstream *url.URL, query url.Values) *url.URL {
	passed := upstream.Query()
	names := []string{"beta"}
	if e.Kind == Free {
		names = append(names, "limit", "after", "after_id", "before_id", "pageSize", "pageToken", "client_version")
	}
	for _, name := range names {
		if query.Has(name) && !passed.Has(name) {
			passed.Set(name, query.Get(name))
		}
	}
	if e.stream && query.Get("alt") == "sse" {
		passed.Set("alt", "sse")
	}
	target := *upstream
	target.Path, target.RawPath, target.RawQuery = strings.TrimRight(upstream.Path, "/")+e.Path, "", passed.Encode()
	return &target
}

// ValidName reports whether an upstream can have this name: at most 32 lower-case letters, digits, '-' and '_'.
func ValidName(name string) bool {
	return len(name) <= 32 && name == strings.ToLower(name) && isWord(name, "-_")
}

// validModel admits names such as "ft:gpt-x:team::id" and "vendor/model@2", but no
// wildcard, escape or dot segment, which would change the meaning of a resource or path.
func validModel(name string) bool {
	for segment := range strings.SplitSeq(name, "/") {
		if !isWord(strings.TrimPrefix(segment, "@"), "-_.:@") {
			return false
		}
	}
	return len(name) <= maxModelName
}

// isWord reports whether s is an ASCII letter or digit, followed by more of them or by these marks.
func isWord(s, marks string) bool {
	for i, c := range s {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !alphanumeric && (i == 0 || !strings.ContainsRune(marks, c)) {
			return false
		}
	}
	return s != ""
}
