package app

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// Exit codes.
const (
	ExitOK          = 0
	ExitFailed      = 1
	ExitUsage       = 2 // also an invalid file
	ExitRefused     = 3
	ExitUnavailable = 4

	ExitWrapperFailed = 125
	ExitWrapperDenied = 126
)

// Wrapper is the annotation of a command that passes on another program's
// output and exit code. Its own errors go to standard error even as JSON, and
// exit with ExitWrapperDenied for a refusal and ExitWrapperFailed otherwise.
const Wrapper = "wrapper"

func wrapperExit(exit int) int {
	switch {
	case exit == ExitRefused:
		return ExitWrapperDenied
	case exit < ExitWrapperFailed:
		return ExitWrapperFailed
	}
	return exit
}

// ExitStatus is an error that ends cainctl with that code and prints nothing.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// An Error is a lower-case error message, with its exit code and perhaps a hint.
type Error struct {
	Exit int
	// Code is the cluster's, if the error came from there.
	Code    api.Code
	Details *api.Details
	Err     error
	Hint    string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// WithHint sets the next step to suggest.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Failf returns an error that exits with ExitFailed, as any plain error does.
func Failf(format string, args ...any) *Error {
	return &Error{Exit: ExitFailed, Err: fmt.Errorf(format, args...)}
}

// Usagef returns an error in the command line or in a file that it names. If
// it wraps an Error, it keeps that one's hint.
func Usagef(format string, args ...any) *Error {
	e := &Error{Exit: ExitUsage, Err: fmt.Errorf(format, args...)}
	if inner, ok := errors.AsType[*Error](e.Err); ok {
		e.Hint = inner.Hint
	}
	return e
}

// Refusedf returns a refusal that cainctl decides on or phrases itself.
func Refusedf(code api.Code, format string, args ...any) *Error {
	return &Error{Exit: ExitRefused, Code: code, Err: fmt.Errorf(format, args...)}
}

// Describe returns an error's message and hint on one line, for a command that goes on after it.
func Describe(err error) string {
	failure := describe(err)
	return strings.TrimSuffix(failure.Error()+"; "+failure.Hint, "; ")
}

// describe finds the exit code, code and hint of any error.
func describe(err error) Error {
	failure := Error{Exit: ExitFailed}
	if known, ok := errors.AsType[*Error](err); ok {
		failure = *known
	}
	failure.Err = err
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		// The code is printed last, so that the message comes first.
		message := strings.Replace(err.Error(), refusal.Error(), refusal.Message, 1)
		failure.Err, failure.Code, failure.Details = errors.New(message), refusal.Code, refusal.Details
		failure.Exit = exitOf(refusal.Code)
		failure.Hint = cmp.Or(failure.Hint, hints[refusal.Code])
	}
	return failure
}

func exitOf(code api.Code) int {
	switch code.HTTPStatus() {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return ExitUsage
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return ExitUnavailable
	}
	return ExitRefused
}

// hints adds to the cluster's own advice where cainctl has a command for it.
var hints = map[api.Code]string{
	api.CodeUnavailable:         "'cainctl status' shows which nodes are down",
	api.CodeOutcomeUnknown:      "check whether it took effect before trying again; 'cainctl status' shows which nodes are down",
	api.CodeUnknownKey:          "check --as and --tenant; an operator adds a key with 'cainctl identity add'",
	api.CodeForbidden:           "choose the identity with --as NAME",
	api.CodeDeclarationsChanged: "the policy has just changed; run the same command again to see its declarations",
	api.CodeMissionNotFound:     "'cainctl mission list' shows them",
	api.CodeIdentityNotFound:    "'cainctl identity list' shows them",
}

// errorJSON has the shape of the API's refusals.
type errorJSON struct {
	OK      bool         `json:"ok"`
	Code    api.Code     `json:"code"`
	Message string       `json:"message"`
	Hint    string       `json:"hint,omitzero"`
	Details *api.Details `json:"details,omitzero"`
}

func (a *App) report(e Error, wrapper bool) {
	if a.JSON {
		out := a.Stdout
		if wrapper {
			out = a.Stderr
		}
		code := e.Code
		if code == "" {
			code = "FAILED"
			if known, ok := errors.AsType[*Error](e.Err); ok && known.Exit == ExitUsage {
				code = "USAGE"
			}
		}
		_ = writeJSON(out, errorJSON{Code: code, Message: e.Error(), Hint: e.Hint, Details: e.Details}, "  ") // there is nowhere to report a write error
		return
	}
	message := strings.ReplaceAll(SanitizeLines(e.Error()), "\n", "\n  ")
	if e.Code != "" {
		message += " (" + Sanitize(string(e.Code)) + ")"
	}
	fmt.Fprintf(a.Stderr, "%s %s\n", colorize(a.Stderr, Red, "cainctl:"), message)
	if e.Hint != "" {
		fmt.Fprintf(a.Stderr, "%s %s\n", colorize(a.Stderr, Dim, "hint:"), Sanitize(e.Hint))
	}
}
