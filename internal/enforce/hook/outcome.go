package hook

import (
	"cmp"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/util/lazy"
)

// Gemini CLI and Copilot CLI say how a command ended only in the text for the model.
var (
	geminiFailure   = lazy.Regexp(`(?m)^Exit Code: -?[1-9]|^Signal: (SIG|[1-9])|\A(<\w+>\s*)?Command was automatically cancelled because it exceeded the timeout`)
	geminiCancelled = lazy.Regexp(`\A(<\w+>\s*)?Command was cancelled by user`)
	copilotFailure  = lazy.Regexp(`with exit code -?[1-9]\d*>\s*\z`)
	copilotRunning  = lazy.Regexp(`<command (started in|with \w+: \S+ is still running)`)
)

// response returns a tool's result, under whichever name the host gives it.
func (e *Event) response() *object {
	for _, key := range []string{"tool_response", "tool_output", "tool_result", "toolResult"} {
		if value := e.fields.raw(key); value != nil {
			if e.host == Cursor {
				value = unquoteInput(value)
			}
			return parseObject(key, value)
		}
	}
	return &object{}
}

// shellText returns what the model is told of a command, if the host sends that.
func (e *Event) shellText(response *object) string {
	if e.tool != e.host.shellTool {
		return ""
	}
	return cmp.Or(response.optional("llmContent"), response.optional("text_result_for_llm"), response.optional("textResultForLlm"))
}

func (e *Event) status() api.OutcomeStatus {
	response := e.response()
	text := e.shellText(response)
	switch {
	case e.fields.isTrue("is_interrupt"), response.isTrue("interrupted"), e.host == Gemini && geminiCancelled().MatchString(text),
		e.host == Cursor && e.fields.optional("failure_type") == "permission_denied":
		return api.Interrupted
	case e.phase == afterFailure, response.isTrue("isError"),
		e.host == Gemini && (response.raw("error") != nil || geminiFailure().MatchString(text)),
		e.host == Cursor && response.raw("exitCode") != nil && string(response.raw("exitCode")) != "0",
		e.host == Copilot && (copilotFailure().MatchString(text) || response.oneOf("result_type", "resultType") == "failure"):
		return api.Failed
	}
	return api.Succeeded
}

// runtimeMS returns how long a call ran, or 0 if the host does not say.
func (e *Event) runtimeMS() int64 {
	if e.host == Cursor {
		return e.fields.millis("duration")
	}
	return e.fields.millis("duration_ms")
}

// inBackground reports whether a command may go on after the event that reports its end.
func (e *Event) inBackground() bool {
	input, response := parseObject("tool_input", e.input), e.response()
	if input.isTrue("run_in_background") || input.isTrue("is_background") || response.optional("backgroundTaskId") != "" ||
		e.host == Cursor && e.tool == e.host.shellTool && e.phase == after && response.raw("exitCode") == nil ||
		e.host == Copilot && (input.optional("mode") == "async" || input.isTrue("detach") || copilotRunning().MatchString(e.shellText(response))) {
		return true
	}
	line := input.optional("command")
	return strings.Contains(line, "&") && assess.TraceLine(assess.Request{Class: contract.ClassExec, Resource: "file:/", Input: &line}).Background
}
