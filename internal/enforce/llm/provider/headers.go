package provider

import (
	"net/http"
	"slices"
	"strings"
)

// Keys returns every key that a caller sent, in the places where any provider's clients put one.
// Claude Code sends two when both of its variables are set.
func Keys(r *http.Request) (keys []string) {
	var bearer string
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		bearer = token
	}
	for _, key := range []string{bearer, r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key")} {
		if key = strings.TrimSpace(key); key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// SetKey puts the gateway's key where the provider reads it, in a header from RequestHeader.
func SetKey(header http.Header, provider, key string) {
	switch provider {
	case Anthropic:
		header.Set("X-Api-Key", key)
	case Gemini:
		header.Set("X-Goog-Api-Key", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
}

// SetLogin passes on the caller's own key or login, with the headers that choose its account.
// It is for a gateway that has no key, and must not be used on a request that carries a credential of CAIN's.
func SetLogin(header http.Header, from *http.Request) {
	if key := from.URL.Query().Get("key"); key != "" {
		header.Set("X-Goog-Api-Key", key) // errors and logs quote URLs
	}
	copyHeaders(header, from.Header, "authorization x-api-key x-goog-api-key x-goog-user-project "+
		"openai-organization openai-project chatgpt-account-id anthropic-workspace-id")
}

// RequestHeader returns the caller's headers that go to the provider. It has no key, and nothing that could
// change the method, account or price, filter the usage out of the answer, or make net/http send a call twice.
func RequestHeader(from http.Header) http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	copyHeaders(header, from, "accept user-agent x-stainless-* x-client-request-id "+
		"anthropic-version anthropic-beta anthropic-dangerous-direct-browser-access x-app x-claude-code-* "+
		"openai-beta originator version session_id session-id thread-id conversation_id x-codex-* x-openai-subagent x-openai-internal-codex-* "+
		"x-goog-api-client http-referer x-title")
	return header
}

// CopyResponseHeader copies the provider's headers that go to the caller. Cookies, redirects and the name of the
// operator's account stay behind. So do length and encoding, since the gateway decompresses an answer and may shorten it.
func CopyResponseHeader(to, from http.Header) {
	copyHeaders(to, from, "content-type cache-control retry-after retry-after-ms x-should-retry request-id x-request-id "+
		"x-ratelimit-* anthropic-ratelimit-* openai-model openai-processing-ms openai-version "+
		"x-codex-* x-models-etag x-reasoning-included x-gemini-service-tier")
}

// copyHeaders copies those in a list of lower-case names, where a final * matches any ending.
func copyHeaders(to, from http.Header, names string) {
	for key, values := range from {
		lower := strings.ToLower(key)
		for name := range strings.SplitSeq(names, " ") {
			if prefix, open := strings.CutSuffix(name, "*"); lower == name || open && strings.HasPrefix(lower, prefix) {
				to[key] = slices.Clone(values)
				break
			}
		}
	}
}
