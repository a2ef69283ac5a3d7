package contract

import (
	"fmt"
	"testing"
)

func TestLimitsHaveOneValidForm(t *testing.T) {
	for l, want := range map[Limit]Fault{
		{"max_failures", 0, Month, -hourMS}: "", {"max_actions", 5, Day, 23 * hourMS}: "",
		{"tokens", 5, Day, 0}: faultDimension, {"max_concurrency", 5, Day, 0}: faultNoWindow, {"max_tokens", 5, "year", 0}: faultWindow,
		{"max_tokens", -1, Day, 0}: faultRange, {"max_tokens", Unlimited, Day, 0}: faultRange,
		{"max_tokens", 5, Day, -hourMS}: faultOffset, {"max_tokens", 5, Hour, hourMS}: faultOffset,
		{"max_tokens", 5, Week, 2 * dayMS}: faultOffset, {"max_tokens", 5, Month, 1}: faultOffset,
	} {
		if got := l.check(); got != want {
			t.Errorf("%v: got %q, want %q", l, string(got), string(want))
		}
	}
}

func TestChangesOfLimitsAndTimeouts(t *testing.T) {
	limit := func(amount int64, w Window, offset int64) Mission {
		return Mission{Limits: []Limit{{"max_tokens", amount, w, offset}}}
	}
	timeout := func(minutes int64) Mission { return Mission{ApprovalTimeoutMS: minutes * minuteMS} }
	for _, c := range []struct {
		old, next Mission
		want      string
	}{
		{Mission{}, limit(5, Day, 0), "[] [limits:added:max_tokens/day]"},
		{limit(5, Day, 0), Mission{}, "[limits:removed:max_tokens/day] []"},
		{limit(5, Day, 0), limit(6, Day, 0), "[limits:raised:max_tokens/day] []"},
		{limit(5, Day, 0), limit(4, Day, 0), "[] [limits:lowered:max_tokens/day]"},
		{limit(5, Day, 0), limit(1, Week, 0), "[limits:removed:max_tokens/day] [limits:added:max_tokens/week]"},
		{limit(5, Day, 0), limit(1, Day, hourMS), "[limits:removed:max_tokens/day] [limits:added:max_tokens/day]"},
		{timeout(0), timeout(15), "[] [approval_timeout:shorter]"},
		{timeout(0), timeout(30), "[approval_timeout:longer] []"},
		{timeout(30), timeout(0), "[approval_timeout:longer] []"},
		{timeout(60), timeout(0), "[] [approval_timeout:shorter]"},
		{timeout(60), timeout(60), "[] []"},
	} {
		change := Classify(&c.old, &c.next)
		if got := fmt.Sprint(change.Widened, change.Narrowed); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
