package mock

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type (
	object = map[string]any
	list   = []any
)

// token is the text of every output token.
const token = "word "

// A reply is an answer that has been billed, and is being written.
type reply struct {
	request
	ctx  context.Context
	w    http.ResponseWriter
	plan Answer
	// length is the number of tokens in each choice.
	input, length int64
	truncated     bool
}

func (r *reply) output() int64 { return r.length * r.choices }
func (r *reply) text() string  { return strings.Repeat(token, int(r.length)) }

// reason picks a provider's word for why the answer ended.
func (r *reply) reason(finished, truncated string) string {
	if r.truncated {
		return truncated
	}
	return finished
}

// eachChoice lists one item for each choice.
func (r *reply) eachChoice(item func(index int64) object) (items list) {
	for index := range r.choices {
		items = append(items, item(index))
	}
	return items
}

// event sends an event without a name, as Chat Completions and Gemini do.
func (r *reply) event(data object) { r.send("", encode(data)) }

// named sends an event whose name is also its type.
func (r *reply) named(name string, data object) {
	data["type"] = name
	r.send("event: "+name+"\n", encode(data))
}

func (r *reply) send(nameLine string, data []byte) {
	end := "\n\n"
	if r.Provider == "gemini" {
		end = "\r\n\r\n"
	}
	r.w.Header().Set("Content-Type", "text/event-stream")
	if _, err := fmt.Fprintf(r.w, "%sdata: %s%s", nameLine, data, end); err != nil || http.NewResponseController(r.w).Flush() != nil {
		panic(http.ErrAbortHandler)
	}
}

// eachToken paces the events of a stream's text. It counts from 1.
func (r *reply) eachToken(send func(count int64)) {
	for i := range r.length {
		send(i + 1)
		sleep(r.ctx, r.plan.Interval)
	}
	if r.plan.Disconnect {
		panic(http.ErrAbortHandler)
	}
}

func encode(value object) []byte {
	data, _ := json.Marshal(value) // maps, lists, strings and numbers always encode
	return data
}

func writeJSON(w http.ResponseWriter, status int, value object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(value)) // a client that has gone is billed all the same
}
