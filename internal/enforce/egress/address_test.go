package egress

import (
	"net/netip"
	"strings"
	"testing"
)

func TestEachHostHasOneSpelling(t *testing.T) {
	for authority, want := range map[string]string{
		"Example.TEST.:443": "example.test", "example.test:0080": "example.test", "example.test:8443": "example.test:8443",
		"bücher.test:443": "xn--bcher-kva.test", "ＥＸＡＭＰＬＥ。test:443": "example.test", "r3---a_b.test:443": "r3---a_b.test",
		"2130706433:81": "127.0.0.1:81", "0x7F.1:81": "127.0.0.1:81", "0177.0.0.01.:81": "127.0.0.1:81", "10.258:81": "10.0.1.2:81",
		"[::FFFF:7f00:1]:81": "127.0.0.1:81", "[0:0::1]:81": "[::1]:81",

		"example.test": "", "example.test:0": "", "example.test:65536": "", "example.test:+1": "", ":443": "", "a..test:443": "", "a.test..:443": "",
		"*.test:443": "", "a.test/x:443": "", "a.test:1:443": "", "u@a.test:443": "", "a\x1b.test:443": "", "a／b.test:443": "", "1.2.3.256:443": "",
		"1.2.3.4.5:443": "", "08.1:443": "", "[fe80::1%eth0]:443": "", "[1.2.3.4]:443": "", "::1:443": "", strings.Repeat("a.", 130) + "a:443": "",
	} {
		got, err := parseTarget(authority, 0)
		if (err != nil) != (want == "") || err == nil && got.name() != want {
			t.Errorf("%q is %q, %v; want %q", authority, got.name(), err, want)
		}
	}
}

func TestKindsOfAddress(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("203.0.113.9")}
	for kind, addrs := range map[string]string{
		"loopback": "127.0.0.1 127.255.0.3 ::1 ::ffff:127.0.0.1", "unspecified": "0.0.0.0 0.1.2.3 ::",
		"private": "10.0.0.1 172.31.255.255 192.168.1.1 fd00::1 ::ffff:10.0.0.1", "link-local": "169.254.0.1 fe80::1%eth0",
		"carrier": "100.64.0.1 100.127.255.255", "NAT64": "64:ff9b::a00:1 64:ff9b:1::1", "6to4": "2002:a00:1::", "Teredo": "2001:0:1::1",
		"multicast": "224.0.0.1 ff02::1", "reserved": "255.255.255.255 198.18.0.1 192.0.0.1 ::10.0.0.1 ::ffff:0:a00:1 100::1",
		"this machine": "203.0.113.9 ::ffff:203.0.113.9", "": "203.0.113.10 172.32.0.1 100.128.0.1 2001:db8::1",
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if got := kindOf(netip.MustParseAddr(addr), own); !strings.Contains(got, kind) || kind == "" && got != "" {
				t.Errorf("%s is %q, want %q", addr, got, kind)
			}
		}
	}
}
