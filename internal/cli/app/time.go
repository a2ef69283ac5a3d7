package app

import (
	"fmt"
	"strings"
	"time"

	"github.com/cain42/cain/internal/config/yamlfile"
)

// ParseTime reads a flag's TIME: a duration before now, a word such as "today", or a date, in zone unless it names one.
// Only empty text gives zero, which a filter treats as no bound.
func ParseTime(flag, text string, now int64, zone *time.Location) (int64, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	year, month, day := time.UnixMilli(now).In(zone).Date()
	switch word {
	case "":
		return 0, nil
	case "now":
		return now, nil
	case "today":
		return time.Date(year, month, day, 0, 0, 0, 0, zone).UnixMilli(), nil
	case "yesterday":
		return time.Date(year, month, day-1, 0, 0, 0, 0, zone).UnixMilli(), nil
	}
	if ago, err := yamlfile.ParseDuration(strings.TrimSuffix(word, " ago")); err == nil {
		return max(now-ago, 1), nil
	}
	at, err := yamlfile.ParseTimeIn(strings.TrimSpace(text), zone)
	if err != nil {
		return 0, fmt.Errorf("%s %.80q is not a duration such as 2h, and %w", flag, text, err)
	}
	return max(at, 1), nil
}
