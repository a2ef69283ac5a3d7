// Package resource turns what a tool call names into the canonical form that missions
// use, so that another spelling cannot bypass a rule.
package resource

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/realpath"
)

// File names the file that the system would reach by name, from the folder dir.
func File(dir, name string) (string, error) { return FileBy(realpath.Resolve, dir, name) }

// FileBy is File with another way to follow links.
func FileBy(resolve func(string) (string, error), dir, name string) (string, error) {
	switch {
	case name == "":
		return "", errors.New("the path is empty")
	case !filepath.IsAbs(name) && !filepath.IsAbs(dir):
		return "", fmt.Errorf("the path %.200q is relative, and its folder is not known", name)
	case !filepath.IsAbs(name):
		name = dir + "/" + name
	}
	resolved, err := resolve(name)
	if err != nil {
		return "", err
	}
	return checked(realpath.Resource(resolved))
}

var defaultPorts = map[string]uint64{"http": 80, "https": 443}

// URL names an http or https address, without its user, default port, query,
// fragment or trailing slash.
func URL(address string) (string, error) {
	u, err := url.Parse(address)
	// A browser's parser reads a backslash as a slash, and so finds another host.
	if err != nil || defaultPorts[u.Scheme] == 0 || u.Hostname() == "" || strings.Contains(address, `\`) {
		return "", errors.New("the address is not a plain http or https URL") // it may contain a password
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	port := defaultPorts[u.Scheme]
	if u.Port() != "" {
		if port, err = strconv.ParseUint(u.Port(), 10, 16); err != nil {
			return "", errors.New("the address has no valid port")
		}
	}
	host = net.JoinHostPort(host, strconv.FormatUint(port, 10))
	if port == defaultPorts[u.Scheme] {
		host = host[:strings.LastIndexByte(host, ':')]
	}
	// Servers disagree on whether "a//.." leaves a.
	if strings.Contains(u.EscapedPath(), "//") && strings.Contains(u.EscapedPath(), "..") {
		return "", errors.New(`the address has both "//" and ".." in its path`)
	}
	return checked("net:" + host + strings.TrimSuffix(path.Clean("/"+u.EscapedPath()), "/"))
}

// Tool names one tool of an MCP server. A slash in the tool's name is written "%2F", so
// that the name stays one segment, and a rule about "mcp:SERVER/*" covers it.
func Tool(server, tool string) (string, error) {
	if strings.Contains(server, "/") {
		return "", fmt.Errorf("the server %.100q has a slash in its name", server)
	}
	// A server that cleans names as paths would take "/a" and "b/../a" for "a".
	if strings.Contains(tool, "/") && path.Clean("/"+tool) != "/"+tool {
		return "", fmt.Errorf(`the tool %.100q could be taken for another: a part between its slashes is empty, "." or ".."`, tool)
	}
	// Only a "%" that would read as an escape is escaped, so other names keep their resource.
	escape := strings.NewReplacer("/", "%2F", "%2F", "%252F", "%2f", "%252f", "%25", "%2525")
	return checked("mcp:" + server + "/" + escape.Replace(tool))
}

func checked(resource string) (string, error) {
	if _, err := contract.ParseResource(resource); err != nil {
		return "", fmt.Errorf("the resource %.200q %w", resource, err)
	}
	return resource, nil
}
