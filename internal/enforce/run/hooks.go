package run

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/util/inflight"
	"github.com/cain42/cain/internal/util/realpath"
)

const (
	// maxEvents are handled at once. The others wait, each on one of maxHookConnections.
	maxEvents          = 32
	maxHookConnections = 256
	eventReadTimeout   = 10 * time.Second
	hooksCloseTimeout  = 3 * time.Second
)

var errRunEnded = errors.New("the run has ended; stop")

// Hooks handles the events that 'cainctl hook' passes on from inside, where it has no key.
type Hooks struct {
	// Governor is copied for each event. Serve sets its Folder and View.
	Governor hook.Governor
	// Judge handles one event as 'cainctl hook' does, and returns when ctx ends.
	Judge func(ctx context.Context, g *hook.Governor, event *hook.Event) hook.Answer

	token  string
	limits *inflight.Limits
	slots  chan struct{}
	server *http.Server
	stop   context.CancelCauseFunc

	mu     sync.Mutex
	report HookReport
}

// A HookReport counts the tool calls that the hooks asked about, and those of them that were denied.
type HookReport struct {
	Calls int64 `json:"calls"`
	Stops int64 `json:"stops"`
	// Reasons are the first distinct ones, which may quote the agent.
	Reasons []string `json:"reasons,omitempty"`
}

// Report returns the counts so far.
func (h *Hooks) Report() HookReport {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.report
}

// count takes why a call was denied, or "".
func (h *Hooks) count(denial string) {
	const maxReasons = 100
	h.mu.Lock()
	defer h.mu.Unlock()
	r := &h.report
	if r.Calls++; denial == "" {
		return
	}
	denial = fmt.Sprintf("%.1000s", strings.TrimSpace(denial))
	if r.Stops++; len(r.Reasons) < maxReasons && !slices.Contains(r.Reasons, denial) {
		r.Reasons = append(r.Reasons, denial)
	}
}

// Serve answers on the private loopback until Close, and returns the variable by which a hook finds it.
func (h *Hooks) Serve(ctx context.Context, listen func(netip.AddrPort) (net.Listener, error), policy *confine.Policy) (env []string, err error) {
	base, err := folders.Home()
	if err == nil {
		base, err = realpath.Resolve(filepath.Join(base, "hooks-runs"))
	}
	if err != nil {
		return nil, err
	}
	// With a folder of its own, a run cannot end the calls of another session or push them out.
	h.Governor.Folder = filepath.Join(base, rand.Text())
	if h.Governor.View, err = viewOf(policy, h.Governor.Folder); err != nil {
		return nil, err
	}
	listener, err := listen(loopbackPort(0))
	if err != nil {
		return nil, err
	}
	ctx, h.stop = context.WithCancelCause(ctx)
	h.token, h.slots = rand.Text(), make(chan struct{}, maxEvents)
	h.limits = inflight.New(inflight.Config{Bytes: hook.MaxEventBytes, Connections: maxHookConnections, Exceeded: func(string) {}})
	h.server = &http.Server{Handler: http.HandlerFunc(h.handle), ReadHeaderTimeout: eventReadTimeout, ReadTimeout: eventReadTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.New(io.Discard, "", 0)}
	h.server.SetKeepAlivesEnabled(false)
	listener = h.limits.Connections.Limit(h.server, listener)
	go func(server *http.Server) { _ = server.Serve(listener) }(h.server) // if it fails, each hook denies
	return []string{hook.SupervisorVariable + "=" + listener.Addr().String() + "/" + h.token}, nil
}

func loopbackPort(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

func (h *Hooks) handle(w http.ResponseWriter, r *http.Request) {
	host := slices.IndexFunc(hook.Hosts, func(host *hook.Host) bool { return r.URL.Path == "/"+host.Name })
	wait, err := time.ParseDuration(r.URL.Query().Get("wait"))
	switch {
	case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+h.token)) != 1:
		http.Error(w, hook.SupervisorVariable+" is not this run's", http.StatusUnauthorized)
		return
	case host < 0 || err != nil || r.Method != http.MethodPost:
		http.Error(w, "the request is not a hook's", http.StatusBadRequest)
		return
	}
	body, release, err := h.limits.Bodies.Read(w, r, hook.MaxEventBytes)
	defer release()
	if err != nil {
		http.Error(w, "the event is too large, or too many large ones are being handled", http.StatusRequestEntityTooLarge)
		return
	}
	defer h.limits.Connections.Busy(r.Context())()
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-r.Context().Done():
	}
	if r.Context().Err() != nil {
		http.Error(w, errRunEnded.Error(), http.StatusServiceUnavailable)
		return
	}
	var event *hook.Event
	if h.limits.Decode(len(body), func() { event, err = hook.Hosts[host].Read(bytes.NewReader(body)) }); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	g := h.Governor
	g.Wait = wait
	answer := h.Judge(r.Context(), &g, event)
	if event.Before() {
		h.count(event.Host().Denied(*answer.Exit, answer.Stdout, answer.Stderr))
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(eventReadTimeout))
	_ = json.NewEncoder(w).Encode(answer) // a hook that gets no answer denies
}

// Close waits for the events that are being handled, and ends the calls that never reported.
func (h *Hooks) Close() {
	if h.server == nil {
		return
	}
	h.stop(errRunEnded)
	_ = h.server.Close()
	h.server = nil
	ctx, cancel := context.WithTimeout(context.Background(), hooksCloseTimeout)
	defer cancel()
	for range maxEvents {
		select {
		case h.slots <- struct{}{}:
		case <-ctx.Done():
		}
	}
	_ = h.Governor.EndAll(ctx) // their leases expire anyway
	_ = os.RemoveAll(h.Governor.Folder)
}
