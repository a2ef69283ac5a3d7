package egress

import (
	"bufio"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cain42/cain/contract"
)

// FuzzTarget checks that a host has one spelling, which is a resource, and that no address passes for a name.
func FuzzTarget(f *testing.F) {
	for _, authority := range []string{"Example.COM.:443", "bücher.example", "0xc0.0.2.1:80", "3221225985", "[::ffff:192.0.2.1]:8080", "[2001:db8::1]", "１９２。0。2。1", "a_b.example"} {
		f.Add(authority)
	}
	f.Fuzz(func(t *testing.T, authority string) {
		got, err := parseTarget(authority, 443)
		if err != nil {
			return
		}
		if again, err := parseTarget(got.String(), 0); err != nil || again != got {
			t.Fatalf("%v reads back as %v: %v", got, again, err)
		}
		if _, err := contract.ParseResource("net:" + got.name()); err != nil {
			t.Fatalf("%v is no resource: %v", got, err)
		}
		if addr, err := netip.ParseAddr(strings.Trim(got.host, "[]")); addr != got.addr {
			t.Fatalf("%+v has the address %v: %v", got, addr, err)
		}
	})
}

// FuzzRequest checks that the head whose Host headers are judged is the one that net/http reads.
func FuzzRequest(f *testing.F) {
	f.Add("CONNECT example.com:443 HTTP/1.1\r\nHost: example.com:443\r\n\r\n\x16\x03\x01")
	f.Add("POST http://example.com/a?b HTTP/1.1\nHost: example.com\nConnection: x\nContent-Length: 2\n\nab")
	f.Add("GET / HTTP/1.1\r\nX: 1\r\n 2\r\nhost: other.example\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		c := &connection{in: bufio.NewReaderSize(iotest.OneByteReader(strings.NewReader(text)), maxHeadBytes), target: target{host: "example.com", port: 80}}
		request, head, err := c.readRequest()
		if err != nil {
			return
		}
		if rest, _ := io.ReadAll(c.in); string(head)+string(rest) != text {
			t.Fatalf("the head is %q, but net/http left %q", head, rest)
		}
		if request.URL.Host == "" && request.Host != "" && c.hasOwnHost(head) != c.isHost(request.Host) {
			t.Fatalf("the Host %q is judged otherwise in %q", request.Host, head)
		}
	})
}
