package console

import (
	"fmt"
	"slices"
	"strings"
)

// A command is a cainctl command line, for a person to copy into bash or zsh.
type command struct {
	Label string `json:"label"`
	Line  string `json:"line"`
}

func (s *Server) command(label string, args ...string) command {
	line := "cainctl"
	for _, arg := range slices.Concat(args, s.config.Flags) {
		line += " " + quote(arg)
	}
	return command{label, line}
}

// quote makes one shell word of any text, in printable ASCII, so that what is
// pasted is what was seen. It avoids the double quotes that shell libraries
// use, within which an interactive shell still expands "!".
func quote(text string) string {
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
