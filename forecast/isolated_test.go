package forecast

import "testing"

func TestIsolatedStakesDoNotCoverARunOutside(t *testing.T) {
	inside := &Stakes{Paths: Paths{Isolated: true}}
	if inside.Covers(&Stakes{}) || !inside.Covers(inside) || !new(Stakes).Covers(inside) {
		t.Error("only leaving the sandbox is worse")
	}
}
