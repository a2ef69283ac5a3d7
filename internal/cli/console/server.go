// Package console serves a read-only web page about one tenant: the files in
// static, and under /api/ the JSON that they draw, read from the cluster.
//
// The files are the same for everyone. The JSON needs a secret, which the link
// from Server.Link carries in its fragment and the page sends as a header.
// A cookie would not do, since browsers send it to every port of the host.
package console

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/sessions"
	"github.com/cain42/cain/internal/cli/webui"
)

//go:embed static
var static embed.FS

// Config says what a Server shows, and where.
type Config struct {
	// Listen is a loopback HOST:PORT. Port 0 picks a free one.
	Listen string
	// Until is when the read token expires.
	Until time.Time
	// Flags are appended to every cainctl command on the page, to reach the same tenant.
	Flags []string
	// RestoreStore is the folder of this machine's restore points, from which sessions get their diffs. It may be empty.
	RestoreStore string
}

// A Server is a console that listens.
type Server struct {
	config   Config
	cluster  *client.Client
	listener net.Listener
	secret   string
	versions versionCache
	sessions *sessions.Reader
}

// Listen has signer sign one read token, and keeps no reference to the signer or its key.
func Listen(signer *client.Client, config Config) (*Server, error) {
	address, err := loopback(config.Listen)
	if err != nil {
		return nil, err
	}
	cluster, err := signer.ReadOnly(config.Until)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	return &Server{config: config, cluster: cluster, listener: listener, secret: rand.Text(), sessions: sessions.NewReader(cluster, config.RestoreStore)}, nil
}

func loopback(listen string) (netip.AddrPort, error) {
	text := listen
	if host, port, _ := net.SplitHostPort(listen); host == "localhost" {
		text = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil || !address.Addr().IsLoopback() {
		return address, fmt.Errorf("%.80q is not a loopback address and port, such as 127.0.0.1:7480", listen)
	}
	return address, nil
}

// Link returns the URL that opens the console. Whoever has it can read the tenant.
func (s *Server) Link() string {
	return "http://" + s.listener.Addr().String() + "/#secret=" + s.secret
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	defer s.cluster.Close()
	server := &http.Server{Handler: guard(s.routes()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", webui.Files(static))
	mux.Handle("GET /api/health", s.jsonHandler(s.health))
	mux.Handle("GET /api/missions", s.jsonHandler(s.missions))
	mux.Handle("GET /api/missions/{id}", s.jsonHandler(s.mission))
	mux.Handle("GET /api/decisions", s.jsonHandler(s.decisions))
	mux.Handle("GET /api/decisions/{index}", s.jsonHandler(s.decision))
	mux.Handle("GET /api/sessions", s.jsonHandler(s.sessionList))
	mux.Handle("GET /api/session", s.jsonHandler(s.session))
	mux.Handle("GET /api/waiting", s.jsonHandler(s.waiting))
	mux.Handle("GET /api/calibration", s.jsonHandler(func(r *http.Request) (any, error) { return s.cluster.Calibration(r.Context()) }))
	return mux
}
