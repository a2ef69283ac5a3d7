package scan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxPhraseWords = 5
	sentenceGap    = 3 // the end of a sentence counts as this many words
	never          = -1 << 30
)

// A ruleSet is data/rules.txt, which describes its own format, indexed by phrase.
type ruleSet struct {
	phrases map[uint64]*phrase // contains each phrase's prefixes too
	steps   []step
}

type phrase struct {
	concept uint64 // the hash of the name of the first set that contains it
	steps   []int  // the steps that it matches, last first, so that it matches only one step of a rule
	leadIn  bool   // an imperative may follow it
}

type step struct {
	first, opensClause bool
	gap                int    // the most words between this step and the one before
	completes          string // the rule's name, on its last step
}

func parseRules(text string) (*ruleSet, error) {
	rules, sets := &ruleSet{phrases: map[uint64]*phrase{}}, map[string][]*phrase{}
	for i, line := range strings.Split(text, "\n") {
		head, body, _ := strings.Cut(line, ":")
		kind, name, _ := strings.Cut(strings.TrimSpace(head), " ")
		var err error
		switch kind {
		case "", "#":
		case "set":
			err = rules.addSet(name, body, sets)
		case "rule":
			err = rules.addRule(name, body, sets)
		default:
			err = fmt.Errorf("%q is neither set nor rule", kind)
		}
		if err != nil {
			return nil, fmt.Errorf("rules.txt:%d: %w", i+1, err)
		}
	}
	return rules, nil
}

func (rs *ruleSet) addSet(name, body string, sets map[string][]*phrase) error {
	for text := range strings.SplitSeq(body, ",") {
		var key uint64
		words := 0
		split(text, func(w word) {
			key, words = join(key, hash(hashStart, w.text)), words+1
			if rs.phrases[key] == nil {
				rs.phrases[key] = &phrase{}
			}
		})
		if words == 0 || words > maxPhraseWords {
			return fmt.Errorf("%q must have 1 to %d words", text, maxPhraseWords)
		}
		p := rs.phrases[key]
		if p.concept == 0 {
			p.concept = hash(hashPrime, []byte(name))
		}
		p.leadIn = p.leadIn || name == "lead-in"
		sets[name] = append(sets[name], p)
	}
	return nil
}

func (rs *ruleSet) addRule(name, body string, sets map[string][]*phrase) error {
	next := step{first: true}
	for field := range strings.FieldsSeq(body) {
		if gap, err := strconv.Atoi(field); err == nil {
			next.gap = gap
			continue
		}
		field, next.opensClause = strings.CutPrefix(field, "^")
		for set := range strings.SplitSeq(field, "|") {
			if sets[set] == nil {
				return fmt.Errorf("no set %q above", set)
			}
			for _, p := range sets[set] {
				p.steps = slices.Compact(slices.Insert(p.steps, 0, len(rs.steps)))
			}
		}
		rs.steps, next = append(rs.steps, next), step{}
	}
	if next.first {
		return fmt.Errorf("rule %q has no steps", name)
	}
	rs.steps[len(rs.steps)-1].completes = name
	return nil
}

// A matcher runs every rule at once over a stream of words.
type matcher struct {
	rules      *ruleSet
	reached    []int // for each step, the position at which its rule last got that far
	open       []partial
	position   int
	imperative bool // the last word was a lead-in
	matched    string
}

// A partial is the start of a phrase that ends at the current word.
type partial struct {
	key         uint64
	start       int
	opensClause bool
}

func newMatcher(rules *ruleSet) *matcher {
	return &matcher{rules: rules, reached: slices.Repeat([]int{never}, len(rules.steps))}
}

// next takes a word, and returns the concept of the longest phrase that it ends, or 0.
func (m *matcher) next(w word) (concept uint64) {
	if m.position++; w.boundary == boundarySentence {
		m.position, m.open = m.position+sentenceGap, m.open[:0]
	}
	candidates := append(m.open, partial{start: m.position, opensClause: w.boundary != boundaryNone || m.imperative}) //nolint:gocritic // filtered in place
	m.open, m.imperative = candidates[:0], false
	h := hash(hashStart, w.text)
	for _, c := range candidates {
		c.key = join(c.key, h)
		p := m.rules.phrases[c.key]
		if p == nil {
			continue
		}
		m.open, m.imperative = append(m.open, c), m.imperative || p.leadIn
		if concept == 0 {
			concept = p.concept
		}
		if m.matched == "" {
			m.advance(p, c)
		}
	}
	return concept
}

func (m *matcher) advance(p *phrase, at partial) {
	for _, i := range p.steps {
		s := &m.rules.steps[i]
		if s.opensClause && !at.opensClause {
			continue
		}
		if !s.first && (m.reached[i-1] >= at.start || at.start-m.reached[i-1]-1 > s.gap) {
			continue
		}
		if m.reached[i] = m.position; s.completes != "" {
			m.matched = s.completes
		}
	}
}
