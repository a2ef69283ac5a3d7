package missionfile

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/match"
)

// lacksPort says why a scope's pattern for a local server misses it, or returns "". Such
// servers nearly always listen on a port, and in a scope the port is part of the host.
func lacksPort(pattern string, scopes []string) string {
	prefix, host, rest, ok := splitNet(pattern)
	if !ok || !isLocalHost(host) {
		return ""
	}
	for _, other := range scopes {
		_, authority, _, _ := splitNet(other)
		name, _, hasPort := match.SplitPort(authority)
		if hasPort && name == host || authority == host+"*" {
			return ""
		}
	}
	return fmt.Sprintf("does not cover a server on a port, such as %s:3000; did you mean %.100q?", host, prefix+host+":*"+rest)
}

func splitNet(pattern string) (prefix, authority, rest string, ok bool) {
	text, ok := strings.CutPrefix(strings.TrimPrefix(pattern, "read:"), "net:")
	authority, _, _ = strings.Cut(text, "/")
	return strings.TrimSuffix(pattern, text), authority, text[len(authority):], ok
}

func isLocalHost(host string) bool {
	if _, _, hasPort := match.SplitPort(host); hasPort {
		return false
	}
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return host == "localhost" || host == "host.docker.internal" || err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}

// slashInTool says why a pattern misses a tool with a slash in its name, or returns "".
func slashInTool(text string) string {
	prefix, rest, _ := strings.Cut(text, "mcp:")
	server, tool, _ := strings.Cut(rest, "/")
	if !slices.Contains([]string{"", "read:", "resource:", "write:"}, prefix) || !strings.Contains(tool, "/") {
		return ""
	}
	meant := prefix + "mcp:" + server + "/" + strings.NewReplacer("**", "*", "/", "%2F").Replace(tool)
	return fmt.Sprintf("matches no tool whose name has a slash, unless a map gives it this resource; did you mean %.100q?", meant)
}

// deniedAsIrreversible returns the first allowed class whose every action may be denied, and why.
func deniedAsIrreversible(m *contract.Mission) (class, why string) {
	if m.Budget[contract.MaxIrreversibleActions] != 0 {
		return "", ""
	}
	for _, class := range m.AllowedActionClasses {
		if class == contract.ClassTool || isOwnClass(class) {
			return class, `counts as irreversible unless the policy declares its effects, and max_irreversible_actions is 0, so its actions are denied; ` +
				`declare them, or set "budget: {max_irreversible_actions: 100}"`
		}
	}
	return "", ""
}
