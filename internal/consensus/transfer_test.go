package consensus

import (
	"testing"
	"time"
)

func TestOnlyAnUnbrokenRunOfRefusalsIsAStuckTransfer(t *testing.T) {
	var b transferWatchdog
	for _, write := range []struct {
		second         int64
		refused, stuck bool
	}{
		{0, true, false}, {60, true, false}, // two transfers, and nothing between them
		{64, true, false}, {68, false, false}, {72, true, false}, // a write got through
		{76, true, false}, {80, true, false}, {84, true, true},
	} {
		if got := b.observe(write.refused, time.Unix(write.second, 0), 10*time.Second); got != write.stuck {
			t.Errorf("at %d s, stuck is %t", write.second, got)
		}
	}
}
