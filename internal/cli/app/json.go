package app

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
)

// Result prints value as JSON under --json, and otherwise calls text.
func (a *App) Result(value any, text func()) error {
	if a.JSON {
		return writeJSON(a.Stdout, value, "  ")
	}
	text()
	return nil
}

// JSONLine prints value as one line of JSON, for a stream of results.
func (a *App) JSONLine(value any) error { return writeJSON(a.Stdout, value, "") }

// writeJSON also escapes the characters that JSON allows but a terminal acts on.
func writeJSON(w io.Writer, value any, indent string) error {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r == '\n' || !needsEscape(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}
