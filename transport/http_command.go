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

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

// maxBodyBytes fits the largest command beside the largest input with every
// byte escaped as \u00XX. It bounds a whole batch too.
const maxBodyBytes = 6*api.MaxInputBytes + 4*api.MaxCommandBytes

func (s server) command(r *http.Request) api.Reply {
	return withRequest(r, func(ctx context.Context, request api.Request) api.Reply {
		return s.node.Submit(ctx, []api.Request{request})[0]
	})
}

func (s server) preview(r *http.Request) api.Reply { return withRequest(r, s.node.Preview) }

func withRequest(r *http.Request, answer func(context.Context, api.Request) api.Reply) api.Reply {
	body, refusal := readBody(r)
	if refusal != nil {
		return *refusal
	}
	request, refusal := decodeRequest(body)
	if refusal != nil {
		return *refusal
	}
	return answer(r.Context(), request)
}

// checkingForks compares the caller's checkpoint with the node's history before next decides anything.
func (s server) checkingForks(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		note, err := base64.StdEncoding.DecodeString(r.Header.Get(api.HeaderCheckpoint))
		if err == nil && len(note) > 0 && len(note) <= api.MaxNoteBytes {
			if fork := s.node.CheckCheckpoint(r.Context(), string(note)); fork != nil {
				w.Header().Set(api.HeaderFork, base64.StdEncoding.EncodeToString(cj1.MustMarshal(fork)))
			}
		}
		next.ServeHTTP(w, r)
	})
}

// batch writes its replies in one pass, where a Reply's Result would take two.
func (s server) batch(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		wrongMethod(w, r, http.MethodPost)
		return
	}
	replies, refusal := s.decideBatch(r)
	if refusal != nil {
		writeReply(w, *refusal)
		return
	}
	write(w, http.StatusOK, struct {
		api.Reply
		Result api.BatchResult `json:"result"`
	}{api.Success(nil), api.BatchResult{Replies: replies}})
}

func (s server) decideBatch(r *http.Request) ([]api.Reply, *api.Reply) {
	body, refusal := readBody(r)
	if refusal != nil {
		return nil, refusal
	}
	members, err := splitBatch(body)
	if errors.Is(err, errBatchTooLong) {
		return nil, refuse(api.CodeTooLarge, "a batch may have %d commands; split it", api.MaxBatchCommands)
	} else if err != nil {
		return nil, refuse(api.CodeMalformed, `the body is not {"commands": [...]}: %v`, err)
	}
	replies := make([]api.Reply, len(members))
	var requests []api.Request
	var indexes []int
	for i, member := range members {
		if request, refusal := decodeRequest(member); refusal != nil {
			replies[i] = *refusal
		} else {
			requests, indexes = append(requests, request), append(indexes, i)
		}
	}
	if len(requests) > 0 {
		decided := s.node.Submit(r.Context(), requests)
		for i, index := range indexes {
			replies[index] = decided[i]
		}
	}
	return replies, nil
}

func refuse(code api.Code, format string, args ...any) *api.Reply {
	return new(api.Refusalf(code, format, args...))
}

func readBody(r *http.Request) ([]byte, *api.Reply) {
	if r.ContentLength <= maxBodyBytes {
		body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
		if err != nil {
			// Not MALFORMED: the same bytes may well succeed on another try.
			return nil, refuse(api.CodeUnavailable, "the request's body did not arrive whole, so nothing was applied; send it again")
		}
		if len(body) <= maxBodyBytes {
			return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
		}
	}
	return nil, refuse(api.CodeTooLarge, "the body is over %d MiB: a command may have 256 KiB and its input 4 MiB", maxBodyBytes>>20)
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
