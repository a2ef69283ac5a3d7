package mcp

import (
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/repo"
)

// FuzzMap checks that a map which loads gives a call only valid resources and costs.
func FuzzMap(f *testing.F) {
	path := filepath.Join(f.TempDir(), "map.yaml")
	example, err := os.ReadFile(repo.Path("examples", "refund-agent", "map.yaml"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(example), `{"id":"17","order":{"id":17},"amount":12.50}`)
	f.Add("tools: [{name: a, resource: 'order:{order.id}/x', cost: [{argument: n, unit: cents}, {amount: 1e2, unit: tokens}]}, {name: b, resource: 'net:{host}/v1'}]",
		`{"order":{"id":"a-1"},"n":0.001,"host":"example.com"}`)
	f.Fuzz(func(t *testing.T, text, arguments string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := LoadMap(path)
		if err != nil {
			return
		}
		for _, r := range m.tools {
			if !contract.ValidName(r.class) || r.name == "" {
				t.Fatalf("loaded %+v", r)
			}
			cost, _ := total(r.costs, objectOf([]byte(arguments)))
			for _, amount := range cost {
				if amount < 0 || amount >= contract.Unlimited {
					t.Fatalf("%s costs %v", r.name, cost)
				}
			}
			if r.resource == nil || r.resource.scheme == schemeFile || r.resource.scheme == schemeNet {
				continue
			}
			written := r.resource.scheme + ":" + strings.Join(r.resource.literals, "x")
			if name, err := r.resource.fill(objectOf([]byte(arguments)), "/"); err == nil && strings.Count(name, "/") != strings.Count(written, "/") {
				t.Fatalf("the arguments made %q of %q", name, written)
			}
		}
	})
}

// FuzzEvents checks that what is relayed is the start of the server's stream, with every whole event, however it arrives.
func FuzzEvents(f *testing.F) {
	f.Add("\uFEFFevent: message\r\nid: 1\r\ndata: {\"id\":1,\r\ndata: \"result\":{}}\r\n\r\n: alive\n\ndata: 2\r\rdata: cut")
	f.Fuzz(func(t *testing.T, stream string) {
		lines := strings.NewReplacer("\r\n", "\n", "\r", "\n")
		for _, body := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			out := httptest.NewRecorder()
			x := &exchange{proxy: &proxy{relay: relay{Gateway: &Gateway{}, table: &table{}}}, w: out}
			err := x.relayEvents(body)
			relayed := out.Body.String()
			if !strings.HasPrefix(stream, relayed) || err == nil && len(lines.Replace(relayed)) <= strings.LastIndex(lines.Replace(stream), "\n\n") {
				t.Fatalf("relayed %q: %v", relayed, err)
			}
		}
	})
}

func FuzzHeaderName(f *testing.F) {
	f.Add("refund")
	f.Add("=?base64?YQ==?=")
	f.Add("a\r\nb é")
	f.Fuzz(func(t *testing.T, name string) {
		if value := encodeName(name); decodeName(value) != name || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Fatalf("the header is %q, which reads as %q", value, decodeName(value))
		}
	})
}
