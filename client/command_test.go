package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

func TestLostReplyIsRetriedWithTheSameBytes(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, dropReply), newNode(t, replay)
	got := must(clientOf(a, b).Invoke(t.Context(), listFiles, new("ls")))
	if !got.Replayed || got.Result.AuthorizationID != "a1" {
		t.Errorf("got %+v", got)
	}
	if sent := a.received()[0]; sent != b.received()[0] || !strings.Contains(sent, contract.Digest([]byte("ls"))) {
		t.Errorf("sent %s, then %s", sent, b.received()[0])
	}
}

func TestOutcomeStaysUnknownUntilTheOriginalIsSeen(t *testing.T) {
	t.Parallel()
	retired := func(r api.Request) api.Reply {
		return certified(api.Record{Kind: api.KindRefusal, Command: &r.Command, Code: api.CodeKeyRetired, Result: []byte(`{}`)}, roster)
	}
	for _, unknown := range []answer{dropReply, refuse(api.CodeOutcomeUnknown)} {
		c := clientOf(newNode(t, unknown, refuse(api.CodeUnavailable), refuse(api.CodeCommandExpired), refuse(api.CodeUnknownKey), retired, replay))
		cmd := must(c.Prepare(api.OpInvoke, listFiles, nil))
		for _, cmd := range []*client.Command{cmd, cmd, must(client.ParseCommand(cmd.Bytes()))} {
			_, err := c.Send(t.Context(), cmd)
			wantCode(t, err, api.CodeOutcomeUnknown)
		}
		_, err := c.Send(t.Context(), cmd)
		wantCode(t, err, api.CodeOK)
	}
}

func TestRefusalAfterCertainFailuresIsFinal(t *testing.T) {
	t.Parallel()
	c := clientOf(unreachable(), newNode(t, refuse(api.CodeUnavailable), refuse(api.CodeRateLimited), refuse(api.CodeUnknownKey)))
	_, err := c.Invoke(t.Context(), listFiles, nil)
	wantCode(t, err, api.CodeUnknownKey)
}

func TestFailoverKeepsUsingTheWorkingNode(t *testing.T) {
	t.Parallel()
	cutOff, good := newNode(t, refuse(api.CodeUnavailable)), newNode(t, allow)
	c := clientOf(unreachable(), cutOff, good)
	for range 3 {
		must(c.Invoke(t.Context(), listFiles, nil))
	}
	if len(cutOff.received()) != 1 || len(good.received()) != 3 || good.received()[0] == good.received()[1] {
		t.Errorf("the cut-off node got %d commands, and the good one %q", len(cutOff.received()), good.received())
	}
}

func TestFailoverSkipsANodeThatHangs(t *testing.T) {
	t.Parallel()
	hung := newNode(t, func(r api.Request) api.Reply {
		<-t.Context().Done()
		return dropReply(r)
	})
	config := configFor(hung, newNode(t, allow))
	config.AttemptTimeout = 50 * time.Millisecond
	_, err := must(client.New(config)).Invoke(t.Context(), listFiles, nil)
	wantCode(t, err, api.CodeOK)
}

func TestNoReachableNodeIsUnavailable(t *testing.T) {
	t.Parallel()
	config := configFor(unreachable(), unreachable())
	config.Timeout = 100 * time.Millisecond
	c := must(client.New(config))
	_, err := c.Invoke(t.Context(), listFiles, nil)
	wantCode(t, err, api.CodeUnavailable)
	_, err = c.Mission(t.Context(), "m")
	wantCode(t, err, api.CodeUnavailable)
}

func TestCancellingMidFlightLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := clientOf(newNode(t, func(r api.Request) api.Reply { cancel(); return dropReply(r) })).Invoke(ctx, listFiles, nil)
	wantCode(t, err, api.CodeOutcomeUnknown)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not wrap the cancellation", err)
	}
}

func TestBadInputIsRefusedBeforeSending(t *testing.T) {
	t.Parallel()
	c := clientOf(unreachable())
	_, err := c.Invoke(t.Context(), listFiles, new(strings.Repeat("x", api.MaxInputBytes+1)))
	wantCode(t, err, api.CodeTooLarge)
	_, err = c.Invoke(t.Context(), listFiles, new("\xff"))
	wantCode(t, err, api.CodeMalformed)
}
