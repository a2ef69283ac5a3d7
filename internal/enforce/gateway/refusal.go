package gateway

import (
	"net/http"
	"net/url"

	"github.com/cain42/cain/api"
)

// A Refusal is the shared code's answer to a request, which each gateway writes in its own
// protocol's shape. Only one with the status 503 is worth a retry.
type Refusal struct {
	Status int
	Code   api.Code
	// Message quotes no secret.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// ErrShutdown refuses a call while the gateway drains. It is also the context.Cause of a request that is cut.
var ErrShutdown = &Refusal{http.StatusServiceUnavailable, api.CodeUnavailable, "the gateway is shutting down"}

// guard keeps web pages out: a browser can reach loopback, under a name that the page's author controls.
func (l *Listener) guard(req *http.Request) *Refusal {
	anyHost := l.options.AllowRemote || l.options.Credentials && l.certificate != nil
	switch {
	case l.options.WebPage:
	case !anyHost && !isLoopbackURL("//"+req.Host):
		return &Refusal{http.StatusForbidden, api.CodeForbidden, "its Host is not this machine"}
	case req.Header["Origin"] != nil && !isLoopbackURL(req.Header.Get("Origin")):
		return &Refusal{http.StatusForbidden, api.CodeForbidden, "it comes from a web page of another origin"}
	}
	return nil
}

func isLoopbackURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && IsLoopback(u.Hostname())
}
