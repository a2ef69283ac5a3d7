package provider

import (
	"strings"

	"github.com/cain42/cain/internal/enforce/llm/price"
)

// openAI reads what Chat Completions and Responses share.
func (r *reader) openAI() {
	r.Stream = r.flag(r.root, "stream")
	// Without a tier, the project's settings choose one, which may be dearer than the standard.
	r.bound.Tier = r.option("service_tier", price.Auto)
	// Newer models write to the cache without being asked.
	r.bound.CacheWrite = true
	ttl := r.text(r.get(r.root, "prompt_cache_options"), "ttl")
	r.bound.CacheWrite1h = ttl != "" && ttl != "30m"
	if mode := r.text(r.get(r.root, "reasoning"), "mode"); mode != "" && mode != "standard" {
		r.unboundedType("a reasoning mode", mode)
	}
	if name := strings.ToLower(r.Model); strings.Contains(name, "-search") || strings.Contains(name, "deep-research") || strings.Contains(name, ":online") {
		r.unbounded("a model that searches by itself")
	}
	r.modalities(r.get(r.root, "modalities"))
	if r.endpoint.Provider != OpenAI {
		r.cacheControls(r.root)
		// Extensions of compatible servers: fallbacks, searches, more samples, and limits that override the usual one.
		r.unboundedFields("models", "fallbacks", "plugins", "preset", "search_parameters", "enable_search",
			"best_of", "use_beam_search", "n_predict", "max_new_tokens")
	}
}

func (r *reader) chat() {
	r.openAI()
	r.choices = max(r.number(r.get(r.root, "n"), 0, maxChoices), 1)
	r.chatLimit()
	if prediction := r.get(r.root, "prediction"); prediction.present() {
		r.extraOutput = int64(len(prediction.raw)) // what the model rejects is billed as output
	}
	r.bound.AudioOutput = r.bound.AudioOutput || r.get(r.root, "audio").present()
	r.unboundedFields("web_search_options")
	for _, tool := range r.get(r.root, "tools").list() {
		if kind := r.text(tool, "type"); kind != "function" && kind != "custom" && (kind != "" || !r.get(tool, "function").present()) {
			r.unboundedType("a tool", kind)
		}
	}
	for _, message := range r.get(r.root, "messages").list() {
		if r.get(message, "audio").present() { // the ID of an earlier answer
			r.audio()
		}
		r.openAIContent(r.get(message, "content"))
	}
	if r.Stream {
		options := r.get(r.root, "stream_options")
		if r.AddsUsage = !r.flag(options, "include_usage"); r.AddsUsage {
			r.edits = append(r.edits, setWithin(r.root, options, r.get(options, "include_usage"), "stream_options", "include_usage", "true"))
		}
	}
}

// chatLimit deals with the limit's two names. OpenAI's reasoning models reject the older one,
// and some compatible servers silently ignore the newer one.
func (r *reader) chatLimit() {
	root, compatible := r.root, r.endpoint.Provider != OpenAI
	older, newer := r.get(root, "max_tokens"), r.get(root, "max_completion_tokens")
	hasOlder, hasNewer := r.outputLimit(older), r.outputLimit(newer)
	r.asked = hasNewer
	if hasNewer == noLimit {
		r.asked = hasOlder
	}
	r.setOutput = func(limit int64) (edits []edit) {
		if older.present() || compatible {
			edits = lower(root, older, "max_tokens", hasOlder, limit)
		}
		if newer.present() || !older.present() && !compatible {
			edits = append(edits, lower(root, newer, "max_completion_tokens", hasNewer, limit)...)
		}
		return edits
	}
}

// openAIContent reads a string or a list of parts, in either API.
func (r *reader) openAIContent(content *value) {
	for _, part := range content.list() {
		if part.kind() == '"' {
			continue
		}
		switch kind := r.text(part, "type"); kind {
		case "text", "input_text", "output_text", "refusal", "encrypted_content":
		case "image_url", "input_image", "computer_screenshot":
			r.image()
		case "input_audio":
			r.audio()
		case "file", "input_file":
			r.unseen()
		default:
			r.unboundedType("content", kind)
		}
	}
}

func (r *reader) embeddings() {
	r.choices, r.batch = 0, true
	for _, input := range r.get(r.root, "input").list() {
		if input.kind() == '{' || len(input.children) > 0 { // neither text nor token IDs
			r.batch = false
			r.unbounded("an input to embed that is not text")
		}
	}
	if r.get(r.root, "messages").present() {
		r.unbounded("the field messages")
	}
}
