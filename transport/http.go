// Package transport carries CAIN's traffic: the HTTP API that clients call,
// and the connections between nodes.
//
// It checks only a request's form and size. The node decides whether a signature or a read
// token is valid, and what it permits.
package transport

import (
	"bytes"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/inflight"
)

// NewHandler returns the HTTP API, which openapi.yaml describes. Every answer but
// a stream, the metrics and that description is an api.Reply, under the status
// of its code.
func NewHandler(node backend.Node) http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range newRoutes(node) {
		mux.Handle(pattern, handler)
	}
	mux.HandleFunc("/", notFound)
	limits := node.Inflight()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w = response{w, limits}
		// The mux would answer these itself, with a redirect or in plain text.
		if p := r.URL.Path; !strings.HasPrefix(p, "/") || p != path.Clean(p) {
			notFound(w, r)
			return
		}
		if !node.Leads() {
			w.Header().Set(api.HeaderForwards, "true")
		}
		mux.ServeHTTP(w, r)
	})
}

// A response is the ResponseWriter that every handler gets.
type response struct {
	http.ResponseWriter
	limits *inflight.Limits
}

// Unwrap is for http.ResponseController.
func (r response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func limitsOf(w http.ResponseWriter) *inflight.Limits { return w.(response).limits }

// routes has the handler of each path that the API serves.
type routes map[string]http.Handler

func (r routes) Handle(pattern string, handler http.Handler) {
	if r[pattern] != nil {
		panic("transport: two handlers for " + pattern)
	}
	r[pattern] = handler
}

func newRoutes(node backend.Node) routes {
	s, mux := server{node}, routes{}
	mux.Handle("/fabric/commands", s.checkingForks(bodyEndpoint(s.command)))
	mux.Handle("/fabric/commands/batch", s.checkingForks(bodyEndpoint(s.batch)))
	mux.Handle("/fabric/contracts/forecast", bodyEndpoint(s.preview))
	for _, route := range api.Routes() {
		mux.Handle(string(route), endpoint{http.MethodGet, func(r *http.Request) api.Reply { return s.read(r, route) }})
	}
	auditServer{node.NewAudit()}.register(mux)
	registerBackup(mux, node)
	mux.Handle("/fabric/status", endpoint{http.MethodGet, s.status})
	mux.Handle("/healthz", endpoint{http.MethodGet, func(*http.Request) api.Reply { return api.Success(nil) }})
	mux.Handle("/readyz", endpoint{http.MethodGet, s.ready})
	mux.Handle("/metrics", document{node.Metrics()})
	mux.Handle("/openapi.yaml", document{http.HandlerFunc(serveDescription)})
	return mux
}

type server struct{ node backend.Node }

type endpoint struct {
	method string
	answer func(*http.Request) api.Reply
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != e.method && (r.Method != http.MethodHead || e.method != http.MethodGet) {
		wrongMethod(w, r, e.method)
		return
	}
	done := limitsOf(w).Connections.Busy(r.Context())
	reply := e.answer(r)
	done()
	writeReply(w, reply)
}

// A document is read with GET, and is not a reply.
type document struct{ handler http.Handler }

func (d document) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		wrongMethod(w, r, http.MethodGet)
		return
	}
	d.handler.ServeHTTP(w, r)
}

func wrongMethod(w http.ResponseWriter, r *http.Request, allowed string) {
	w.Header().Set("Allow", allowed)
	writeReply(w, api.Refusalf(api.CodeMalformed, "%.200q takes %s, not %.20q", r.URL.Path, allowed, r.Method))
}

func notFound(w http.ResponseWriter, r *http.Request) {
	writeReply(w, api.Refusalf(api.CodeNotFound, "there is no route %.200q; commands go to POST /fabric/commands", r.URL.Path))
}

func (s server) ready(*http.Request) api.Reply {
	if err := s.node.Ready(); err != nil {
		return api.Refusalf(api.CodeUnavailable, "the node is not ready: %v", err)
	}
	return api.Success(nil)
}

func writeReply(w http.ResponseWriter, reply api.Reply) { write(w, reply.Code.HTTPStatus(), reply) }

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func write(w http.ResponseWriter, status int, reply any) {
	buffer := buffers.Get().(*bytes.Buffer)
	buffer.Reset()
	encodeTo(buffer, reply)
	buffer.WriteByte('\n')
	text := buffer.Bytes()
	if cap(text) > max(4*len(text), inflight.SmallBytes) { // a slow reader must hold little more than is counted
		text = bytes.Clone(text)
		buffers.Put(buffer)
	} else {
		defer buffers.Put(buffer)
	}
	setHeader(w, "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	limitsOf(w).Replies.Write(w, text)
}

func setHeader(w http.ResponseWriter, mediaType string) {
	header := w.Header()
	header.Set("Content-Type", mediaType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

func encode(v any) []byte {
	var text bytes.Buffer
	encodeTo(&text, v)
	return text.Bytes()
}

// encodeTo replaces invalid UTF-8, which a message may quote from a request. It can fail
// only if the backend made a result that is not JSON; net/http then drops the connection,
// and the client correctly treats the outcome as unknown.
func encodeTo(text *bytes.Buffer, v any) {
	if _, isBatch := v.(*batchReply); isBatch {
		if out := cj1.AppendPlain(text.AvailableBuffer(), v); out != nil {
			text.Write(out)
			return
		}
	}
	if err := json.MarshalWrite(text, v, jsontext.AllowInvalidUTF8(true)); err != nil {
		panic("transport: a reply is not JSON: " + err.Error())
	}
}
