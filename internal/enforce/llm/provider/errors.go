package provider

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/cain42/cain/internal/enforce/llm/usage"
)

// StatusRefused is the status of a refusal. Clients retry 402, 403 and 429, or drop their message.
const StatusRefused = http.StatusBadRequest

// WriteError answers in the shape that the provider's clients parse.
// It asks them to retry only a status of 500 and above.
func WriteError(w http.ResponseWriter, provider string, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Should-Retry", fmt.Sprint(status >= http.StatusInternalServerError))
	w.WriteHeader(status)
	_, _ = w.Write(append(encode(errorBody(provider, status, code, message)), '\n')) // the caller may have gone
}

// ErrorEvent is what ends a stream that the gateway cuts, so that the client reports an error
// and does not take half an answer for a whole one. It must follow a complete event.
func ErrorEvent(api usage.API, code, message string) []byte {
	switch api {
	case usage.Messages:
		return event("error", errorBody(Anthropic, StatusRefused, code, message))
	case usage.Responses:
		// Codex reads only response.failed, and retries unless it knows the code. The SDKs stop at a top-level error.
		return event("response.failed", object{
			"type":     "response.failed",
			"error":    errorBody(OpenAI, StatusRefused, code, message)["error"],
			"response": object{"object": "response", "status": "failed", "output": []any{}, "error": object{"code": "invalid_prompt", "message": message}},
		})
	case usage.Gemini:
		// Google itself sends an error in a stream without "data:".
		return append(encode(errorBody(Gemini, StatusRefused, code, message)), "\n\n"...)
	}
	return fmt.Appendf(nil, "data: %s\n\n", encode(errorBody(OpenAI, StatusRefused, code, message)))
}

// BillsNothing reports whether a provider's status shows that it refused the call before running it.
// After a timeout (408), a cancellation (499) or a server's error, the model may have run.
// Anthropic's 529 says that it is overloaded and has not accepted the call.
func BillsNothing(provider string, status int) bool {
	return status/100 == 4 && status != http.StatusRequestTimeout && status != 499 || provider == Anthropic && status == 529
}

type object = map[string]any

func errorBody(provider string, status int, code, message string) object {
	openAI, anthropic, gemini := "invalid_request_error", "invalid_request_error", "FAILED_PRECONDITION"
	switch {
	case status == http.StatusUnauthorized:
		anthropic, gemini = "authentication_error", "UNAUTHENTICATED"
	case status == http.StatusForbidden:
		anthropic, gemini = "permission_error", "PERMISSION_DENIED"
	case status == http.StatusNotFound:
		anthropic, gemini = "not_found_error", "NOT_FOUND"
	case status == http.StatusRequestEntityTooLarge:
		anthropic, gemini = "request_too_large", "INVALID_ARGUMENT"
	case status == http.StatusTooManyRequests:
		anthropic, gemini = "rate_limit_error", "RESOURCE_EXHAUSTED"
	case status >= http.StatusInternalServerError:
		openAI, anthropic, gemini = "server_error", "api_error", "UNAVAILABLE"
	}
	switch provider {
	case Anthropic:
		return object{"type": "error", "error": object{"type": anthropic, "message": message, "code": code}, "request_id": nil}
	case Gemini:
		reason := object{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": code, "domain": "cain"}
		return object{"error": object{"code": status, "message": message, "status": gemini, "details": []any{reason}}}
	}
	return object{"error": object{"message": message, "type": openAI, "param": nil, "code": code}}
}

func event(name string, data object) []byte {
	return fmt.Appendf(nil, "event: %s\ndata: %s\n\n", name, encode(data))
}

func encode(o object) []byte {
	data, _ := json.Marshal(o) // strings and integers always encode
	return data
}
