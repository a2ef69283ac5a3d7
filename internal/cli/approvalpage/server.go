// Package approvalpage serves the page on which people approve and reject requests with a
// passkey: the files in static, and under /api/ the JSON that they use.
//
// The server has no key that can approve. It builds a command, the person's authenticator signs
// the command's digest, and the server relays it for the nodes to check. Signing in, which
// decides only what a browser may read, is between the browser and this server.
package approvalpage

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/webui"
	"github.com/cain42/cain/internal/enforce/gateway"
)

//go:embed static
var static embed.FS

const (
	maxBodyBytes = 32 << 10
	callTimeout  = 30 * time.Second
	// Callers who are not signed in share this many calls a second, since each may cost a read of the cluster.
	publicRate, publicBurst = 20, 100
)

// The page's own refusals.
const (
	codeSignedOut api.Code = "SIGNED_OUT"
	codeLinkUsed  api.Code = "LINK_USED"
)

// Config says whose requests a page shows, and where.
type Config struct {
	// Cluster has the role api.RoleApprovalPage in Tenant.
	Cluster *client.Client
	Tenant  string
	// Origin is the page's address in a browser, as api.PasskeyOrigin returns it.
	Origin string
	// Log is called from many goroutines.
	Log func(line string)
}

type server struct {
	Config
	// rpID is the origin's host name.
	rpID       string
	challenges *challenges
	sessions   sessions
	public     *rate.Limiter
}

// Serve answers on listener until ctx ends.
func Serve(ctx context.Context, listener *gateway.Listener, config Config) error {
	origin, err := url.Parse(config.Origin)
	if err != nil {
		return err
	}
	s := &server{Config: config, rpID: origin.Hostname(), challenges: newChallenges(),
		public: rate.NewLimiter(publicRate, publicBurst)}
	return gateway.Serve(ctx, listener, gateway.Service{Handler: s.guard(s.routes()), Cluster: config.Cluster,
		Refuse: func(w http.ResponseWriter, _ *http.Request, r *gateway.Refusal) {
			writeError(w, refusef(r.Code, "%s", r.Message))
		}})
}

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", webui.Files(static))
	mux.HandleFunc("GET /api/site", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"origin": s.Origin, "tenant": s.Tenant})
	})
	mux.Handle("POST /api/enrol/begin", public(s, s.beginEnrolment))
	mux.Handle("POST /api/enrol/command", public(s, s.enrolmentCommand))
	mux.Handle("POST /api/enrol/finish", public(s, s.finishEnrolment))
	mux.Handle("POST /api/signin/begin", public(s, s.beginSignIn))
	mux.Handle("POST /api/signin/finish", public(s, s.finishSignIn))
	mux.HandleFunc("POST /api/signout", func(w http.ResponseWriter, r *http.Request) {
		s.sessions.end(r.Header.Get(sessionHeader))
		writeJSON(w, http.StatusOK, struct{}{})
	})
	mux.Handle("POST /api/requests", private(s, s.list))
	mux.Handle("POST /api/request", private(s, s.detail))
	mux.Handle("POST /api/answer", private(s, s.answerCommand))
	mux.Handle("POST /api/confirm", private(s, s.confirmCommand))
	mux.Handle("POST /api/relay", private(s, s.relay))
	return mux
}

// guard refuses other web sites, and one that has pointed its own name at this machine. It
// accepts a loopback Host, which a proxy may send, and which no web site can have.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		webui.Confine(w.Header())
		contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		switch name := (&url.URL{Host: r.Host}).Hostname(); {
		case !strings.EqualFold(name, s.rpID) && !gateway.IsLoopback(name):
			http.Error(w, "Open this page at "+s.Origin+". Passkeys work only at the address that they were made for.", http.StatusForbidden)
		case r.Method == http.MethodPost && (r.Header.Get("Origin") != s.Origin || contentType != "application/json"):
			writeError(w, refusef(api.CodeForbidden, "Only the page at %s may call this.", s.Origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// public serves a call that needs no session.
func public[T any](s *server, call func(context.Context, T) (any, error)) http.Handler {
	return jsonHandler(func(r *http.Request, args T) (any, error) {
		if !s.public.Allow() {
			return nil, refusef(api.CodeRateLimited, "Too many people are signing in. Try again in a moment.")
		}
		return call(r.Context(), args)
	})
}

// private serves a call of a person who is signed in.
func private[T any](s *server, call func(context.Context, *person, T) (any, error)) http.Handler {
	return jsonHandler(func(r *http.Request, args T) (any, error) {
		p, err := s.signedIn(r)
		if err != nil {
			return nil, err
		}
		return call(r.Context(), p, args)
	})
}

func jsonHandler[T any](call func(*http.Request, T) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var args T
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&args); err != nil {
			writeError(w, refusef(api.CodeMalformed, "The body is not this call's JSON, of at most %d bytes.", maxBodyBytes))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		result, err := call(r.WithContext(ctx), args)
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, result)
	})
}

func refusef(code api.Code, format string, args ...any) error {
	return &client.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func writeError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Code == api.CodeUnavailable { // whose message has the nodes' addresses
		refusal = &client.Error{Code: api.CodeUnavailable, Message: "The cluster did not answer. Reload to see where things stand."}
	}
	status := refusal.Code.HTTPStatus()
	if refusal.Code == codeSignedOut || refusal.Code == codeLinkUsed || status < http.StatusBadRequest {
		status = http.StatusForbidden
	}
	writeJSON(w, status, map[string]any{"code": refusal.Code, "message": refusal.Message})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // an error means that the browser disconnected
}
