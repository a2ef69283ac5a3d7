package app

import (
	"fmt"
	"unicode/utf8"
)

// The columns of a Field.
const (
	PageWidth  = 100
	LabelWidth = 16
)

// Field prints a label, and text wrapped beside it. Empty text prints nothing.
func (a *App) Field(label, text string) {
	for _, line := range Wrap(Sanitize(text), PageWidth-LabelWidth) {
		a.Printf("%s%s\n", Dim.Of(fmt.Sprintf("%-*s", LabelWidth, label)), line)
		label = ""
	}
}

// Wrap breaks text at spaces, and inside a word only if it fills a line alone.
func Wrap(text string, width int) (lines []string) {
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

// Brief sanitizes text, and truncates it to width characters.
func Brief(text string, width int) string {
	if text = Sanitize(text); utf8.RuneCountInString(text) > width {
		return string([]rune(text)[:width-1]) + "…"
	}
	return text
}
