package app

import (
	"fmt"
	"strings"
)

// ShellWord makes one shell word of any text, in printable ASCII, so that what is
// pasted is what was seen. It avoids the double quotes that shell libraries
// use, within which an interactive shell still expands "!".
func ShellWord(text string) string {
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return "'" + text + "'"
	}
	var word strings.Builder
	for _, b := range []byte(text) {
		if special(rune(b)) && b != ' ' {
			fmt.Fprintf(&word, `\x%02x`, b)
		} else {
			word.WriteByte(b)
		}
	}
	return "$'" + word.String() + "'"
}

func special(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:", r)
}
