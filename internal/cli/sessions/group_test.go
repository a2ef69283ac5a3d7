package sessions

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cain42/cain/api"
)

func allow(call, what, id string) note {
	return note{decision: &decision{session: "s", call: call, summary: what, digest: what, authorization: id, code: api.CodeOK}}
}

func refuse(call, what string, code api.Code) note {
	return note{decision: &decision{session: "s", call: call, summary: what, digest: what, request: what, code: code}}
}

func ask(call, what string) note { return refuse(call, what, api.CodeApprovalRequired) }

func end(id string, outcome Outcome) note {
	return note{report: &report{authorization: id, outcome: outcome}}
}

func event(kind api.EventType, id, cause string) note {
	return note{events: []api.Event{{Type: kind, ID: id, Cause: cause}}}
}

func TestCallsCountOnce(t *testing.T) {
	answered := func(text string) note { return note{answer: &answer{"push", text, "alice"}} }
	for name, c := range map[string]struct {
		notes []note
		want  []string
	}{
		"several actions":       {[]note{allow("1", "a", "a1"), allow("1", "b", "a2"), end("a2", Failed), end("a1", Interrupted)}, []string{"a,b allowed failed"}},
		"one action denied":     {[]note{allow("1", "a", "a1"), refuse("1", "b", api.CodeOutOfScope), end("a1", NotRun)}, []string{"a,b denied not run"}},
		"a slot came free":      {[]note{refuse("1", "a", api.CodeBudgetExhausted), allow("1", "a", "a1")}, []string{"a allowed running"}},
		"denied twice":          {[]note{refuse("1", "a", api.CodeOutOfScope), refuse("2", "a", api.CodeOutOfScope)}, []string{"a denied not run", "a denied not run"}},
		"no report":             {[]note{allow("", "a", "a1"), event(api.EventLeaseLapsed, "a1", "")}, []string{"a allowed unknown"}},
		"approved in the wait":  {[]note{ask("1", "push"), answered("approved"), allow("1", "push", "a1"), end("a1", Succeeded)}, []string{"push asked succeeded approved"}},
		"asked again, rejected": {[]note{ask("", "push"), ask("", "push"), answered("rejected"), refuse("", "push", api.CodeApprovalRejected)}, []string{"push asked not run rejected"}},
		"expired":               {[]note{ask("1", "push"), ask("2", "push"), event(api.EventRequestClosed, "push", "EXPIRED")}, []string{"push asked not run expired"}},
		"a new version allows":  {[]note{ask("1", "push"), event(api.EventRequestClosed, "push", "NEW_VERSION"), allow("2", "push", "a1")}, []string{"push asked running closed"}},
		"asked, then denied":    {[]note{ask("1", "push"), answered("approved"), refuse("1", "push", api.CodeMissionExpired)}, []string{"push denied not run approved"}},
		"a patch is tried again": {[]note{allow("1", "a", "a1"), ask("1", "push"), end("a1", NotRun), answered("approved"), allow("2", "a", "a2"), allow("2", "push", "a3"),
			end("a3", Succeeded), end("a2", Succeeded)}, []string{"a,push asked succeeded approved"}},
		"the same line later": {[]note{ask("1", "push"), answered("approved"), allow("1", "push", "a1"), event(api.EventRequestClosed, "push", "CONSUMED"), ask("2", "push")},
			[]string{"push asked running approved", "push asked not run waiting"}},
	} {
		slices.Reverse(c.notes)
		var got []string
		for _, call := range group(c.notes)[0].calls {
			got = append(got, strings.TrimSpace(fmt.Sprintln(strings.Join(call.What, ","), call.Verdict, call.Outcome, call.Answer)))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestCallsWithoutASessionGroupByCallerUntilAPause(t *testing.T) {
	var notes []note
	for i, c := range []struct {
		minute int64
		actor  string
	}{{0, "agent"}, {20, "agent"}, {21, "agent/helper"}, {40, "agent"}, {75, "agent"}} {
		at := c.minute * time.Minute.Milliseconds()
		notes = slices.Insert(notes, 0, note{at: at, decision: &decision{index: int64(i), at: at, actor: c.actor}})
	}
	var got []string
	for _, s := range group(notes) {
		got = append(got, fmt.Sprint(s.ID, " ", s.Calls))
	}
	if diff := cmp.Diff([]string{"calls-4 1", "calls-0 3", "calls-2 1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestACallSaysWhyItHasNoRestorePoint(t *testing.T) {
	for want, d := range map[string]decision{
		"expired":         {at: time.Now().Add(-8 * 24 * time.Hour).UnixMilli(), hasStakes: true, point: "p"},
		"another machine": {at: time.Now().UnixMilli()},
		"was saved":       {at: time.Now().UnixMilli(), hasStakes: true},
	} {
		d.class, d.resource, d.authorization = "file.write", "file:/app/a", "a1"
		all := group([]note{end("a1", Succeeded), {decision: &d}})
		if err := addFiles(all, t.TempDir(), 0); err != nil || all[0].FilesChanged != 1 || !strings.Contains(all[0].calls[0].NoRestorePoint, want) {
			t.Errorf("got %+v, %v; want %q", all[0].calls[0], err, want)
		}
	}
}

func TestSecretFiles(t *testing.T) {
	for name, want := range map[string]bool{"/app/.env": true, "/app/it's/.ENV.production": true, "/app/.npmrc": true, "/home/a/.ssh/id_ed25519": true,
		"/app/tls/server.key": true, "/app/main.go": false, "/app/.env.example": false, "/app/$(x) *.go": false} {
		if isSecret(name) != want {
			t.Errorf("isSecret(%q) is not %t", name, want)
		}
	}
}
