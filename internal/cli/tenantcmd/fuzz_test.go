package tenantcmd

import (
	"testing"

	"github.com/cain42/cain/api"
)

// FuzzLimit checks that a limit which the flags accept is one that the cluster does.
func FuzzLimit(f *testing.F) {
	for _, text := range []string{"cost=$50/month", "Max-Tokens = 2M / week", "actions=10/6h", "cost=0/day", "actions=1/1s"} {
		f.Add(text, "09:30", "-08:00")
	}
	f.Fuzz(func(t *testing.T, text, clock, zone string) {
		dayStart, err := parseDayStart(clock, zone)
		if err != nil {
			return
		}
		if limit, err := parseLimit(text, dayStart); err == nil {
			if err := (&api.LimitsArgs{Limits: []api.Limit{limit}}).Validate(); err != nil {
				t.Errorf("%q gave %+v: %v", text, limit, err)
			}
		}
	})
}
