package client_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

func TestSuccessNeedsAValidReceiptForThisCommand(t *testing.T) {
	t.Parallel()
	altered := func(change func(*api.Record)) answer {
		return func(r api.Request) api.Reply {
			record := intent(r)
			change(&record)
			return certified(record, roster)
		}
	}
	for name, forged := range map[string]answer{
		"no receipt":      func(api.Request) api.Reply { return api.Success([]byte(`{}`)) },
		"empty replay":    refuse(api.CodeReplay),
		"minority":        func(r api.Request) api.Reply { return certified(intent(r), rosterOf("n1")) },
		"unknown signers": func(r api.Request) api.Reply { return certified(intent(r), rosterOf("x1", "x2", "x3")) },
		"no command":      altered(func(r *api.Record) { r.Command = nil }),
		"other command":   altered(func(r *api.Record) { r.Command.Body = []byte(`{"nonce":"earlier"}`) }),
		"other signer":    altered(func(r *api.Record) { r.Command.Key = signer("other").Key() }),
		"only admission":  altered(func(r *api.Record) { r.Kind, r.Verdict = api.KindDecision, api.Allow }),
		"edited record": func(r api.Request) api.Reply {
			reply := allow(r)
			reply.Receipt.Record = strings.Replace(reply.Receipt.Record, `"a1"`, `"a2"`, 1)
			return reply
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := clientOf(newNode(t, forged)).Invoke(t.Context(), listFiles, nil)
			wantCode(t, err, api.CodeOutcomeUnknown)
			if !errors.Is(err, client.ErrBadReceipt) || got.Result.AuthorizationID != "" {
				t.Errorf("got %+v, %v", got, err)
			}
			_, err = clientOf(newNode(t, forged), newNode(t, replay)).Invoke(t.Context(), listFiles, nil)
			wantCode(t, err, api.CodeOK)
		})
	}
}

func TestTheCertifiedRecordOverridesTheReply(t *testing.T) {
	t.Parallel()
	c := clientOf(newNode(t, func(r api.Request) api.Reply {
		reply := allow(r)
		reply.Result = []byte(`{"authorization_id":"forged"}`)
		return reply
	}, func(r api.Request) api.Reply {
		reply := allow(r)
		reply.Receipt = receiptFor(api.Record{Kind: api.KindDecision, Command: &r.Command, Code: api.CodeApprovalRequired,
			Details: &api.Details{Names: []string{"alice"}}, Result: []byte(`{"request_id":"r1"}`)}, roster)
		return reply
	}))
	if got := must(c.Invoke(t.Context(), listFiles, nil)); got.Result.AuthorizationID != "a1" {
		t.Errorf("result = %+v", got.Result)
	}
	_, err := c.Invoke(t.Context(), listFiles, nil)
	wantCode(t, err, api.CodeApprovalRequired)
	refusal, _ := errors.AsType[*client.Error](err)
	if refusal.Receipt == nil || string(refusal.Result) != `{"request_id":"r1"}` || !strings.Contains(refusal.Message, "alice") {
		t.Errorf("refusal = %+v", refusal)
	}
}

func TestNewerRosterIsFetchedAndVerified(t *testing.T) {
	t.Parallel()
	second := rosterOf("n1", "n2", "n3", "n4")
	second.Seq, second.PrevDigest = 2, must(firstRoster.Digest())
	nodeWithRosterBy := func(name string) *fakeNode {
		n := newNode(t, func(r api.Request) api.Reply { return certified(intent(r), second) }, allow, refuse(api.CodeCommandExpired))
		n.onRead("/fabric/rosters", func(*http.Request) any {
			return api.RostersView{Rosters: []contract.Signed{firstRoster, must(contract.Sign(signer(name), contract.DomainRoster, second))}}
		})
		return n
	}
	_, err := clientOf(nodeWithRosterBy("n1")).Invoke(t.Context(), listFiles, nil)
	if !errors.Is(err, quorum.ErrUnknownRoster) {
		t.Errorf("with a roster that no admin signed: %v", err)
	}
	c := clientOf(nodeWithRosterBy("admin"))
	_, err = c.Invoke(t.Context(), listFiles, nil)
	wantCode(t, err, api.CodeOK)
	_, err = c.Invoke(t.Context(), listFiles, nil) // answered under the superseded roster
	wantCode(t, err, api.CodeOutcomeUnknown)
}

func TestControlCharactersFromANodeAreRemoved(t *testing.T) {
	t.Parallel()
	n := newNode(t, func(api.Request) api.Reply { return api.Refusalf("NEW\x1b[2J", "a\x1b[2J\nb") })
	if _, err := clientOf(n).Invoke(t.Context(), listFiles, nil); err == nil || strings.ContainsAny(err.Error(), "\x1b\n") {
		t.Errorf("got %q", err)
	}
}
