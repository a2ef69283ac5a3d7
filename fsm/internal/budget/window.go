package budget

import "github.com/cain42/cain/api"

const dayMS = 24 * 60 * 60 * 1000

// WindowStart returns the start of the window of a fixed length that contains now.
func WindowStart(now, windowMS, offsetMS int64) int64 {
	return now - ((now-offsetMS)%windowMS+windowMS)%windowMS
}

// window returns the bounds of the limit's window that contains now.
func window(l *api.Limit, now int64) (start, end int64) {
	if !l.CalendarMonth {
		start = WindowStart(now, l.WindowMS, l.OffsetMS)
		return start, start + l.WindowMS
	}
	day := (WindowStart(now, dayMS, l.OffsetMS) - l.OffsetMS) / dayMS
	// 400 years have 4,800 months and 146,097 days, so the estimate is at most one month out.
	month := 1970*12 + day*4800/146_097 - 1
	for firstDay(month+1) <= day {
		month++
	}
	return firstDay(month)*dayMS + l.OffsetMS, firstDay(month+1)*dayMS + l.OffsetMS
}

// firstDay returns the days from the epoch to a month, which is given as year*12 + (0 for January).
// The state machine does not import package time. Years count from March here, so that a leap day comes last.
func firstDay(month int64) int64 {
	const marchOfYear0 = -719_468
	year, sinceMarch := (month-2)/12, (month-2)%12
	return marchOfYear0 + 365*year + year/4 - year/100 + year/400 + (153*sinceMarch+2)/5
}
