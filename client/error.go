package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/quorum"
)

// ErrBadReceipt is wrapped by an Error whose cause is an answer without a
// valid certificate for the command that was sent.
var ErrBadReceipt = errors.New("the answer has no valid receipt")

// An Error is a refusal, or the lack of an answer. With api.CodeUnavailable the
// command was not applied; with api.CodeOutcomeUnknown it may have been.
type Error struct {
	Code api.Code
	// Message is safe to print.
	Message string
	Details *api.Details
	// Result is the JSON that some refusals carry, such as the api.AdmitResult
	// that names the request behind APPROVAL_REQUIRED.
	Result json.RawMessage
	// Receipt is set if the refusal was journaled. It has been verified, and
	// the other fields then come from its record.
	Receipt *quorum.Receipt

	cause error
}

// Error returns the code and the message.
func (e *Error) Error() string { return sanitize(string(e.Code)) + ": " + e.Message }

// Unwrap returns what kept an answer from arriving, if anything did.
func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns api.CodeOK for nil, an Error's code, and "" for other errors.
func CodeOf(err error) api.Code {
	if err == nil {
		return api.CodeOK
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

func refusalOf(reply api.Reply) *Error {
	return &Error{Code: reply.Code, Message: sanitize(reply.Message), Details: reply.Details, Result: reply.Result}
}

func errorf(code api.Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: sanitize(cause.Error()), cause: cause}
}

// sanitize replaces control characters, since a node's messages are not certified.
func sanitize(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
