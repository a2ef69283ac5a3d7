package clusterdir

import (
	"fmt"
	"os"
)

// The values of log_store.
const (
	StoreBolt     = "bolt"
	StoreSegments = "segments"
)

// DefaultLogStore returns the store for a new node of a cluster that follows a rules version.
// Under version 1 the node may have to go back to a release that reads only segments.
func DefaultLogStore(rules int64) string {
	if rules < 2 {
		return StoreSegments
	}
	return StoreBolt
}

// A joining node's bootstrap marker gives its cluster's rules version. Older releases
// leave it empty, and never read it.
const markerText = "rules %d\n"

// MarkerRules returns the rules version in a bootstrap marker, or 1 if it gives none.
func MarkerRules(marker string) (rules int64) {
	text, _ := os.ReadFile(marker)
	if _, err := fmt.Sscanf(string(text), markerText, &rules); err != nil {
		return 1
	}
	return rules
}
