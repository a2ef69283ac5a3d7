package match_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/match"
)

// valid returns a random text that parse accepts, with what it parses to.
func valid[T any](r *rand.Rand, parse func(string) (T, error), prefixes ...string) (string, T) {
	segments := []string{"a", "a", "b", "A", "ab", ".a", "a.go", "*", "a*", "*b", ".*", "*.go", "**", "**", "a%2Fb", "a;x", "%2a", "h:80"}
	for {
		parts := make([]string, r.IntN(5))
		for i := range parts {
			parts[i] = segments[r.IntN(len(segments))]
		}
		text := prefixes[r.IntN(len(prefixes))] + []string{"file:/", "file:/", "net:", "x:"}[r.IntN(4)] + strings.Join(parts, "/")
		if parsed, err := parse(text); err == nil {
			return text, parsed
		}
	}
}

func TestAScopeAnswersAsItsPatternsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var texts []string
		var plain contract.Scope
		for range r.IntN(30) {
			text, pattern := valid(r, contract.ParsePattern, "", "read:")
			texts, plain = append(texts, text), append(plain, pattern)
		}
		scope := match.NewScope(texts)
		for range 20 {
			text, pattern := valid(r, contract.ParsePattern, "", "read:")
			if got := scope.Covers(match.SplitPattern(text), nil); got != plain.Covers(pattern) {
				t.Fatalf("%q covers %q: got %v", texts, text, got)
			}
			text, resource := valid(r, contract.ParseResource, "")
			if write := r.IntN(2) == 0; scope.Allows(match.Split(text), write, nil) != plain.Allows(resource, write) {
				t.Fatalf("%q is wrong about %q, with write %v", texts, text, write)
			}
		}
	}
}

func TestSelectorsAnswerAsEachOneDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		texts, plain := []string{"effect:write"}, []contract.Selector{{}}
		for range r.IntN(30) {
			text, selector := valid(r, contract.ParseSelector, "resource:", "write:")
			texts, plain = append(texts, text), append(plain, selector)
		}
		found := make([]bool, len(texts))
		search := match.NewSelectors(texts).Search(nil, func(i int) { found[i] = true })
		compare := func(what string, want func(contract.Selector) bool) {
			for i, selector := range plain {
				if found[i] != (i > 0 && want(selector)) {
					t.Fatalf("%s: got %v for %q, among %q", what, found[i], texts[i], texts)
				}
			}
			clear(found)
		}
		for range 10 {
			text, resource := valid(r, contract.ParseResource, "")
			search.Names(match.Split(text))
			compare("names "+text, func(s contract.Selector) bool { return s.Names(resource) })
			text, target := valid(r, contract.ParsePattern, "")
			ending := []string{"", ".GO", "b"}[r.IntN(3)]
			search.Touches(match.SplitPattern(text).Path, ending)
			compare("touches "+text+" ending in "+ending, func(s contract.Selector) bool { return s.TouchesEnding(target, ending) })
			search.TouchesTail(match.SplitPattern(text).Path)
			compare("touches the tail "+text, func(s contract.Selector) bool { return s.TouchesTail(target) })
		}
	}
}

// The counts are part of rules version 2.
func TestWorkIsCountedAsItAlwaysWas(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var patterns, selectors []string
	for range 200 {
		pattern, _ := valid(r, contract.ParsePattern, "", "read:")
		selector, _ := valid(r, contract.ParseSelector, "resource:", "write:")
		patterns, selectors = append(patterns, pattern), append(selectors, selector)
	}
	var spent []int64
	scope, places := match.NewScope(patterns), match.NewSelectors(selectors)
	for _, use := range []func(match.Pattern, *match.Search, *match.Meter){
		func(p match.Pattern, _ *match.Search, m *match.Meter) { scope.Covers(p, m) },
		func(p match.Pattern, s *match.Search, _ *match.Meter) { s.Names(p.Path) },
		func(p match.Pattern, s *match.Search, _ *match.Meter) { s.Touches(p.Path, "") },
		func(p match.Pattern, s *match.Search, _ *match.Meter) { s.TouchesTail(p.Path) },
	} {
		const limit = 1 << 40
		meter := match.NewMeter(limit)
		search := places.Search(meter, func(int) {})
		for _, text := range patterns {
			use(match.SplitPattern(text), search, meter)
		}
		spent = append(spent, limit-meter.Left())
	}
	if want := []int64{1937, 12765, 16965, 223733}; !slices.Equal(spent, want) {
		t.Errorf("counted %v, want %v", spent, want)
	}
}
