package forecastcmd

import (
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/config/policyfile"
)

func join(names []string) string { return strings.Join(names, ", ") }

func percent(bp int64) string { return policyfile.Percent(bp) }

// bar draws a fraction. It rounds up, so that only zero is empty.
func bar(bp int64) string {
	const cells = 20
	full := int(min(max(bp, 0), forecast.Whole)*cells+forecast.Whole-1) / forecast.Whole
	return strings.Repeat("█", full) + strings.Repeat("·", cells-full)
}
