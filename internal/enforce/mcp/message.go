package mcp

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/contract"
)

const (
	maxClientBytes = 16 << 20
	maxServerBytes = 64 << 20
	maxDepth       = 128
	maxIDBytes     = 256

	methodCall       = "tools/call"
	methodList       = "tools/list"
	methodProgress   = "notifications/progress"
	methodCancelled  = "notifications/cancelled"
	methodListen     = "subscriptions/listen"
	methodTaskCancel = "tasks/cancel"
	methodTaskResult = "tasks/result"

	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	// firstStateless is the revision that dropped sessions. Revisions sort as text.
	firstStateless = "2026-07-28"

	codeParse          = -32700
	codeInvalid        = -32600
	codeInternal       = -32603
	codeHeaderMismatch = -32020
)

// A message is what a client sent, checked to be unambiguous.
type message struct {
	id     jsontext.Value // nil unless it is a request
	method string         // "" for a response
	params object
}

// An rpcError is a JSON-RPC error that says why a message was not relayed.
type rpcError struct {
	code int
	id   jsontext.Value
	why  error
}

func (f *rpcError) response() []byte {
	members := map[string]any{"error": map[string]any{"code": f.code, "message": "CAIN: " + f.why.Error()}}
	if f.id != nil { // unlike JSON-RPC, MCP allows no null id
		members["id"] = f.id
	}
	return encode(members)
}

func refusal(code int, id jsontext.Value, why error) *rpcError {
	return &rpcError{code, id, fmt.Errorf("the message was refused: %w", why)}
}

func tooLarge() *rpcError {
	return refusal(codeInvalid, nil, fmt.Errorf("it is larger than the limit of %d MiB", maxClientBytes>>20))
}

func parseMessage(raw []byte) (*message, *rpcError) {
	envelope := objectOf(raw)
	m := &message{method: envelope.text("method")}
	// A response's id is the server's, so a refusal must not be sent under it.
	if _, ok := idKey(envelope["id"]); ok && m.method != "" {
		m.id = envelope["id"]
	}
	if err := checkJSON(raw); err != nil {
		return nil, refusal(codeParse, m.id, err)
	}
	m.params = objectOf(envelope["params"])
	if err := m.check(envelope); err != nil {
		return nil, refusal(codeInvalid, m.id, err)
	}
	return m, nil
}

func (m *message) check(envelope object) error {
	if envelope == nil {
		return errors.New("it is not a JSON object; in place of a batch, send each message by itself")
	}
	if err := envelope.checkKeys("jsonrpc", "id", "method", "params", "result", "error"); err != nil {
		return err
	}
	isResponse := envelope["result"] != nil || envelope["error"] != nil
	switch {
	case isResponse && envelope["method"] == nil:
		return nil
	case isResponse || m.method == "":
		return errors.New("it must have either a method, as a string, or a result or error")
	case m.id == nil && envelope["id"] != nil:
		return fmt.Errorf("its id must be a plain integer below 2^53, or a string of up to %d bytes", maxIDBytes)
	case m.method == methodCall:
		return m.checkCall()
	case fold(m.method) == methodCall:
		return fmt.Errorf("the method %+.64q could be taken for %q", m.method, methodCall)
	}
	return nil
}

func (m *message) checkCall() error {
	switch arguments := m.params["arguments"]; {
	case m.id == nil:
		return errors.New("a tools/call needs an id")
	case m.tool() == "":
		return errors.New("a tools/call needs params with the tool's name")
	case arguments != nil && arguments.Kind() != '{' && arguments.Kind() != 'n':
		return errors.New("a tool's arguments must be an object")
	}
	return m.params.checkKeys("name", "arguments", "_meta", "task", "inputResponses", "requestState")
}

func (m *message) tool() string { return m.params.text("name") }

func (m *message) meta() object { return objectOf(m.params["_meta"]) }

// idKey accepts only ids that a server returns unchanged: some servers store numbers
// as floats. Others answer "7" with 7, so those two share a key.
func idKey(id jsontext.Value) (key string, ok bool) {
	if text, ok := textOf(id); ok {
		return text, len(text) <= maxIDBytes
	}
	n, err := strconv.ParseInt(string(id), 10, 64)
	return strconv.FormatInt(n, 10), err == nil && -contract.Unlimited <= n && n <= contract.Unlimited
}

// toolError is a failure in the form that clients show to the model.
func toolError(id jsontext.Value, text string) []byte {
	return encode(map[string]any{"id": id, "result": map[string]any{
		"resultType": "complete", "isError": true, "content": []any{map[string]any{"type": "text", "text": text}},
	}})
}

func encode(members map[string]any) []byte {
	members["jsonrpc"] = "2.0"
	raw, err := json.Marshal(members, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // its only raw parts were parsed before
	}
	return raw
}
