package tenantcmd

import (
	"testing"

	"github.com/cain42/cain/api"
)

func TestAMonthIsACalendarMonth(t *testing.T) {
	want := api.Limit{Dimension: "max_cost_micros", Amount: 50e6, CalendarMonth: true}
	for _, text := range []string{"cost=$50/month", "cost=$50.00 / Month"} {
		if got, err := parseLimit(text, 0); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
}
