package mcp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
)

const (
	headerSession   = "Mcp-Session-Id"
	headerVersion   = "Mcp-Protocol-Version"
	headerMethod    = "Mcp-Method"
	headerName      = "Mcp-Name"
	headerLastEvent = "Last-Event-Id"

	typeJSON   = "application/json"
	typeEvents = "text/event-stream"

	encodedPrefix, encodedSuffix = "=?base64?", "?="
)

// copyHeaders copies MCP's own headers and the named ones. Any other could change
// how a request is routed or decoded, or carry a credential.
func copyHeaders(to, from http.Header, names ...string) {
	for name, values := range from {
		// Some servers read "_" as "-", which would let a client duplicate a checked header.
		isOwn := strings.HasPrefix(name, "Mcp-Param-") || strings.HasPrefix(name, "Mcp-") && !strings.Contains(name, "_")
		if isOwn || slices.Contains(names, name) {
			to[name] = slices.Clone(values)
		}
	}
}

// IsReservedHeader reports whether a header is one that MCP or HTTP relies on, so that an Upstream must not set it.
func IsReservedHeader(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return strings.HasPrefix(name, "mcp-") || strings.HasPrefix(name, "content-") || slices.Contains([]string{
		"accept", "accept-encoding", "connection", "expect", "host", "keep-alive", "last-event-id", "te", "trailer", "transfer-encoding", "upgrade",
	}, name)
}

// checkRequest validates a request's method, URL and headers, before its body is read.
func checkRequest(req *http.Request) (status int, err error) {
	repeated := func(name string) bool { return len(req.Header[name]) > 1 }
	kind, options, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	switch charset := options["charset"]; {
	case req.URL.RawQuery != "" || req.URL.Path != Path:
		return http.StatusNotFound, errors.New("the gateway serves only " + Path + ", with no query")
	case !slices.Contains([]string{http.MethodPost, http.MethodGet, http.MethodDelete}, req.Method):
		return http.StatusMethodNotAllowed, errors.New("its HTTP method is not POST, GET or DELETE")
	case slices.ContainsFunc([]string{headerSession, headerVersion, headerMethod, headerName, headerLastEvent}, repeated):
		return http.StatusBadRequest, errors.New("it repeats a header")
	case req.Method != http.MethodPost && (req.ContentLength != 0 || req.Header[headerMethod] != nil):
		return http.StatusBadRequest, errors.New("only a POST may carry a message")
	case req.Method == http.MethodPost && (kind != typeJSON || charset != "" && !strings.EqualFold(charset, "utf-8") || req.Header["Content-Encoding"] != nil):
		return http.StatusUnsupportedMediaType, errors.New("its body must be application/json in UTF-8, and not compressed")
	}
	return 0, nil
}

// checkHeadersMatchBody compares the headers that repeat a part of the body, since
// something behind the gateway may route by them. Mcp-Param-* is left to the
// server, which alone knows the argument that each stands for.
func checkHeadersMatchBody(header http.Header, m *message) *rpcError {
	body := map[string]string{headerMethod: m.method}
	if m.method == methodCall {
		body[headerName] = m.tool()
	}
	if version := m.meta().text(metaVersion); version != "" {
		body[headerVersion] = version
	}
	for name, want := range body {
		got := header.Get(name)
		if name == headerName {
			got = decodeName(got)
		}
		if header[name] != nil && got != want {
			return refusal(codeHeaderMismatch, m.id, fmt.Errorf("its %s header does not match its body", name))
		}
	}
	return nil
}

func decodeName(value string) string {
	rest, hasPrefix := strings.CutPrefix(value, encodedPrefix)
	encoded, hasSuffix := strings.CutSuffix(rest, encodedSuffix)
	if !hasPrefix || !hasSuffix {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return ""
	}
	return string(decoded)
}

func encodeName(name string) string {
	if strings.Trim(name, unreserved) == "" {
		return name
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(name)) + encodedSuffix
}
