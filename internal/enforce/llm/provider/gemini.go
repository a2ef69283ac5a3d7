package provider

import (
	"slices"
	"strconv"
	"strings"
)

func (r *reader) gemini() {
	root := r.root
	r.snakeCase = true
	if r.Model != "" && strings.TrimPrefix(r.Model, "models/") != r.endpoint.model {
		r.fail("the body and the path name different models")
	}
	r.Model, r.Stream = r.endpoint.model, r.endpoint.stream
	r.bound.Tier = strings.TrimPrefix(r.option("serviceTier", ""), "service_tier_")
	if r.get(root, "cacheControl").present() {
		r.bound.CacheWrite, r.bound.CacheWrite1h = true, true
	}
	if r.get(root, "cachedContent").filled() || r.get(root, "continuationToken").filled() {
		r.unseen()
	}

	// Gemini accepts a thinking budget above the limit, which covers thoughts too.
	config := r.get(root, "generationConfig")
	old := r.get(config, "maxOutputTokens")
	asked := r.outputLimit(old)
	r.asked = asked
	r.setOutput = func(limit int64) []edit {
		if limit == asked && asked != noLimit {
			return nil
		}
		return []edit{setWithin(root, config, old, "generationConfig", "maxOutputTokens", strconv.FormatInt(limit, 10))}
	}
	r.choices = max(r.number(r.get(config, "candidateCount"), 0, maxChoices), 1)
	r.modalities(r.get(config, "responseModalities"))

	for _, tool := range r.get(root, "tools").list() {
		for _, kind := range r.geminiKeys(tool) {
			switch {
			case r.isAny(kind, "functionDeclarations"):
			case r.isAny(kind, "computerUse"):
				r.image()
			default: // Google's search has no limit to set
				r.unboundedType("a tool", kind.name)
			}
		}
	}
	for _, content := range slices.Concat(r.get(root, "systemInstruction").list(), r.get(root, "contents").list()) {
		if content.kind() == '"' {
			continue
		}
		for _, part := range r.get(content, "parts").list() {
			r.geminiPart(part)
		}
	}
}

// geminiPart reads a part, whose keys say what it holds.
func (r *reader) geminiPart(part *value) {
	for _, key := range r.geminiKeys(part) {
		switch {
		case r.isAny(key, "text", "thought", "thoughtSignature", "functionCall", "executableCode", "codeExecutionResult", "partMetadata"):
		case r.isAny(key, "functionResponse"):
			if r.get(key, "parts").filled() {
				r.unseen()
			}
			for _, part := range r.get(key, "parts").list() {
				r.geminiMedia(r.get(part, "inlineData"))
				r.geminiMedia(r.get(part, "fileData"))
			}
		case r.isAny(key, "inlineData", "fileData"):
			r.geminiMedia(key)
		case r.isAny(key, "toolCall", "toolResponse", "mediaResolution", "audioTranscription",
			"videoMetadata", "speechMetadata", "documentMetadata", "spreadsheetMetadata", "audioMetadata", "imageMetadata"):
			r.unseen()
		default:
			r.unboundedType("content", key.name)
		}
	}
}

func (r *reader) geminiMedia(media *value) {
	r.unseen()
	if kind, _, _ := strings.Cut(strings.ToLower(r.text(media, "mimeType")), "/"); kind == "audio" || kind == "video" {
		r.audio()
	}
}

// geminiKeys returns an object's members that are not null.
func (r *reader) geminiKeys(object *value) (members []*value) {
	if object.present() && object.kind() != '{' {
		r.fail("each tool and each part must be an object")
		return nil
	}
	seen := map[string]bool{}
	for _, member := range object.children {
		letters := strings.ToLower(strings.ReplaceAll(member.name, "_", ""))
		if seen[letters] {
			r.fail("a tool or part has a duplicate key in two spellings")
		}
		seen[letters] = true
		if member.present() {
			members = append(members, member)
		}
	}
	return members
}

func (r *reader) isAny(member *value, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return sameLetters(member.name, name) && r.spelled(member.name, name) })
}
