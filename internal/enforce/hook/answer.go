package hook

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ExitDenied is the one exit code on which every host blocks a call.
const ExitDenied = 2

// Allow writes what the host needs to let a call go on to its own permission checks.
func (h *Host) Allow(stdout io.Writer) error {
	if h.allowance == "" {
		return nil
	}
	_, err := fmt.Fprintln(stdout, h.allowance)
	return err
}

// Deny gives the reason to a host that does not take it from standard error, and returns the hook's exit code.
func (h *Host) Deny(stdout io.Writer, reason string) (exit int) {
	if h.denial == nil {
		return ExitDenied
	}
	text, err := json.Marshal(h.denial(strings.TrimSpace(reason)), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintf(stdout, "%s\n", text)
	}
	if err == nil && h.deniesWithZero {
		return 0
	}
	return ExitDenied
}

// Denied reads a hook's answer as the host would. It returns the reason, or "" if the call would run.
func (h *Host) Denied(exit int, stdout, stderr string) (reason string) {
	if h.denial != nil {
		answer := parseObject("the answer", []byte(stdout))
		if answer.optional("permission") == "deny" || answer.optional("permissionDecision") == "deny" {
			return cmp.Or(answer.optional("user_message"), answer.optional("permissionDecisionReason"), "no reason")
		}
	}
	if exit == ExitDenied {
		return cmp.Or(strings.TrimSpace(stderr), "no reason")
	}
	return ""
}

// Probe returns the events that the host would send before and after it runs a command line in dir.
func (h *Host) Probe(dir, session, line string) (beforeCall, afterCall []byte) {
	event := func(p phase) []byte {
		fields := map[string]any{"session_id": session, "cwd": dir, "tool_name": h.shellTool, "tool_input": map[string]string{"command": line}}
		for _, known := range h.events {
			if known.phase == p {
				fields["hook_event_name"] = known.name
			}
		}
		text, _ := json.Marshal(fields, jsontext.AllowInvalidUTF8(true)) // these are all strings
		return text
	}
	return event(before), event(after)
}
