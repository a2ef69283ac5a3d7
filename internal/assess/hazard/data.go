package hazard

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

var (
	//go:embed data/words.txt
	wordsText string
	//go:embed data/paths.txt
	pathsText string
	//go:embed data/programs.txt
	programsText string
	//go:embed data/verbs.txt
	verbsText string
)

// Digest identifies the words and rules.
func Digest() [sha256.Size]byte {
	return sha256.Sum256([]byte(strings.Join([]string{wordsText, pathsText, programsText, verbsText}, "\x00")))
}

// entries yields the two sides of each "LEFT = RIGHT" in a data file. An indented line continues an entry.
func entries(text string) iter.Seq2[[]string, []string] {
	return func(yield func(left, right []string) bool) {
		for line := range strings.Lines(strings.NewReplacer(",\n  ", ",", "\n  ", " ").Replace(text)) {
			if line[0] == '#' || line[0] == '\n' {
				continue
			}
			left, right, ok := strings.Cut(line, " = ")
			if !ok {
				panic("hazard: no \" = \" in " + line)
			}
			if !yield(strings.Fields(left), strings.Fields(right)) {
				return
			}
		}
	}
}

type set map[string]bool

var lists = sync.OnceValue(func() map[string]set {
	lists := map[string]set{}
	for name, words := range entries(wordsText) {
		list := make(set, len(words))
		for _, word := range words {
			if word[0] != '$' {
				list[word] = true
				continue
			}
			for included := range mustHave(lists, word[1:]) {
				list[included] = true
			}
		}
		lists[name[0]] = list
	}
	return lists
})

func mustHave[T any](lists map[string]T, name string) T {
	list, ok := lists[name]
	if !ok {
		panic("hazard: no list " + name)
	}
	return list
}

// in reports whether a list of words.txt has the word.
func in(list, word string) bool { return mustHave(lists(), list)[word] }

func anyIn(list string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return in(list, word) })
}

// A term is one condition of a rule. The data files explain their kinds.
type term struct {
	negated bool
	// kind is the term's first character if that is one of "-~.", and otherwise 0.
	kind    byte
	choices []string
}

func parseTerm(text string) (t term) {
	text, t.negated = strings.CutPrefix(text, "!")
	if strings.IndexByte("-~.", text[0]) >= 0 {
		if t.kind = text[0]; t.kind != '-' {
			text = text[1:]
		}
	}
	t.choices = strings.Split(text, ",")
	return t
}

func (t term) matches(word string) bool {
	return slices.ContainsFunc(t.choices, func(choice string) bool {
		if list, ok := strings.CutPrefix(choice, "$"); ok {
			return in(list, word)
		}
		return glob(choice, word)
	})
}

// glob matches a pattern in which "*" is any text.
func glob(pattern, text string) bool {
	piece, pattern, more := strings.Cut(pattern, "*")
	if !more {
		return piece == text
	}
	text, ok := strings.CutPrefix(text, piece)
	for ok {
		if piece, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}

// A rule gives a hazard if all its terms hold. The name is empty for "none", and the extent if it follows from the words.
type rule struct {
	terms  []term
	name   string
	extent forecast.Extent
}

func parseRule(terms, outcome []string) (r rule) {
	for _, text := range terms {
		r.terms = append(r.terms, parseTerm(text))
	}
	if outcome[0] != "none" {
		r.name = outcome[0]
	}
	if len(outcome) > 1 {
		r.extent = forecast.Extent(outcome[1])
	}
	if len(outcome) > 2 || r.name != "" && !slices.Contains(contract.Hazards(), r.name) || r.extent != "" && rank(r.extent) < 0 {
		panic(fmt.Sprint("hazard: bad outcome ", outcome))
	}
	return r
}

var programRules = sync.OnceValue(func() map[string][]*rule {
	rules := map[string][]*rule{}
	for left, outcome := range entries(programsText) {
		r := parseRule(left[1:], outcome)
		for program := range strings.SplitSeq(left[0], ",") {
			if program[0] != '$' {
				rules[program] = append(rules[program], &r)
				continue
			}
			for member := range mustHave(lists(), program[1:]) {
				rules[member] = append(rules[member], &r)
			}
		}
	}
	return rules
})

var verbRules = sync.OnceValue(func() (rules []rule) {
	for terms, outcome := range entries(verbsText) {
		rules = append(rules, parseRule(terms, outcome))
	}
	return rules
})
