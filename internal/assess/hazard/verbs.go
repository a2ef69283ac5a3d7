package hazard

import (
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
)

const (
	maxNameBytes = 256 // of a word that is split into tokens
	maxWords     = 8   // among which a verb is looked for
)

// tokens splits a name in any case style into lower-case words.
func tokens(name string) (words []string) {
	name = name[:min(len(name), maxNameBytes)]
	upper := func(i int) bool { return i < len(name) && name[i] >= 'A' && name[i] <= 'Z' }
	lower := func(i int) bool { return i < len(name) && name[i] >= 'a' && name[i] <= 'z' }
	start := 0
	for i := range len(name) + 1 {
		inWord := upper(i) || lower(i) || i < len(name) && name[i] >= '0' && name[i] <= '9'
		if inWord && (i == 0 || !upper(i) || upper(i-1) && !lower(i+1)) {
			continue
		}
		if start < i {
			words = append(words, strings.ToLower(name[start:i]))
		}
		if start = i; !inWord {
			start++
		}
	}
	return words
}

// split is tokens, which also parts a verb from a noun that is joined to it, as in "dropdb".
func split(name string) (words []string) {
	for _, word := range tokens(name) {
		const shortestVerb, longest = 3, 20
		for i := shortestVerb; i < len(word)-1 && len(word) <= longest && !in("verbs", word); i++ {
			if (in("destroy", word[:i]) || in("remove", word[:i]) || in("tidy", word[:i])) && (in("nouns", singular(word[i:])) || word[i:] == "all") {
				words, word = append(words, word[:i]), word[i:]
				break
			}
		}
		words = append(words, splitJoined(word)...)
	}
	return words
}

// splitJoined parts an unmistakable verb from whatever is joined to it, as in "ldapdelete".
func splitJoined(word string) []string {
	const shortestVerb, shortestRest, longest = 5, 2, 24
	if len(word) > longest {
		return []string{word}
	}
	for n := shortestVerb; n <= len(word)-shortestRest; n++ {
		if verb, rest := word[:n], word[n:]; in("joined-verbs", verb) && !in("not-joined", rest) && !in("verbs", word) {
			return []string{verb, rest}
		}
		if rest, verb := word[:len(word)-n], word[len(word)-n:]; in("joined-verbs", verb) && !in("not-joined", rest) {
			return []string{rest, verb}
		}
	}
	return []string{word}
}

func singular(word string) string {
	for _, ending := range [][2]string{{"", ""}, {"s", ""}, {"es", ""}, {"ies", "y"}} {
		if stem, ok := strings.CutSuffix(word, ending[0]); ok && in("nouns", stem+ending[1]) {
			return stem + ending[1]
		}
	}
	return word
}

// A phrase is a verb and what surrounds it.
type phrase struct {
	verb string
	// object is the noun that the verb acts on, and context has the other words. A fact such as "+force" is among them.
	object  string
	context []string
	breadth forecast.Extent
}

// readPhrase finds the verb among a command's words, such as "db", "migrate:reset". It returns nil if there is none.
func readPhrase(names []string) *phrase {
	var words [][]string
	for _, name := range names[:min(len(names), maxWords)] {
		if parts := split(name); parts != nil {
			words = append(words, parts)
		}
	}
	at, within := findVerb(words)
	if at < 0 {
		return nil
	}
	p := &phrase{verb: words[at][within], breadth: one}
	before, after := slices.Concat(slices.Concat(words[:at]...), words[at][:within]), words[at][within+1:]
	last := words[at][len(words[at])-1]
	reported := in("reports", last) || in("summaries", last) && in("yields", p.verb) && !in("run", p.verb)
	if reported && !in("look", p.verb) || slices.Contains(after, "dry") || slices.Contains(before, "dry") {
		return &phrase{verb: "check"} // deploy:status
	}
	// After "volume rm" comes a name, which says nothing; after a bare "delete" comes the kind.
	isNoun := func(word string) bool { return in("nouns", singular(word)) }
	if len(after) == 0 && at+1 < len(words) && (len(before) == 0 || !isNoun(before[len(before)-1])) {
		after = words[at+1]
	}
	for _, word := range slices.Concat(before, after) {
		word = singular(word)
		if p.context = append(p.context, word); in("nouns", word) {
			p.object = word
		}
		if in("everything", word) {
			p.breadth = all
		} else if in("several", word) && p.breadth == one {
			p.breadth = many
		}
	}
	if n := len(after); n > 0 && p.breadth == one && singular(after[n-1]) != after[n-1] {
		p.breadth = many
	}
	return p
}

// findVerb returns the place of the first verb. One that is also a noun, or only a first step, gives way to a later one.
func findVerb(words [][]string) (at, within int) {
	at = -1
	for i, word := range words {
		for j, token := range word {
			switch {
			case !in("verbs", token):
			case at < 0, j > 0 && (word[j-1] == "and" || word[j-1] == "then") && !in("look", token):
				at, within = i, j
			case !in("yields", words[at][within]) || i > at+2:
			case replaces(token, words[at][within], i > at, j == 0):
				at, within = i, j
			}
		}
	}
	return at, within
}

// replaces reports whether a later verb is the real one. It may be in a later word, and at the start of its word.
func replaces(verb, earlier string, later, starts bool) bool {
	switch {
	case in("run", earlier):
		return verb != "build" || earlier != "trigger"
	case in("look", earlier):
		return later && (in("destroy", verb) || in("remove", verb)) // logs delete
	case in("look", verb):
		return starts && !in("settings", verb)
	}
	return !in("run", verb) && (later || !in("yields", verb))
}

// judge applies the first rule of verbs.txt that holds, and reports whether there was one.
func (r *Reader) judge(p *phrase) bool {
	if !r.afford(verbCost) {
		return true
	}
	for _, rule := range verbRules() {
		if !p.satisfies(rule) {
			continue
		}
		extent := p.breadth
		switch removes := in("destroy", p.verb) || in("remove", p.verb) || in("tidy", p.verb); {
		case removes && in("wholes", p.object), in("destroy-all", p.verb) && p.object == "":
			extent = all
		case removes && in("collections", p.object) && extent == one:
			extent = many
		}
		if rank(rule.extent) > rank(extent) {
			extent = rule.extent
		}
		r.add(rule.name, extent)
		return true
	}
	return false
}

func (p *phrase) satisfies(r rule) bool {
	return r.terms[0].matches(p.verb) && !slices.ContainsFunc(r.terms[1:], func(t term) bool {
		if t.kind == '.' {
			return t.matches(p.object) == t.negated
		}
		return slices.ContainsFunc(p.context, t.matches) == t.negated
	})
}
