package mock

import "net/http"

func chat(r *reply) {
	usage := object{"prompt_tokens": r.input, "completion_tokens": r.output(), "total_tokens": r.input + r.output()}
	reason := r.reason("stop", "length")
	completion := func(kind string, choices list, usage object) object {
		return object{"id": "chatcmpl-mock", "object": kind, "created": 1, "model": r.Model, "choices": choices, "usage": usage}
	}
	if !r.Stream {
		writeJSON(r.w, http.StatusOK, completion("chat.completion", r.eachChoice(func(index int64) object {
			return object{"index": index, "finish_reason": reason, "message": object{"role": "assistant", "content": r.text()}}
		}), usage))
		return
	}
	chunk := func(delta object, reason any) {
		r.event(completion("chat.completion.chunk", r.eachChoice(func(index int64) object {
			return object{"index": index, "delta": delta, "finish_reason": reason}
		}), nil))
	}
	chunk(object{"role": "assistant", "content": ""}, nil)
	r.eachToken(func(int64) { chunk(object{"content": token}, nil) })
	chunk(object{}, reason)
	if r.includeUsage {
		r.event(completion("chat.completion.chunk", list{}, usage))
	}
	r.send("", []byte("[DONE]"))
}

func responses(r *reply) {
	status := r.reason("completed", "incomplete")
	response := func(status string, output list, usage object) object {
		return object{"id": "resp_mock", "object": "response", "created_at": 1, "model": r.Model, "status": status, "output": output, "usage": usage}
	}
	message := func(status string, content list) object {
		return object{"id": "msg_mock", "type": "message", "role": "assistant", "status": status, "content": content}
	}
	part := func(text string) object { return object{"type": "output_text", "text": text, "annotations": list{}} }
	item := message(status, list{part(r.text())})
	final := response(status, list{item}, object{"input_tokens": r.input, "output_tokens": r.output(), "total_tokens": r.input + r.output()})
	if r.truncated {
		final["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	if !r.Stream {
		writeJSON(r.w, http.StatusOK, final)
		return
	}
	r.named("response.created", object{"response": response("in_progress", list{}, nil)})
	r.named("response.output_item.added", object{"output_index": 0, "item": message("in_progress", list{})})
	r.named("response.content_part.added", object{"item_id": "msg_mock", "output_index": 0, "content_index": 0, "part": part("")})
	r.eachToken(func(int64) {
		r.named("response.output_text.delta", object{"item_id": "msg_mock", "output_index": 0, "content_index": 0, "delta": token})
	})
	r.named("response.output_item.done", object{"output_index": 0, "item": item})
	r.named("response."+status, object{"response": final})
}

func embeddings(r *reply) {
	writeJSON(r.w, http.StatusOK, object{"object": "list", "model": r.Model,
		"data":  list{object{"object": "embedding", "index": 0, "embedding": list{0.6, 0.8}}},
		"usage": object{"prompt_tokens": r.input, "total_tokens": r.input}})
}

func messages(r *reply) {
	reason := r.reason("end_turn", "max_tokens")
	message := func(content list, reason any, output int64) object {
		return object{"id": "msg_mock", "type": "message", "role": "assistant", "model": r.Model, "content": content,
			"stop_reason": reason, "usage": object{"input_tokens": r.input, "output_tokens": output}}
	}
	if !r.Stream {
		writeJSON(r.w, http.StatusOK, message(list{object{"type": "text", "text": r.text()}}, reason, r.output()))
		return
	}
	r.named("message_start", object{"message": message(list{}, nil, 1)})
	r.named("content_block_start", object{"index": 0, "content_block": object{"type": "text", "text": ""}})
	r.eachToken(func(int64) {
		r.named("content_block_delta", object{"index": 0, "delta": object{"type": "text_delta", "text": token}})
	})
	r.named("content_block_stop", object{"index": 0})
	r.named("message_delta", object{"delta": object{"stop_reason": reason}, "usage": object{"output_tokens": r.output()}})
	r.named("message_stop", object{})
}

func generateContent(r *reply) {
	content := func(text, reason string, output int64) object {
		return object{"modelVersion": r.Model,
			"candidates": r.eachChoice(func(index int64) object {
				candidate := object{"index": index, "content": object{"role": "model", "parts": list{object{"text": text}}}}
				if reason != "" {
					candidate["finishReason"] = reason
				}
				return candidate
			}),
			"usageMetadata": object{"promptTokenCount": r.input, "candidatesTokenCount": output, "totalTokenCount": r.input + output}}
	}
	reason := r.reason("STOP", "MAX_TOKENS")
	if !r.Stream {
		writeJSON(r.w, http.StatusOK, content(r.text(), reason, r.output()))
		return
	}
	r.eachToken(func(count int64) { r.event(content(token, "", count*r.choices)) })
	r.event(content("", reason, r.output()))
}

func modelList(provider string) object {
	switch provider {
	case "gemini":
		return object{"models": list{object{"name": "models/" + listedModel}}}
	case "anthropic":
		return object{"data": list{object{"type": "model", "id": listedModel}}, "has_more": false}
	}
	return object{"object": "list", "data": list{object{"object": "model", "id": listedModel}}}
}

func writeError(w http.ResponseWriter, provider string, status int, message string) {
	kind, code := "invalid_request_error", "INVALID_ARGUMENT"
	if status >= http.StatusInternalServerError {
		kind, code = "api_error", "INTERNAL"
	}
	switch provider {
	case "gemini":
		writeJSON(w, status, object{"error": object{"code": status, "message": message, "status": code}})
	case "anthropic":
		writeJSON(w, status, object{"type": "error", "error": object{"type": kind, "message": message}})
	default:
		writeJSON(w, status, object{"error": object{"type": kind, "message": message, "param": nil, "code": nil}})
	}
}
