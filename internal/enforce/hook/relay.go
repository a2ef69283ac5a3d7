package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// SupervisorVariable tells a hook inside 'cainctl run' where to send its event, as HOST:PORT/TOKEN. Gemini CLI
// withholds from hooks a variable that looks like a secret, by its name or as a URL with a password.
const SupervisorVariable = "CAIN_SUPERVISOR"

const maxAnswerBytes = 1 << 20

// An Answer is what a hook's process gives its host.
type Answer struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Exit is a pointer so that an empty answer allows nothing.
	Exit *int `json:"exit"`
}

// Relay has the supervisor handle an event, for which it may wait for approvals.
func (e *Event) Relay(ctx context.Context, supervisor string, wait time.Duration) (answer Answer, err error) {
	e.linkNewWorktrees() // here, and so with the agent's own rights
	address, token, _ := strings.Cut(supervisor, "/")
	target := url.URL{Scheme: "http", Host: address, Path: "/" + e.hook.Name, RawQuery: url.Values{"wait": {wait.String()}}.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(e.text))
	if err != nil {
		return answer, errors.New(SupervisorVariable + " is not as 'cainctl run' set it")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return answer, fmt.Errorf("'cainctl run' does not answer (%w); the run may have ended, so stop and tell the user", err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxAnswerBytes))
	if reply.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("'cainctl run' did not take the event: %.200s", bytes.TrimSpace(body))
	}
	if err != nil || json.Unmarshal(body, &answer) != nil || answer.Exit == nil {
		return answer, errors.New("the answer of 'cainctl run' could not be read")
	}
	return answer, nil
}

// EndAll frees the slots and ends the restore points of the calls in g.Folder that have not reported.
func (g *Governor) EndAll(ctx context.Context) error {
	calls, err := g.calls()
	if err != nil {
		return err
	}
	var running []string
	names := calls.find("")
	for _, name := range names {
		if !strings.HasSuffix(name, expiredSuffix) {
			running = append(running, calls.read(name).ids...)
		}
	}
	if len(running) > 0 {
		err = g.expireLeases(ctx, running)
	}
	for _, name := range names {
		g.abandon(ctx, calls.read(name))
	}
	return err
}
