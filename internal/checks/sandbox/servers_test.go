//go:build sandbox && linux

package sandbox

import (
	"archive/zip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path"
	"strings"
	"sync/atomic"
	"testing"
)

const greeting = "hello from the server"

// noBypass starts a script whose programs use the proxy even for loopback.
const noBypass = "unset NO_PROXY no_proxy\n"

// A server counts what reaches it.
type server struct {
	*httptest.Server
	address               string
	connections, received atomic.Int64
}

// listen returns a server that has yet to start. With no handler, it reads the request and sends the greeting.
func listen(t testing.TB, network, address string, handler http.HandlerFunc) *server {
	t.Helper()
	listener, err := net.Listen(network, address)
	check(t, err)
	s := &server{address: listener.Addr().String()}
	if handler == nil {
		handler = func(w http.ResponseWriter, r *http.Request) {
			n, _ := io.Copy(io.Discard, r.Body) // a cut request counts as far as it came
			s.received.Add(n)
			fmt.Fprintln(w, greeting)
		}
	}
	s.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}}}
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s
}

func serve(t testing.TB, handler http.HandlerFunc) *server {
	t.Helper()
	s := listen(t, "tcp", "127.0.0.1:0", handler)
	s.Start()
	return s
}

func (s *server) port() string { return s.address[strings.LastIndexByte(s.address, ':')+1:] }

// pattern names the server in a scope.
func (s *server) pattern() string { return "net:" + s.address + "/**" }

// gitHandler serves the repositories in root. Anyone may fetch, and alice may push.
func gitHandler(t testing.TB, root, password string) http.HandlerFunc {
	git, err := exec.LookPath("git")
	check(t, err)
	return func(w http.ResponseWriter, r *http.Request) {
		env := []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}
		if user, given, _ := r.BasicAuth(); user == "alice" && given == password {
			env = append(env, "REMOTE_USER=alice")
		} else if strings.Contains(r.URL.String(), "git-receive-pack") {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env}).ServeHTTP(w, r)
	}
}

// serveModule is a Go module proxy with v1.0.0 of any module, whose one constant is the greeting.
func serveModule(w http.ResponseWriter, r *http.Request) {
	module, file, _ := strings.Cut(r.URL.Path[1:], "/@v/")
	switch file {
	case "v1.0.0.info":
		fmt.Fprint(w, `{"Version":"v1.0.0"}`)
	case "v1.0.0.mod":
		fmt.Fprintln(w, "module", module)
	case "v1.0.0.zip":
		archive := zip.NewWriter(w)
		defer archive.Close()
		if source, err := archive.Create(path.Join(module+"@v1.0.0", "text.go")); err == nil {
			fmt.Fprintf(source, "package text\n\nconst Greeting = %q\n", greeting)
		}
	default:
		http.NotFound(w, r)
	}
}

// echoUDP returns the port of a server that sends each datagram back.
func echoUDP(t testing.TB) (port int, datagrams *atomic.Int64) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	datagrams = new(atomic.Int64)
	go func() {
		for data := make([]byte, 64); ; {
			n, sender, err := conn.ReadFrom(data)
			if err != nil {
				return
			}
			datagrams.Add(1)
			_, _ = conn.WriteTo(data[:n], sender) // or else the sender fails
		}
	}()
	return conn.LocalAddr().(*net.UDPAddr).Port, datagrams
}
