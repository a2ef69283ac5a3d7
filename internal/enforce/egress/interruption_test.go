package egress

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

func (f *fixture) actions() []*action {
	f.proxy.mu.Lock()
	defer f.proxy.mu.Unlock()
	return slices.Collect(maps.Keys(f.proxy.actions))
}

// lapse lets the one running action's lease expire, as it does while the supervisor is stopped.
func (f *fixture) lapse() {
	a := f.actions()[0]
	f.await("a quiet tunnel", func() bool {
		f.proxy.mu.Lock()
		defer f.proxy.mu.Unlock()
		return a.busy == 0
	})
	var shortened time.Time
	f.await("the lease to expire", func() bool {
		if time.Since(shortened) > 3*time.Second { // a renewal may have undone the last try
			_, _ = f.config.Agent.Extend(f.Context(), api.ExtendArgs{MissionID: f.mission.MissionID, AuthorizationID: a.lease.ID, LeaseMS: 1000})
			shortened = time.Now()
		}
		return len(f.actions()) == 0
	})
	f.wantJournaled(string(api.EventLeaseLapsed))
}

func TestInterruptions(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){
		"a quiet tunnel outlasts its lease, and its next byte takes a new action": func(f *fixture) {
			f.start("net:a.test/**")
			conn := f.open("a.test:443")
			if f.lapse(); !echoes(conn) {
				f.Error("the tunnel was cut")
			}
			f.proxy.Close()
			f.wantUsed(contract.MaxActions, 2)
			f.wantUsed(contract.MaxBytesEgress, 8)
		},
		"a narrower version still cuts it": func(f *fixture) {
			f.start("net:a.test/**")
			conn := f.open("a.test:443")
			f.lapse()
			f.install("net:b.test/**")
			f.wantCut(conn)
		},
		"an approval does not send the requests that were given up": func(f *fixture) {
			f.serve, f.mission.ApprovalScope = f.serveHTTP, []string{"net:**"}
			f.start("net:a.test/**")
			const request = "POST http://b.test/pay HTTP/1.1\r\nContent-Length: 1\r\n\r\n1"
			for range 3 {
				conn := f.dial(f.address)
				_, _ = io.WriteString(conn, request)
				f.pending()
				closeWrite(conn)
				f.wantCut(conn)
			}
			f.approve()
			f.want(f.exchange(f.address, request), "200 OK")
			f.wantNoted(&f.dials, "203.0.113.1:80")
		},
	})
}

// A server that declines an upgrade may leave the body unread, and take it for the next request.
func TestABodyCannotFollowAnUpgradeToAnotherPath(t *testing.T) {
	runScenarios(t, map[string]func(*fixture){"websocket": func(f *fixture) {
		f.serve = f.serveHTTP
		f.start("net:a.test/ws")
		got := f.exchange(f.address, "GET http://a.test/ws HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nContent-Length: 23\r\n\r\nGET /admin HTTP/1.1\r\n\r\n")
		if _, sent, _ := strings.Cut(got, "\r\n\r\n"); !strings.Contains(sent, "Connection: close") || strings.Contains(sent, "Upgrade") {
			f.Errorf("the server got %q", sent)
		}
	}})
}
