package assess

import (
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

var (
	webSchemes   = []string{"http", "https", "ftp", "ssh", "git", "git+https", "git+ssh"}
	defaultPorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443", "ftp": "21", "ssh": "22", "sftp": "22", "git": "9418"}
)

// isRemote reports whether word is a URL or has the form HOST:PATH.
func isRemote(word string) bool {
	host, rest, ok := strings.Cut(word, ":")
	if !ok || host == "" || strings.ContainsAny(host, "/ ") || host[0] == '.' {
		return false
	}
	return !strings.HasPrefix(rest, "//") || !strings.Contains(host, "=")
}

// localFile returns the path of a "file:" URL.
func localFile(address string) (string, bool) {
	scheme, rest, _ := strings.Cut(address, ":")
	if !strings.EqualFold(scheme, "file") || !strings.HasPrefix(rest, "/") {
		return "", false
	}
	if hostAndPath, ok := strings.CutPrefix(rest, "//"); ok {
		_, rest, _ = strings.Cut(hostAndPath, "/")
	}
	rest = rest[:strings.IndexAny(rest+"#", "?#")]
	if decoded, err := url.PathUnescape(rest); err == nil && literal(decoded) {
		rest = decoded
	}
	return "/" + strings.TrimPrefix(rest, "/"), true
}

// contact records a connection to a URL, a host, or USER@HOST:PATH.
func (r *recorder) contact(dirs []string, address string) {
	r.limits.step(1)
	if name, ok := localFile(address); ok {
		r.touch(dirs, name, forecast.AccessRead, false)
		return
	}
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme || strings.ContainsAny(scheme, "/?#") {
		scheme, rest, hasScheme = "http", address, false
	}
	scheme = strings.ToLower(scheme)
	r.effect(table.Network)
	authority, resource := rest, ""
	if i := strings.IndexAny(rest, "/?#"+wildcard); i >= 0 {
		authority, resource = rest[:i], rest[i:]
	}
	resource = r.runner.hide(resource) // an address has no tail
	if strings.ContainsAny(authority, `\`+unresolvable) && !strings.Contains(authority, "@") || strings.Contains(authority, `\`) ||
		strings.HasPrefix(resource, wildcard) && strings.Contains(resource, "@") || !literal(scheme) {
		r.unresolved("net:**", forecast.AccessConnect)
		return
	}
	if arbitrary(authority) {
		r.unknown(reasonComputedArg) // a computed password could end the host early
	}
	if !strings.Contains(authority, "@") {
		r.keepVisible(address)
	}
	host, port := splitPort(strings.ToLower(authority[strings.LastIndexByte(authority, '@')+1:]))
	if number, err := strconv.ParseUint(port, 10, 16); err == nil {
		if port = strconv.FormatUint(number, 10); port != defaultPorts[scheme[strings.LastIndexByte(scheme, '+')+1:]] {
			host += ":" + port
		}
	} else if hasScheme && port != "" {
		host = computed
	} else if !hasScheme && strings.Contains(authority, ":") {
		resource = "/" + authority[len(authority)-len(port):] + resource
	}
	if host == "" || strings.ContainsAny(host, "*{}") || !literal(host) ||
		!r.resolved("net:"+host+r.urlPath(resource), forecast.AccessConnect) && !r.resolved("net:"+host+"/**", forecast.AccessConnect) {
		r.unresolved("net:**", forecast.AccessConnect)
	}
}

func splitPort(authority string) (host, port string) {
	end := strings.IndexByte(authority, ']') + 1
	host, port, _ = strings.Cut(authority[end:], ":")
	return strings.TrimSuffix(authority[:end]+host, "."), port
}

// urlPath writes the path of a URL in the syntax of patterns.
func (r *recorder) urlPath(resource string) string {
	// An unquoted "?" has become a wildcard.
	if i := strings.IndexAny(resource, "?#"+wildcard); i >= 0 {
		resource = resource[:i]
	}
	// A computed part may go up with "..", and curl expands braces and brackets itself.
	if !literal(resource) || strings.ContainsAny(resource, "{[") || len(resource) > maxPathBytes {
		return "/**"
	}
	if strings.HasPrefix(resource, "/services/T") {
		return "/services/**" // the rest of a chat webhook's path is its credential
	}
	if resource = path.Clean("/" + r.withoutLineSecrets(withoutSecrets(resource, false))); resource == "/" {
		return ""
	}
	return segments(resource, false)
}
