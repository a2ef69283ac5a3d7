package llmcmd

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/llm"
)

// FuzzUpstream only parses addresses. A key may go in the clear to loopback alone.
func FuzzUpstream(f *testing.F) {
	for _, address := range []string{"http://127.0.0.1:8000", "HTTP://example.com", "http://[::1]/x", "http://localhost@example.com", "https://example.com/v1/"} {
		f.Add(address)
	}
	f.Setenv(llm.KeyVariable("openai"), "sample-key")
	f.Fuzz(func(t *testing.T, address string) {
		upstream, err := parseUpstream("openai", address)
		if err != nil || upstream.URL.Scheme == "https" {
			return
		}
		host := upstream.URL.Hostname()
		if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() && !strings.EqualFold(host, "localhost") {
			t.Errorf("%q sends the key to %q in the clear", address, host)
		}
	})
}
