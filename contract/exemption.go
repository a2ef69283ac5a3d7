package contract

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// ExemptionKind is the part of an exemption before its first colon.
type ExemptionKind string

// The kinds of exemption.
const (
	ExemptCommand  ExemptionKind = "command"  // a command with exactly these words, among any others of a line
	ExemptLine     ExemptionKind = "line"     // the same, if it is its line's only command
	ExemptResource ExemptionKind = "resource" // what is inside a Pattern
)

const maxExemptWordsBytes = 1024

// CheckExemption returns the Fault of a member of a mission's Exemptions, or nil.
func CheckExemption(text string) error { return checkExemption(text).asError() }

func checkExemption(text string) Fault {
	switch kind, rest, _ := strings.Cut(text, ":"); ExemptionKind(kind) {
	case ExemptCommand, ExemptLine:
		if len(rest) > maxExemptWordsBytes {
			return faultTooLong
		}
		if !utf8.ValidString(rest) || strings.ContainsFunc(rest, unicode.IsControl) {
			return faultCharacter
		}
		words := splitWords(rest)
		return unless(words[0] != "" && !strings.Contains(words[0], "=") && JoinWords(words) == rest, faultWords)
	case ExemptResource:
		return checkPattern(rest)
	}
	return faultExemption
}

// JoinWords spells a command's words as an exemption has them after "command:" or "line:": with one space between them, and
// in single quotes unless a word has only letters, digits and "_@%+=:,./-".
func JoinWords(words []string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	spelled := make([]string, len(words))
	for i, word := range words {
		// zsh replaces "=name" with a program's path.
		if spelled[i] = word; word == "" || word[0] == '=' || strings.Trim(word, bare) != "" {
			spelled[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(spelled, " ")
}

// splitWords is the inverse of JoinWords. For other text it returns words that are spelled differently.
func splitWords(text string) (words []string) {
	var word []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\'':
			quoted = !quoted
		case !quoted && c == ' ':
			words, word = append(words, string(word)), nil
		case !quoted && strings.HasPrefix(text[i:], `\'`):
			word = append(word, '\'')
			i++
		default:
			word = append(word, c)
		}
	}
	return append(words, string(word))
}
