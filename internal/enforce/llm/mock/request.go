package mock

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

type request struct {
	Call
	key string
	// choices is how many answers are generated: none for embeddings.
	choices      int64
	includeUsage bool
	// A billed route has a format, and any other known route a free answer.
	format func(*reply)
	free   object
}

// listedModel is the one entry of each list of models.
const listedModel = "example"

// parse fills in the provider and key even if it fails.
func parse(r *http.Request, body []byte) (request, error) {
	req := request{Call: Call{Header: r.Header, Body: body}, choices: 1}
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	// Gemini has the same routes under /v1beta and /v1.
	path := strings.Replace(r.URL.Path, "/v1beta/", "/v1/", 1)
	switch {
	case path != r.URL.Path || strings.Contains(path, ":") || r.Header.Get("X-Goog-Api-Key") != "":
		req.Provider, req.key = "gemini", cmp.Or(r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"))
	case strings.HasPrefix(path, "/v1/messages") || r.Header.Get("Anthropic-Version") != "":
		req.Provider, req.key = "anthropic", cmp.Or(r.Header.Get("X-Api-Key"), bearer)
	default:
		req.Provider, req.key = "openai", bearer
	}
	if r.Method == http.MethodGet && path == "/v1/models" {
		req.free = modelList(req.Provider)
	}
	if r.Method != http.MethodPost {
		return req, nil
	}

	var fields struct {
		Model               string
		Stream              bool
		N                   int64
		MaxTokens           int64 `json:"max_tokens"`
		MaxCompletionTokens int64 `json:"max_completion_tokens"`
		MaxOutputTokens     int64 `json:"max_output_tokens"`
		StreamOptions       struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
		GenerationConfig struct{ MaxOutputTokens, CandidateCount int64 }
	}
	if json.Unmarshal(body, &fields) != nil {
		return req, errors.New("the body is not a valid request")
	}
	req.Model, req.Stream = fields.Model, fields.Stream
	if rest, ok := strings.CutPrefix(path, "/v1/models/"); ok {
		req.Model, path, _ = strings.Cut(rest, ":")
	}
	switch path {
	case "/v1/chat/completions":
		req.format, req.OutputLimit = chat, cmp.Or(fields.MaxCompletionTokens, fields.MaxTokens)
		req.choices, req.includeUsage = max(fields.N, 1), fields.StreamOptions.IncludeUsage
	case "/v1/responses":
		req.format, req.OutputLimit = responses, fields.MaxOutputTokens
	case "/v1/embeddings":
		req.format, req.choices, req.Stream = embeddings, 0, false
	case "/v1/messages":
		req.format, req.OutputLimit = messages, fields.MaxTokens
		if req.OutputLimit < 1 {
			return req, errors.New("max_tokens is required")
		}
	case "generateContent", "streamGenerateContent":
		req.format, req.OutputLimit = generateContent, fields.GenerationConfig.MaxOutputTokens
		req.choices, req.Stream = max(fields.GenerationConfig.CandidateCount, 1), path == "streamGenerateContent"
	case "/v1/responses/input_tokens":
		req.free = object{"object": "response.input_tokens", "input_tokens": countTokens(body)}
	case "/v1/messages/count_tokens":
		req.free = object{"input_tokens": countTokens(body)}
	case "countTokens":
		req.free = object{"totalTokens": countTokens(body)}
	}
	return req, nil
}
