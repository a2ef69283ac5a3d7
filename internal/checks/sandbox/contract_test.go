//go:build sandbox && linux

package sandbox

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/ports"
)

func TestBytesSentStayWithinTheBudget(t *testing.T) {
	const budget, small = 1_000_000, 100_000
	for way, prefix := range map[string]string{"port": "", "proxy": noBypass} {
		t.Run(way, func(t *testing.T) {
			forEachUser(t, func(t *testing.T, f *folder) {
				s := serve(t, nil)
				f.allow(t, s.pattern())
				f.amend(t, "max_bytes_egress: unlimited", "max_bytes_egress: "+strconv.Itoa(budget))
				upload := func(size int) *process {
					return f.inside(t, fmt.Sprintf("%shead -c %d /dev/zero | curl -fsS --data-binary @- %s", prefix, size, s.URL))
				}

				upload(small).succeeds()
				if charged := f.charged(t, "max_bytes_egress"); charged < small || charged > small+2000 {
					t.Errorf("%d bytes and their headers were charged as %d", small, charged)
				}
				p := upload(5 * budget)
				if p.wait() == 0 {
					t.Error("an upload of five times the budget succeeded")
				}
				wantText(t, p.output(), "max_bytes_egress")
				s.Close() // which waits for the count
				if received, charged := s.received.Load(), f.charged(t, "max_bytes_egress"); received > charged || charged > budget {
					t.Errorf("of a budget of %d bytes, %d arrived and %d were charged", budget, received, charged)
				}
				f.verify(t)
			})
		})
	}
}

func TestAHostInTheApprovalScopeWaitsForAPerson(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		s := serve(t, nil)
		f.amend(t, "  - list:localhost\n", "", "\napproval_scope:", "\napproval_scope:\n  - "+s.pattern())
		p := f.inside(t, "curl -fsS "+s.URL+"\n"+noBypass+"curl -fsS "+s.URL+"/again", "--wait", timeout.String())

		var requests []api.RequestView
		await(t, "the request", func() bool {
			check(t, json.Unmarshal([]byte(f.cainctl(t, "approvals", "list", "--json")), &requests))
			return len(requests) > 0 || p.ended()
		})
		if p.ended() || s.reached() {
			t.Fatalf("the connection did not wait:\n%s", p.output())
		}
		f.cainctl(t, "approvals", "approve", requests[0].RequestID, "--yes")
		wantText(t, p.succeeds(), greeting+"\n"+greeting)
		if allowed := f.decisions(t, api.Allow, `"net:`+s.address); allowed != 1 {
			t.Errorf("the host was allowed %d times", allowed)
		}
		f.verify(t)
	})
}

func TestOnlyAPublishedPortIsReachedFromOutside(t *testing.T) {
	need(t, "python3")
	forEachUser(t, func(t *testing.T, f *folder) {
		port, release, err := ports.Reserve(2)
		check(t, err)
		defer release()
		fetch := func(port int) string { return "curl -fsS http://" + ports.Address(port) + "/file7.txt" }
		p := f.inside(t, fmt.Sprintf(`for port in %d %d; do python3 -m http.server -b 127.0.0.1 $port >/dev/null 2>&1 & done
			until %s && %s; do sleep 0.05; done; echo ready; read line`, port, port+1, fetch(port), fetch(port+1)), "--publish", strconv.Itoa(port))
		p.prints("ready\n")

		wantText(t, f.outside(t, fetch(port)).succeeds(), "text 7")
		if f.outside(t, fetch(port+1)).wait() == 0 {
			t.Error("a port that was not published is open")
		}
		fmt.Fprintln(p.stdin)
		p.succeeds()
		if f.outside(t, fetch(port)).wait() == 0 {
			t.Error("the port is still open after the run")
		}
	})
}

func TestUndoRevertsARun(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		const state = "git rev-parse HEAD; git status --short --ignored; ls -A; cat *.txt"
		f.write(t, "draft.txt", "not committed\n")
		before := f.outside(t, state).succeeds()

		p := f.inside(t, "echo changed >file1.txt; git commit -qam Change; rm draft.txt file2.txt; echo new >new.txt; exit 7")
		if code := p.wait(); code != 7 || f.outside(t, state).succeeds() == before {
			t.Fatalf("the run exited with %d, or changed nothing:\n%s", code, p.output())
		}
		wantText(t, p.stderr.String(), "cainctl undo")
		f.cainctl(t, "undo", "--yes")
		if after := f.outside(t, state).succeeds(); after != before {
			t.Errorf("before the run:\n%s\nafter the undo:\n%s", before, after)
		}
		f.verify(t)
	})
}
