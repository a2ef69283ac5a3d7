package api

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

// The journal cannot be filtered by a kind that Kinds leaves out.
func TestKindsListsEveryKind(t *testing.T) {
	source, err := os.ReadFile("record.go")
	declared := regexp.MustCompile(`\sKind = "(\w+)"`).FindAllSubmatch(source, -1)
	if err != nil || len(declared) != len(Kinds()) {
		t.Errorf("record.go declares %d kinds (%v), and Kinds lists %d", len(declared), err, len(Kinds()))
	}
	for _, match := range declared {
		if !slices.Contains(Kinds(), Kind(match[1])) {
			t.Errorf("Kinds lacks %s", match[1])
		}
	}
}
