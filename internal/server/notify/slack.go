package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	postTimeout   = 5 * time.Second
	maxRetryAfter = 10 * time.Minute
	// maxSectionBytes is below Slack's 3,000 characters, past which it refuses the whole message.
	maxSectionBytes = 2900
)

// slack returns a Slack message. The details go only into a plain-text block, where they can
// neither format, link nor mention: other receivers show "text" as markup.
func (n notice) slack() []byte {
	headline := fmt.Sprintf("CAIN: %s. See: %s", escape(n.headline), n.command)
	text, blocks := headline, []any{plainSection(headline)}
	if len(n.details) > 0 {
		blocks = append(blocks, plainSection(escape(strings.Join(n.details, "\n"))))
	}
	if n.link != "" {
		text += " or " + n.link
		blocks = append(blocks, section(map[string]any{"type": "mrkdwn", "text": "<" + n.link + "|Approve or reject>", "verbatim": true}))
	}
	body, _ := json.Marshal(map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "blocks": blocks}) // strings and booleans always encode
	return body
}

func section(text map[string]any) any { return map[string]any{"type": "section", "text": text} }

func plainSection(text string) any {
	return section(map[string]any{"type": "plain_text", "text": text, "emoji": false})
}

// escape also cuts text to what fits in a section, with room for a command.
func escape(text string) string {
	const room = maxSectionBytes - 200
	text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
	if len(text) > room {
		return strings.ToValidUTF8(text[:room], "") + "…"
	}
	return text
}

type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e *statusError) Error() string { return fmt.Sprintf("the receiver answered %d", e.status) }

func refusesMessage(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && (e.status == http.StatusBadRequest || e.status == http.StatusRequestEntityTooLarge)
}

func post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is malformed")
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // Do returns a *url.Error, which quotes the URL
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return &statusError{response.StatusCode, min(time.Duration(seconds)*time.Second, maxRetryAfter)}
}
