package repo

import (
	"os"
	"strings"
	"testing"
)

// GuideFile returns the file of that name that the production guide shows.
func GuideFile(t testing.TB, name string) string {
	t.Helper()
	page, err := os.ReadFile(Path("docs/guides/production.md"))
	_, rest, found := strings.Cut(string(page), "```yaml\n# "+name+"\n")
	if !found {
		t.Fatalf("the production guide has no %s: %v", name, err)
	}
	text, _, _ := strings.Cut(rest, "```")
	return text
}
