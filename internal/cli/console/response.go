package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// The console's own refusals, for which the page has its own messages.
const (
	codeNoSecret api.Code = "NO_SECRET"
	codeExpired  api.Code = "EXPIRED"
)

type problem struct {
	Code    api.Code `json:"code"`
	Message string   `json:"message"`
}

func problemOf(err error) *problem {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return &problem{refusal.Code, refusal.Message}
	}
	return &problem{api.CodeUnavailable, err.Error()}
}

func refusef(code api.Code, format string, args ...any) error {
	return &client.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// jsonHandler serves what read returns as JSON, to callers that have the secret.
func (s *Server) jsonHandler(read func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.hasSecret(r) {
			writeJSON(w, http.StatusUnauthorized, problem{codeNoSecret, "open the link that 'cainctl console' printed"})
			return
		}
		// Use the wall clock, as the cluster does: the monotonic clock stops during system sleep.
		if time.Now().UnixMilli() >= s.config.Until.UnixMilli() {
			writeJSON(w, http.StatusUnauthorized, problem{codeExpired, "the read token has expired; run 'cainctl console' again"})
			return
		}
		result, err := read(r)
		if err != nil {
			p := problemOf(err)
			writeJSON(w, p.Code.HTTPStatus(), p)
			return
		}
		writeJSON(w, http.StatusOK, result)
	})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // an error means that the browser disconnected
}

// number reads an index or a count. Empty text is zero.
func number(name, text string) (int64, error) {
	n, err := strconv.ParseUint(text, 10, 53)
	if err != nil && text != "" {
		return 0, refusef(api.CodeMalformed, "the %s %.80q is not a whole number", name, text)
	}
	return int64(n), nil
}

// A listing is the start of a list that may be long.
type listing[T any] struct {
	Items []T  `json:"items"`
	More  bool `json:"more"`
}

// take returns up to limit items, and on an error those that came before it.
func take[T any](items iter.Seq2[T, error], limit int) (listing[T], error) {
	list := listing[T]{Items: []T{}}
	for item, err := range items {
		if list.More = err != nil || len(list.Items) == limit; list.More {
			return list, err
		}
		list.Items = append(list.Items, item)
	}
	return list, nil
}
