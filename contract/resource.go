package contract

import (
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cain42/cain/internal/match"
)

const (
	maxResourceBytes = match.MaxBytes
	maxSegments      = match.MaxSlashes

	schemeFile = "file"
	schemeNet  = "net"
	readPrefix = "read:"
)

// A Resource is the thing that an action works on, such as
// "file:/srv/app/main.go", "net:api.github.com/repos/x" or "order:1234".
// A "*" in it is an ordinary character.
type Resource struct {
	path
	fold []string // the segments as selectors see them
}

// path is a scheme and the segments after it. "file:/" has no segments.
type path struct {
	scheme   string
	segments []string
}

// ParseResource accepts only a resource's one canonical spelling: a second
// spelling could bypass a prohibition on the first. The error is a Fault.
func ParseResource(text string) (Resource, error) {
	p, fault := parsePath(text)
	if fault == "" && p.scheme == schemeNet && !validHost(p.segments[0]) {
		fault = faultHost
	}
	return Resource{p, p.folded().segments}, fault.asError()
}

func parsePath(text string) (path, Fault) {
	if len(text) > maxResourceBytes || strings.Count(text, "/") > maxSegments {
		return path{}, faultTooLong
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return path{}, faultCharacter
	}
	scheme, rest, ok := strings.Cut(text, ":")
	if !ok || !ValidName(scheme) || strings.HasPrefix(text, readPrefix) {
		return path{}, faultScheme
	}
	if scheme == schemeFile {
		if rest, ok = strings.CutPrefix(rest, "/"); !ok {
			return path{}, faultRelative
		}
		if rest == "" {
			return path{scheme: scheme}, ""
		}
	}
	segments := strings.Split(rest, "/")
	for _, segment := range segments {
		if isDots(segment) {
			return path{}, faultSegment
		}
		if scheme == schemeNet {
			if fault := checkURLSegment(segment); fault != "" {
				return path{}, fault
			}
		}
	}
	return path{scheme, segments}, ""
}

func isDots(segment string) bool { return segment == "" || segment == "." || segment == ".." }

// checkURLSegment reads a segment as a web server might: decoded, with "\" as
// a separator, and without the parameters after ";".
func checkURLSegment(segment string) Fault {
	decoded, err := url.PathUnescape(segment)
	if err != nil || strings.ContainsAny(segment, "?#") {
		return faultQuery
	}
	for piece := range strings.SplitSeq(strings.ReplaceAll(decoded, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(piece, ";"); isDots(name) {
			return faultSegment
		}
	}
	return ""
}

func validHost(authority string) bool {
	host, port, hasPort := match.SplitPort(authority)
	if n, err := strconv.ParseUint(port, 10, 16); hasPort && (err != nil || port != strconv.FormatUint(n, 10)) {
		return false
	}
	if inner, ok := strings.CutPrefix(host, "["); ok {
		addr, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		return err == nil && addr.Is6() && !addr.Is4In6() && addr.Zone() == "" && host == "["+addr.String()+"]"
	}
	last := ""
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
		last = label
	}
	// Resolvers read "2130706433" and "0x7f.1" as addresses, so a host that
	// ends in a number must be an address in its usual spelling.
	if strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == "" {
		_, err := netip.ParseAddr(host)
		return err == nil
	}
	return true
}
