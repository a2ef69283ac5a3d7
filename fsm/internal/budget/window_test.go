package budget

import (
	"testing"
	"time"

	"github.com/cain42/cain/api"
)

func TestMonthsFollowTheCalendar(t *testing.T) {
	for month := time.Date(1970, 1, 1, 0, 0, 0, 0, time.UTC); month.Year() < 2500; month = month.AddDate(0, 1, 0) {
		for _, offset := range []int64{0, -14 * 3_600_000, 35 * 3_600_000} {
			first, next := month.UnixMilli()+offset, month.AddDate(0, 1, 0).UnixMilli()+offset
			for _, now := range []int64{first, (first + next) / 2, next - 1} {
				if start, end := window(&api.Limit{CalendarMonth: true, OffsetMS: offset}, now); start != first || end != next {
					t.Fatalf("at %d with the offset %d: got %d to %d, want %d to %d", now, offset, start, end, first, next)
				}
			}
		}
	}
}
