package forecastcmd

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/policyfile"
)

const (
	pageWidth  = 100
	labelWidth = 16
)

// field prints a label, and text wrapped beside it. Empty text prints nothing.
func field(a *app.App, label, text string) {
	for _, line := range wrap(app.Inert(text), pageWidth-labelWidth) {
		a.Printf("%s%s\n", app.Dim.Of(fmt.Sprintf("%-*s", labelWidth, label)), line)
		label = ""
	}
}

// wrap breaks text at spaces, and inside a word only if it fills a line alone.
func wrap(text string, width int) (lines []string) {
	rest := []rune(text)
	for len(rest) > width {
		end, skip := width, 1
		for end > 0 && rest[end] != ' ' {
			end--
		}
		if end == 0 {
			end, skip = width, 0
		}
		lines, rest = append(lines, string(rest[:end])), rest[end+skip:]
	}
	if len(rest) > 0 {
		lines = append(lines, string(rest))
	}
	return lines
}

// brief makes text inert, and at most width long.
func brief(text string, width int) string {
	if text = app.Inert(text); utf8.RuneCountInString(text) > width {
		return string([]rune(text)[:width-1]) + "…"
	}
	return text
}

func join(names []string) string { return strings.Join(names, ", ") }

func percent(bp int64) string { return policyfile.Percent(bp) }

// bar draws a share of the whole. It rounds up, so that only zero is empty.
func bar(bp int64) string {
	const cells = 20
	full := int(min(max(bp, 0), forecast.Whole)*cells+forecast.Whole-1) / forecast.Whole
	return strings.Repeat("█", full) + strings.Repeat("·", cells-full)
}
