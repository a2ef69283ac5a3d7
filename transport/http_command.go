package transport

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/inflight"
	"github.com/cain42/cain/internal/util/watch"
)

// maxBodyBytes fits the largest command beside the largest input with every
// byte escaped as \u00XX. It bounds a whole batch too.
const maxBodyBytes = 6*api.MaxInputBytes + 4*api.MaxCommandBytes

// A large request that a rate limit refuses is answered as late as if it had arrived at this pace.
const (
	refusedBytesPerSecond = 4 << 20
	maxRefusalDelay       = 500 * time.Millisecond
)

// A bodyEndpoint answers a POST with a status and a reply. The body counts against the
// node's budget until then.
type bodyEndpoint func(ctx context.Context, body []byte) (status int, reply any)

func (e bodyEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		wrongMethod(w, r, http.MethodPost)
		return
	}
	status, reply, size := e.answer(w, r)
	if status == http.StatusTooManyRequests && size > inflight.SmallBytes {
		// Reading a large request costs the node whether or not it is refused, so its sender must not repeat it at once.
		watch.Sleep(r.Context(), min(time.Duration(size)*time.Second/refusedBytesPerSecond, maxRefusalDelay))
	}
	write(w, status, reply)
}

func (e bodyEndpoint) answer(w http.ResponseWriter, r *http.Request) (status int, reply any, size int) {
	body, release, err := limitsOf(w).Bodies.Read(w, r, maxBodyBytes)
	defer release()
	if err != nil {
		status, reply = withStatus(unreadBody(err))
		return status, reply, 0
	}
	defer limitsOf(w).Connections.Busy(r.Context())()
	status, reply = e(r.Context(), bytes.TrimPrefix(body, []byte("\uFEFF")))
	return status, reply, len(body)
}

func unreadBody(err error) api.Reply {
	switch {
	case errors.Is(err, inflight.ErrTooLarge):
		return api.Refusalf(api.CodeTooLarge, "the body is over %d MiB: a command may have 256 KiB and its input 4 MiB", maxBodyBytes>>20)
	case errors.Is(err, inflight.ErrFull):
		return api.Refusalf(api.CodeRateLimited, "this node has too many bytes in flight; nothing was applied, so send the request again shortly")
	}
	// Not MALFORMED: the same bytes may well succeed on another try.
	return api.Refusalf(api.CodeUnavailable, "the request's body did not arrive whole, so nothing was applied; send it again")
}

func withStatus(reply api.Reply) (int, any) { return reply.Code.HTTPStatus(), reply }

func (s server) command(ctx context.Context, body []byte) (int, any) {
	request, refusal := s.decode(body)
	if refusal != nil {
		return withStatus(*refusal)
	}
	return withStatus(s.node.Submit(ctx, []api.Request{request})[0])
}

func (s server) preview(ctx context.Context, body []byte) (int, any) {
	request, refusal := s.decode(body)
	if refusal != nil {
		return withStatus(*refusal)
	}
	return withStatus(s.node.Preview(ctx, request))
}

func (s server) decode(text []byte) (request api.Request, refusal *api.Reply) {
	s.node.Inflight().Decode(len(text), func() { request, refusal = decodeRequest(text) })
	return request, refusal
}

// checkingForks compares the caller's checkpoint with the node's history before next decides anything.
func (s server) checkingForks(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		note, err := base64.StdEncoding.DecodeString(r.Header.Get(api.HeaderCheckpoint))
		if err == nil && len(note) > 0 && len(note) <= api.MaxNoteBytes {
			fork, refused := s.node.CheckCheckpoint(r.Context(), string(note))
			if refused != nil {
				write(w, refused.Code.HTTPStatus(), *refused)
				return
			}
			if fork != nil {
				w.Header().Set(api.HeaderFork, base64.StdEncoding.EncodeToString(cj1.MustMarshal(fork)))
			}
		}
		next.ServeHTTP(w, r)
	})
}

// batch writes its replies in one pass, where a Reply's Result would take two.
func (s server) batch(ctx context.Context, body []byte) (int, any) {
	replies, refusal := s.decideBatch(ctx, body)
	if refusal != nil {
		return withStatus(*refusal)
	}
	return http.StatusOK, &batchReply{api.Success(nil), api.BatchResult{Replies: replies}}
}

type batchReply struct {
	api.Reply
	Result api.BatchResult `json:"result"`
}

func (s server) decideBatch(ctx context.Context, body []byte) ([]api.Reply, *api.Reply) {
	var (
		members [][]byte
		err     error
	)
	s.node.Inflight().Decode(len(body), func() { members, err = splitBatch(body) })
	if errors.Is(err, errBatchTooLong) {
		return nil, refuse(api.CodeTooLarge, "a batch may have %d commands; split it", api.MaxBatchCommands)
	} else if err != nil {
		return nil, refuse(api.CodeMalformed, `the body is not {"commands": [...]}: %v`, err)
	}
	replies := make([]api.Reply, len(members))
	var requests []api.Request
	var indexes []int
	for next := 0; next < len(members); {
		s.node.Inflight().Decode(len(body), func() {
			for size := 0; next < len(members) && size < api.MaxCommandBytes; next++ { // and then others have a turn
				size += len(members[next])
				if request, refusal := decodeRequest(members[next]); refusal != nil {
					replies[next] = *refusal
				} else {
					requests, indexes = append(requests, request), append(indexes, next)
				}
			}
		})
	}
	if len(requests) > 0 {
		decided := s.node.Submit(ctx, requests)
		for i, index := range indexes {
			replies[index] = decided[i]
		}
	}
	return replies, nil
}

func refuse(code api.Code, format string, args ...any) *api.Reply {
	return new(api.Refusalf(code, format, args...))
}

func decodeRequest(text []byte) (api.Request, *api.Reply) {
	var request api.Request
	if len(text) <= api.MaxCommandBytes && cj1.Unmarshal(text, &request) == nil && len(request.Command.Body) > 0 {
		return request, nil
	}
	return decodeInParts(text)
}

// decodeInParts takes two passes, to check each part's size limit and to say which part is invalid.
func decodeInParts(text []byte) (request api.Request, refusal *api.Reply) {
	var sent struct {
		Command json.RawMessage `json:"command"`
		Input   *string         `json:"input"`
	}
	if err := cj1.Unmarshal(text, &sent); err != nil {
		return request, refuse(api.CodeMalformed, "the request is malformed: %v", err)
	}
	switch {
	case len(sent.Command) == 0:
		return request, refuse(api.CodeMalformed, `the request has no "command"`)
	case len(sent.Command) > api.MaxCommandBytes:
		return request, refuse(api.CodeTooLarge, "the command has %d bytes; the limit is 256 KiB", len(sent.Command))
	case sent.Input != nil && len(*sent.Input) > api.MaxInputBytes:
		return request, refuse(api.CodeTooLarge, "the input has %d bytes; the limit is 4 MiB", len(*sent.Input))
	}
	if err := cj1.Unmarshal(sent.Command, &request.Command); err != nil {
		return request, refuse(api.CodeMalformed, "the command is malformed: %v", err)
	}
	if len(request.Command.Body) == 0 {
		return request, refuse(api.CodeMalformed, "the command must be a signed record: {domain, body, key, sig}")
	}
	request.Input = sent.Input
	return request, nil
}

var errBatchTooLong = errors.New("too many commands")

// splitBatch finds the members of an api.Batch. It checks only that they are JSON, so that
// an error within one member fails that member alone.
func splitBatch(body []byte) ([][]byte, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err := expect(d, "{", "commands", "["); err != nil {
		return nil, err
	}
	var members [][]byte
	for d.PeekKind() != ']' {
		member, err := d.ReadValue()
		if err != nil {
			return nil, invalidAt(d)
		}
		if len(members) == api.MaxBatchCommands {
			return nil, errBatchTooLong
		}
		end := int(d.InputOffset())
		members = append(members, body[end-len(member):end])
	}
	if err := expect(d, "]", "}"); err != nil {
		return nil, err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, invalidAt(d)
	}
	return members, nil
}

// expect reads the given delimiters and names.
func expect(d *jsontext.Decoder, tokens ...string) error {
	for _, want := range tokens {
		token, err := d.ReadToken()
		if err != nil || token.String() != want || (token.Kind() == '"') != (len(want) > 1) {
			return invalidAt(d)
		}
	}
	return nil
}

func invalidAt(d *jsontext.Decoder) error {
	return fmt.Errorf("invalid JSON or an unknown field near byte %d", d.InputOffset())
}
