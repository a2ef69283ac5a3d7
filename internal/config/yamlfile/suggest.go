package yamlfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Nearest returns the known name that word most likely stands for, or "".
// Letter case and separators are ignored, and a part of a name counts as near.
func Nearest(word string, known []string) string {
	if len(word) > maxKeyBytes {
		return ""
	}
	word = separators.Replace(strings.ToLower(word))
	limit := max(2, utf8.RuneCountInString(word)/3) // as the distance is counted
	best, least := "", limit+1
	for _, name := range known {
		plain := separators.Replace(strings.ToLower(name))
		distance := levenshtein.ComputeDistance(word, plain)
		if min(len(word), len(plain)) >= 4 && (strings.Contains(plain, word) || strings.Contains(word, plain)) {
			distance = min(distance, limit)
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}

// Suggest returns the end of a message about an unknown word: the nearest known
// name, or else all of them.
func Suggest(word string, known []string) string {
	if name := Nearest(word, known); name != "" {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return "; use one of " + strings.Join(known[:min(len(known), 32)], ", ")
}
