package hazard

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"iter"
	"maps"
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
// The sides are left as text, since a hook's process uses few of them.
func entries(text string) iter.Seq2[string, string] {
	return func(yield func(left, right string) bool) {
		start, end := 0, 0
		for line := range strings.Lines(text) {
			if end += len(line); strings.HasPrefix(text[end:], "  ") {
				continue
			}
			entry := text[start:end]
			if start = end; entry[0] == '#' || entry[0] == '\n' {
				continue
			}
			left, right, ok := strings.Cut(entry, " = ")
			if !ok {
				panic("hazard: no \" = \" in " + entry)
			}
			if !yield(left, right) {
				return
			}
		}
	}
}

type set map[string]bool

// A wordList is a list of words.txt, which is parsed on first use.
type wordList struct {
	text  string
	once  sync.Once
	words set // with those of the lists that it includes
}

var lists = sync.OnceValue(func() map[string]*wordList {
	lists := map[string]*wordList{}
	for name, text := range entries(wordsText) {
		lists[name] = &wordList{text: text}
	}
	return lists
})

func (l *wordList) parse() {
	words := strings.Fields(l.text)
	l.words = make(set, len(words))
	for _, word := range words {
		if word[0] == '$' {
			maps.Copy(l.words, mustHave(lists(), word[1:]).all())
		} else {
			l.words[word] = true
		}
	}
}

func (l *wordList) all() set {
	l.once.Do(l.parse)
	return l.words
}

func mustHave[T any](lists map[string]T, name string) T {
	list, ok := lists[name]
	if !ok {
		panic("hazard: no list " + name)
	}
	return list
}

// in reports whether a list of words.txt has the word.
func in(list, word string) bool { return mustHave(lists(), list).all()[word] }

func anyIn(list string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return in(list, word) })
}

// A term is one condition of a rule. The data files explain their kinds.
type term struct {
	negated bool
	// kind is the term's first character if that is one of "-~.@", and otherwise 0.
	kind    byte
	choices []string
}

func parseTerm(text string) (t term) {
	text, t.negated = strings.CutPrefix(text, "!")
	if strings.IndexByte("-~.@", text[0]) >= 0 {
		if t.kind = text[0]; t.kind != '-' {
			text = text[1:]
		}
	}
	t.choices = strings.Split(text, ",")
	return t
}

func (t term) matches(word string) bool {
	return slices.ContainsFunc(t.choices, func(choice string) bool { return choiceMatches(choice, word) })
}

func choiceMatches(choice, word string) bool {
	if list, ok := strings.CutPrefix(choice, "$"); ok {
		return in(list, word)
	}
	return glob(choice, word)
}

// glob matches a pattern in which "*" is any text.
func glob(pattern, text string) bool {
	if end := len(pattern) - 1; end >= 0 && pattern[end] != '*' && !strings.HasSuffix(text, pattern[end:]) { // as most do not
		return false
	}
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

func parseRule(terms, result string) (r rule) {
	outcome := strings.Fields(result)
	for text := range strings.FieldsSeq(terms) {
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

// A programEntry is a rule of programs.txt, which is parsed when one of its programs is met.
type programEntry struct {
	programs term
	rule     func() rule
}

var programEntries = sync.OnceValue(func() (all []programEntry) {
	for left, outcome := range entries(programsText) {
		left = strings.ReplaceAll(left, ",\n  ", ",")
		end := strings.IndexAny(left, " \n")
		if end < 0 {
			end = len(left)
		}
		all = append(all, programEntry{parseTerm(left[:end]), sync.OnceValue(func() rule { return parseRule(left[end:], outcome) })})
	}
	return all
})

// A programIndex has the places in programEntries of the rules for each name, and for each list or pattern.
type programIndex struct {
	names, patterns map[string][]int
}

var indexedPrograms = sync.OnceValue(func() programIndex {
	x := programIndex{map[string][]int{}, map[string][]int{}}
	for i, e := range programEntries() {
		for _, choice := range e.programs.choices {
			into := x.names
			if strings.ContainsAny(choice, "$*") {
				into = x.patterns
			}
			into[choice] = append(into[choice], i)
		}
	}
	return x
})

// rulePlaces returns the places of a program's rules, in order.
func rulePlaces(name string) []int {
	x := indexedPrograms()
	places := x.names[name]
	for choice, more := range x.patterns {
		if choiceMatches(choice, name) {
			places = slices.Concat(places, more)
			slices.Sort(places)
			places = slices.Compact(places)
		}
	}
	return places
}

// programRules yields a program's rules in their order.
func programRules(name string) iter.Seq[rule] {
	return func(yield func(rule) bool) {
		for _, i := range rulePlaces(name) {
			if !yield(programEntries()[i].rule()) {
				return
			}
		}
	}
}

func hasRules(name string) bool { return len(rulePlaces(name)) > 0 }

var verbRules = sync.OnceValue(func() (rules []rule) {
	for terms, outcome := range entries(verbsText) {
		rules = append(rules, parseRule(terms, outcome))
	}
	return rules
})
