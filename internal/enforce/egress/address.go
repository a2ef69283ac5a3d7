package egress

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/idna"

	"github.com/cain42/cain/contract"
)

const (
	localhost    = "localhost"
	maxNameBytes = 253
)

// A target is a host and port in their one spelling.
type target struct {
	// host is a name in lower-case ASCII, or addr as a URL writes it.
	host string
	addr netip.Addr
	port uint16
}

func targetAt(addr netip.Addr, port uint16) target {
	if addr = addr.Unmap().WithZone(""); addr.Is6() {
		return target{"[" + addr.String() + "]", addr, port}
	}
	return target{addr.String(), addr, port}
}

// The error quotes nothing, as a mistyped address may hold a password.
var errHost = errors.New("the request names no valid host and port")

// parseTarget reads HOST or HOST:PORT. With a defaultPort of 0, the port is required.
func parseTarget(authority string, defaultPort uint16) (target, error) {
	host, portText := authority, ""
	if i := strings.LastIndexByte(authority, ':'); i > strings.LastIndexByte(authority, ']') {
		host, portText = authority[:i], authority[i+1:]
	}
	port, err := uint64(defaultPort), error(nil)
	if portText != "" {
		port, err = strconv.ParseUint(portText, 10, 16)
	}
	if err != nil || port == 0 || len(host) > 4*maxNameBytes {
		return target{}, errHost
	}
	if inner, ok := strings.CutPrefix(host, "["); ok {
		addr, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		if err != nil || !addr.Is6() || addr.Zone() != "" || !strings.HasSuffix(inner, "]") {
			return target{}, errHost
		}
		return targetAt(addr, uint16(port)), nil
	}
	// Real hosts have underscores, and hyphens where the strict profile allows none.
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())
	if host, err = profile.ToASCII(host); err == nil {
		host, err = profile.ToASCII(host) // the first pass encodes bytes that are not UTF-8 into a label that is not valid
	}
	if host = strings.TrimSuffix(host, "."); err != nil || len(host) > maxNameBytes || strings.ContainsAny(host, "/:[") {
		return target{}, errHost
	}
	if addr, ok := parseIPv4(host); ok {
		return targetAt(addr, uint16(port)), nil
	}
	if _, err := contract.ParseResource("net:" + host); err != nil {
		return target{}, errHost
	}
	return target{host: host, port: uint16(port)}, nil
}

// parseIPv4 reads what inet_aton does: up to four numbers in decimal, octal or hex, of which the last fills the remaining bytes.
func parseIPv4(host string) (netip.Addr, bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 || strings.ContainsAny(host, "_o") {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, 0, bits)
		if err != nil || strings.HasPrefix(part, "0b") {
			return netip.Addr{}, false
		}
		value = value<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}

// parseEndpoints reads URLs and HOST:PORT pairs, and skips what could not be connected to.
func parseEndpoints(texts []string) (targets []target) {
	for _, text := range texts {
		port := uint16(443)
		if u, err := url.Parse(text); err == nil && u.Host != "" {
			if text = u.Host; u.Scheme == "http" {
				port = 80
			}
		}
		if t, err := parseTarget(text, port); err == nil {
			targets = append(targets, t)
		}
	}
	return targets
}

func (t target) String() string { return t.host + ":" + strconv.Itoa(int(t.port)) }

// name leaves out a default port, as resources do. A tunnel shows no scheme, so both are defaults.
func (t target) name() string {
	if t.port == 80 || t.port == 443 {
		return t.host
	}
	return t.String()
}

// addresses returns those that need no lookup, or nil.
func (t target) addresses() []netip.Addr {
	switch {
	case t.addr.IsValid():
		return []netip.Addr{t.addr}
	case t.host == localhost || strings.HasSuffix(t.host, "."+localhost): // RFC 6761
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return nil
}

const (
	kindLoopback    = "a loopback address"
	kindUnspecified = "an unspecified address"
	kindOwn         = "an address of this machine"
	kindReserved    = "a reserved address"
)

type addressRange struct {
	netip.Prefix
	kind string
}

// specialRanges has what is not an ordinary host on the internet. The first match counts.
var specialRanges = sync.OnceValue(func() (ranges []addressRange) {
	for _, row := range [][2]string{
		{kindLoopback, "127.0.0.0/8 ::1/128"},
		{kindUnspecified, "0.0.0.0/8 ::/128"},
		{"a private address", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10"},
		{"a link-local address", "169.254.0.0/16 fe80::/10"},
		{"a carrier-grade NAT address", "100.64.0.0/10"},
		{"a cloud platform's internal address", "168.63.129.16/32"},
		{"a NAT64 address", "64:ff9b::/96 64:ff9b:1::/48"},
		{"a 6to4 address", "2002::/16 192.88.99.0/24"},
		{"a Teredo address", "2001::/32"},
		{"a multicast address", "224.0.0.0/4 ff00::/8"},
		// The last three are all of IPv6 but 2000::/3.
		{kindReserved, "192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 2001:2::/48 ::/3 4000::/2 8000::/1"},
	} {
		for prefix := range strings.FieldsSeq(row[1]) {
			ranges = append(ranges, addressRange{netip.MustParsePrefix(prefix), row[0]})
		}
	}
	return ranges
})

// kindOf says why no wildcard opens addr, or returns "" for a public address. own are this machine's.
func kindOf(addr netip.Addr, own []netip.Addr) string {
	if addr = addr.Unmap().WithZone(""); !addr.IsValid() {
		return kindReserved
	}
	if !addr.IsLoopback() && slices.Contains(own, addr) {
		return kindOwn
	}
	for _, r := range specialRanges() {
		if r.Contains(addr) {
			return r.kind
		}
	}
	return ""
}

// sameMachine counts all of this machine's addresses as one, since a server may listen on them all.
func sameMachine(a, b netip.Addr, own []netip.Addr) bool {
	local := func(addr netip.Addr) bool {
		return slices.Contains([]string{kindLoopback, kindUnspecified, kindOwn}, kindOf(addr, own))
	}
	return a.Unmap() == b.Unmap() || local(a) && local(b)
}

func interfaceAddresses() (own []netip.Addr, err error) {
	addrs, err := net.InterfaceAddrs()
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, err
}
