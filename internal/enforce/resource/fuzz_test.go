package resource

import (
	"strings"
	"testing"
)

func FuzzURL(f *testing.F) {
	for _, address := range []string{"https://u:p@Example.com.:443/a/../b/?q#f", "http://[2001:db8::1]:8080/%2e%2e/a%2Fb", "http://example.com/a b"} {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		name, err := URL(address)
		if err != nil {
			return
		}
		scheme, _, _ := strings.Cut(address, ":")
		if again, err := URL(scheme + "://" + strings.TrimPrefix(name, "net:")); err != nil || again != name {
			t.Fatalf("%s reads back as %q: %v", name, again, err)
		}
	})
}

func FuzzTool(f *testing.F) {
	f.Add("a/b")
	f.Add("a%2Fb%25")
	f.Fuzz(func(t *testing.T, tool string) {
		name, err := Tool("s", tool)
		if err != nil {
			return
		}
		segment := strings.TrimPrefix(name, "mcp:s/")
		if strings.Contains(segment, "/") || strings.NewReplacer("%2F", "/", "%25", "%").Replace(segment) != tool {
			t.Fatalf("%s does not stand for %q alone", name, tool)
		}
	})
}
