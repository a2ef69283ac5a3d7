package gateway

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/client"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout is for the header and the body. net/http lifts it once the body is read.
	requestTimeout = 2 * time.Minute
	idleTimeout    = 2 * time.Minute
	// closeGrace is how long the last answers have to be written.
	closeGrace = 2 * time.Second
)

// A Service is one gateway's own part. Handler, Refuse and Cluster are required.
type Service struct {
	// Handler gets every request but those for /healthz and /metrics. It reports a call's outcome
	// before it returns. If the call outlasts draining, its context ends with the cause ErrShutdown.
	Handler http.Handler
	Refuse  func(http.ResponseWriter, *http.Request, *Refusal)
	// Cluster is the client by which /healthz tests the cluster, and the gateway's key.
	// Keyless says that the gateway has none, so that the cluster need not know this client's.
	Cluster *client.Client
	Keyless bool
	// Metrics, if set, has the gateway's own metrics. Serve adds the shared ones.
	Metrics *Metrics
	// Drain is for a protocol whose calls are not single requests. If it is set, Handler still gets
	// requests while the gateway drains, and refuses new calls itself. Drain returns once all
	// calls are reported, and cuts those that are running when its context ends.
	Drain func(context.Context)
}

type server struct {
	Service
	listener *Listener
	health   health
	requests *Counter
	// stopping ends when draining begins.
	stopping context.Context

	mu       sync.Mutex // orders the start of a request and of the wait for all
	closed   bool
	running  sync.WaitGroup
	inFlight atomic.Int64
}

// Serve answers on listener until ctx ends, and then drains: it refuses new calls, lets running
// ones go on for Options.Drain or until an interrupt, cuts the rest, and returns once all are reported.
func Serve(ctx context.Context, listener *Listener, service Service) error {
	s := &server{Service: service, listener: listener, stopping: ctx, health: health{cluster: service.Cluster, keyless: service.Keyless}}
	s.addMetrics()
	calls, cut := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cut(ErrShutdown)
	httpServer := &http.Server{
		Handler: s, ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return calls },
		ErrorLog:    log.New(&errorLog{log: listener.log}, "", 0),
	}
	var port net.Listener = listener
	if listener.connections != nil {
		port = listener.connections.Limit(httpServer, listener)
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(port) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// The port stays open meanwhile, so that /healthz can say why calls are refused.
	httpServer.SetKeepAlivesEnabled(false)
	draining, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	draining, cancel := context.WithTimeout(draining, listener.options.Drain)
	defer cancel()
	if s.inFlight.Load() > 0 {
		listener.log(fmt.Sprintf("stopping; running calls have up to %s to finish, or until Ctrl-C", listener.options.Drain))
	}
	if s.Drain != nil {
		s.Drain(draining)
	} else {
		select {
		case <-s.close():
		case <-draining.Done():
		}
	}
	finished := s.close()
	cut(ErrShutdown)
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	select {
	case <-finished:
	case <-grace.Done():
	}
	_ = httpServer.Shutdown(grace) // past the grace, Close frees the handlers that wait for their clients
	_ = httpServer.Close()
	<-finished
	return err
}

// close admits no more requests. The channel is closed when the running ones have returned.
func (s *server) close() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	finished := make(chan struct{})
	go func() {
		s.running.Wait()
		close(finished)
	}()
	return finished
}

func (s *server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.Drain == nil && s.stopping.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

func (s *server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	refusal := s.listener.guard(req)
	if refusal == nil && (req.Method == http.MethodGet || req.Method == http.MethodHead) {
		switch req.URL.Path {
		case "/healthz":
			s.writeHealth(w)
			return
		case "/metrics":
			s.Metrics.write(w)
			return
		}
	}
	reply := &statusWriter{ResponseWriter: w}
	defer func() { s.requests.Add(1, strconv.Itoa(cmp.Or(reply.status, http.StatusOK))) }()
	switch {
	case refusal != nil:
		s.Refuse(reply, req, refusal)
	case !s.admit():
		s.Refuse(reply, req, ErrShutdown)
	default:
		defer s.running.Done()
		if connections := s.listener.connections; connections != nil {
			defer connections.Busy(req.Context())()
		}
		s.inFlight.Add(1)
		defer s.inFlight.Add(-1)
		s.Handler.ServeHTTP(reply, req)
	}
}

func (s *server) writeHealth(w http.ResponseWriter) {
	problem := "draining"
	if s.stopping.Err() == nil {
		problem = s.health.problem()
	}
	w.Header().Set("Cache-Control", "no-store")
	if problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n") // the client may be gone
}

func (s *server) addMetrics() {
	s.Metrics = cmp.Or(s.Metrics, &Metrics{})
	m := s.Metrics
	s.requests = m.Counter("cain_gateway_requests_total", "Requests that have ended, by HTTP status.", "status")
	m.Gauge("cain_gateway_requests_in_flight", "Requests that are being answered.", s.inFlight.Load)
	m.Gauge("cain_gateway_draining", "1 once the gateway has been told to stop.", func() int64 { return oneIf(s.stopping.Err() != nil) })
	m.Gauge("cain_gateway_cluster_up", "1 if a majority of the nodes answers, and accepts the gateway's key.", func() int64 { return oneIf(s.health.problem() == "") })
	if c := s.listener.certificate; c != nil {
		m.Gauge("cain_gateway_certificate_expiry_timestamp_seconds", "When the TLS certificate expires.", func() int64 { return c.current().Leaf.NotAfter.Unix() })
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// A statusWriter notes the status of a reply.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// An errorLog passes on one of net/http's messages a second, since anyone can cause a failed handshake.
type errorLog struct {
	log  func(line string)
	last time.Time // log.Logger writes one message at a time
}

func (e *errorLog) Write(message []byte) (int, error) {
	if time.Since(e.last) >= time.Second {
		e.last = time.Now()
		e.log(string(message[:len(message)-1])) // without the newline that log.Logger ends it with
	}
	return len(message), nil
}
