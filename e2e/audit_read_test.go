package e2e

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

func (tn *tenant) list(name string, f api.JournalFilter) []api.JournalEntry {
	return must(client.Collect(tn.as(name).Journal(tn.t.Context(), f)))
}

func indexes(entries []api.JournalEntry) (all []int64) {
	for _, e := range entries {
		all = append(all, e.Index)
	}
	return all
}

// follow returns a function that waits for a stream's next record.
func (tn *tenant) follow(name string, f api.JournalFilter, endpoints ...string) func() (api.JournalEntry, error) {
	ctx, cancel := context.WithTimeout(tn.t.Context(), 4*waitTimeout)
	next, stop := iter.Pull2(tn.as(name, endpoints...).Follow(ctx, f))
	tn.t.Cleanup(func() { cancel(); stop() })
	return func() (api.JournalEntry, error) {
		entry, err, more := next()
		if !more {
			err = io.EOF
		}
		return entry, err
	}
}

// An httpAnswer's body is closed when the test ends.
type httpAnswer struct {
	StatusCode int
	Body       io.ReadCloser
}

// get reads from the first node as an outside client would, with a token of the given lifetime.
func (tn *tenant) get(name, target string, lifetime time.Duration, header http.Header) httpAnswer {
	token := must(contract.Sign(tn.signer(name), contract.DomainReadToken,
		api.ReadToken{Cluster: tn.as(name).Cluster(), Tenant: tn.profile.Tenant, ExpiresAt: time.Now().Add(lifetime).UnixMilli()}))
	request := must(http.NewRequestWithContext(tn.t.Context(), http.MethodGet, tn.profile.Endpoints[0]+target, nil))
	request.Header.Set("Authorization", "Bearer "+base64.RawURLEncoding.EncodeToString(must(json.Marshal(token))))
	for name, values := range header {
		request.Header[name] = values
	}
	response := must((&http.Client{Transport: httpTransport, Timeout: 2 * waitTimeout}).Do(request)) //nolint:bodyclose // closed when the test ends
	tn.t.Cleanup(func() { response.Body.Close() })
	return httpAnswer{response.StatusCode, response.Body}
}

func TestJournalFiltersMatchFieldsAndEventsOnly(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn, other := newTenant(t, c.Profile, "first"), newTenant(t, c.Profile, "second")
	tn.install(100)
	other.install(100)
	agent := tn.as("agent")
	held := must(agent.Admit(t.Context(), payment(60), nil)).Result.AuthorizationID
	disguised := pay(1)
	disguised.Context = map[string]string{"tenant": "second", "verdict": "DENY", "kind": "CANCELLATION", "mission_id": "other", "agent": "ghost", "authorization_id": held}
	for range 40 {
		must(agent.Invoke(t.Context(), disguised, nil))
		must(other.as("agent").Invoke(t.Context(), pay(1), nil))
	}
	_, err := agent.Invoke(t.Context(), pay(50), nil)
	wantCode(t, err, api.CodeBudgetExhausted)
	must(tn.as("alice").Cancel(t.Context(), "alice", missionID, "enough"))

	all := tn.list("auditor", api.JournalFilter{})
	if want := c.records("first"); len(all) != len(want) {
		t.Fatalf("listed %d records of %d", len(all), len(want))
	}
	since, until := all[20].Record.At, all[70].Record.At
	for f, want := range map[api.JournalFilter]func(api.Record) bool{
		{}:                           func(r api.Record) bool { return r.Tenant == "first" },
		{Verdict: api.Deny}:          func(r api.Record) bool { return r.Code == api.CodeBudgetExhausted },
		{Kind: api.KindCancellation}: func(r api.Record) bool { return r.Actor == "alice" },
		{Mission: "other"}:           func(api.Record) bool { return false },
		{Mission: missionID}:         func(r api.Record) bool { return r.MissionID == missionID },
		{Agent: "ghost"}:             func(api.Record) bool { return false },
		{Agent: "agent"}:             func(r api.Record) bool { return r.Actor == "agent" },
		{Authorization: held}:        func(r api.Record) bool { return r.AuthorizationID == held || r.Kind == api.KindCancellation },
		{Since: since, Until: until}: func(r api.Record) bool { return since <= r.At && r.At < until },
	} {
		wanted := indexes(slices.DeleteFunc(slices.Clone(all), func(e api.JournalEntry) bool { return !want(e.Record) }))
		for _, f.Newest = range []bool{false, true} {
			for _, f.Limit = range []int{7, 1000} {
				if got := indexes(tn.list("operator", f)); !slices.Equal(got, wanted) {
					t.Errorf("%+v: got %v, want %v", f, got, wanted)
				}
			}
			slices.Reverse(wanted)
		}
	}

	theirs := other.list("auditor", api.JournalFilter{})
	if exported := other.exportedRecords(other.export()); len(exported) != len(theirs)+1 {
		t.Errorf("the other tenant lists %d records, and exports %d", len(theirs), len(exported))
	}
	next := other.follow("auditor", api.JournalFilter{Since: 1})
	for _, want := range theirs {
		if got := must(next()); got.Index != want.Index || got.Record.Tenant != "second" {
			t.Fatalf("followed record %d of %s, want %d", got.Index, got.Record.Tenant, want.Index)
		}
	}
	bounded := must(client.Collect(tn.as("auditor").Follow(t.Context(), api.JournalFilter{Since: since, Until: until})))
	if want := tn.list("auditor", api.JournalFilter{Since: since, Until: until}); !slices.Equal(indexes(bounded), indexes(want)) {
		t.Errorf("a stream with an end gave %v, want %v", indexes(bounded), indexes(want))
	}
}

func TestJournalAccessFollowsTenantAndRole(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn, other := newTenant(t, c.Profile, "first"), newTenant(t, c.Profile, "second")
	tn.install(100)
	agent := tn.as("agent")
	own := must(agent.Invoke(t.Context(), pay(1), nil)).Receipt
	// The admin's key belongs to no identity in the tenant, so it can serve as a second agent's.
	must(tn.as("operator").Do(t.Context(), api.OpIdentityAdd, api.IdentityAddArgs{Name: "agent2", Key: tn.signer("admin").Key(), Roles: []api.Role{api.RoleAgent}}))
	_, err := tn.as("admin").Invoke(t.Context(), pay(1), nil)
	wantCode(t, err, api.CodeAgentNotParticipating)

	if got := indexes(tn.list("agent", api.JournalFilter{})); !slices.Equal(got, []int64{own.Index - 1, own.Index}) {
		t.Errorf("the agent lists %v, and its own end at %d", got, own.Index)
	}
	if got := tn.list("agent", api.JournalFilter{Agent: "agent2"}); len(got) != 0 || len(tn.list("admin", api.JournalFilter{})) != 1 {
		t.Errorf("the agent lists %d records of another, or that one not just its own", len(got))
	}
	if got := must(tn.follow("admin", api.JournalFilter{Since: 1})()); got.Record.Actor != "agent2" {
		t.Errorf("an agent follows a record of %q", got.Record.Actor)
	}
	for _, reader := range append(tn.onEachNode("auditor"), agent) {
		if got := must(reader.Record(t.Context(), own.Index)); got.Receipt.Record != own.Record {
			t.Errorf("record %d is %s", own.Index, got.Receipt.Record)
		}
	}
	for _, test := range []struct {
		reader *client.Client
		index  int64
	}{{other.as("auditor"), own.Index}, {tn.as("admin"), own.Index}, {tn.as("auditor"), 0}, {tn.as("auditor"), 1 << 40}} {
		_, err := test.reader.Record(t.Context(), test.index)
		wantCode(t, err, api.CodeNotFound)
	}

	exported := must(tn.as("auditor").Export(t.Context(), io.Discard, client.ExportOptions{}))
	target := fmt.Sprintf("%s?mark=%d&size=%d", api.PathExport, exported.Checkpoint.Size-1, exported.Checkpoint.Size)
	for _, name := range []string{"agent", "operator", "alice"} {
		_, err := tn.as(name).Export(t.Context(), io.Discard, client.ExportOptions{})
		wantCode(t, err, api.CodeForbidden)
		if status := tn.get(name, target, time.Hour, nil).StatusCode; status != http.StatusForbidden {
			t.Errorf("%s exports under an auditor's mark: HTTP %d", name, status)
		}
	}
	if status := other.get("auditor", target, time.Hour, nil).StatusCode; status != http.StatusNotFound {
		t.Errorf("another tenant exports under this one's mark: HTTP %d", status)
	}
	for _, target := range []string{"journal?kind=DECIDED", "journal?mision=x", "journal?since=-1", "journal?since=9&until=9", "journal?agent=a&agent=b",
		"journal?authorization=17", "journal/x", "events?order=newest", "checkpoint?since=x", "export", "export?mark=5&size=99999"} {
		if status := tn.get("auditor", "/fabric/"+target, time.Hour, nil).StatusCode; status != http.StatusBadRequest {
			t.Errorf("%s: HTTP %d", target, status)
		}
	}
}

func TestFollowHasNoGapOrRepeatWhenItsNodeIsLost(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "followed")
	tn.install(100)
	last := tn.list("auditor", api.JournalFilter{Kind: api.KindVersion})[0]
	leader, nodes := c.Leader(), tn.profile.Endpoints
	next := tn.follow("auditor", api.JournalFilter{After: last.Index}, slices.Concat(nodes[leader:], nodes[:leader])...)
	payAndFollow := func() {
		t.Helper()
		var end int64
		for range 5 {
			end = must(tn.as("agent").Invoke(t.Context(), pay(1), nil)).Receipt.Index
		}
		for last.Index < end {
			entry := must(next())
			if entry.Record.TenantSeq != last.Record.TenantSeq+1 {
				t.Fatalf("number %d follows %d", entry.Record.TenantSeq, last.Record.TenantSeq)
			}
			last = entry
		}
	}
	payAndFollow()
	c.Stop(leader)
	payAndFollow()
	c.Restart(leader)
	c.AwaitReady()
	c.changeLeader()
	payAndFollow()
}

// eventLines reads a stream to its end.
func eventLines(t *testing.T, response httpAnswer) (lines []string) {
	t.Helper()
	scanner := bufio.NewScanner(response.Body)
	for scanner.Scan() {
		lines = append(lines, scanner.Text())
	}
	if err := scanner.Err(); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("HTTP %d: %v: %v", response.StatusCode, lines, err)
	}
	return lines
}

func wantEnd(t *testing.T, lines []string, code api.Code) {
	t.Helper()
	if end := lines[len(lines)-3:]; end[0] != "event: end" || !strings.Contains(end[1], `"code":"`+string(code)+`"`) {
		t.Errorf("the stream ends with %q, not with %s", end, code)
	}
}

func TestEventStreamResumesIsCappedAndEnds(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "streamed")
	all := tn.list("auditor", api.JournalFilter{})

	var expiring httpAnswer
	eventually(t, "a short-lived token is accepted", func() bool {
		expiring = tn.get("auditor", api.PathEvents+"?since=1", 2*time.Second, http.Header{"Last-Event-Id": {fmt.Sprint(all[2].Index)}})
		return expiring.StatusCode == http.StatusOK
	})
	lines := eventLines(t, expiring)
	if wantEnd(t, lines, api.CodeTokenInvalid); lines[0] != fmt.Sprint("id: ", all[3].Index) {
		t.Errorf("the stream resumes with %q, not at %d", lines[0], all[3].Index)
	}

	revoked := tn.get("planner", api.PathEvents, time.Hour, nil)
	must(tn.as("operator").Do(t.Context(), api.OpIdentityRevoke, map[string]string{"name": "planner"}))
	lines = eventLines(t, revoked)
	if wantEnd(t, lines, api.CodeKeyRetired); slices.Contains(lines, "event: record") {
		t.Errorf("a stream from now, of a revoked key, has records: %v", lines)
	}
	_, err := tn.follow("planner", api.JournalFilter{})()
	wantCode(t, err, api.CodeKeyRetired)

	const perIdentity = 16
	var streams []httpAnswer
	for range perIdentity + 1 {
		streams = append(streams, tn.get("agent", api.PathEvents, time.Hour, nil))
	}
	if before, over := streams[perIdentity-1].StatusCode, streams[perIdentity].StatusCode; before != http.StatusOK || over != http.StatusTooManyRequests {
		t.Errorf("at the cap HTTP %d, and past it %d", before, over)
	}
	streams[0].Body.Close()
	eventually(t, "a closed stream frees its slot", func() bool { return tn.get("agent", api.PathEvents, time.Hour, nil).StatusCode == http.StatusOK })

	cutOff := tn.get("auditor", api.PathEvents, time.Hour, nil)
	c.Isolate(0)
	wantEnd(t, eventLines(t, cutOff), api.CodeUnavailable)
}
