package fsm

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/match"
)

// maxWork is how much one command may spend on matching paths against patterns, in the units of
// package match. Past it, the safe answer holds: the command is refused or, if it reports an
// outcome, counts as a violation. Nothing that stops a mission, a delegation or an identity matches anything.
const maxWork = 1_500_000

func (s *State) newMeter() *match.Meter {
	if s.legacy().ignoresWork {
		return nil
	}
	return match.NewMeter(maxWork)
}

// requireWorkLeft must come before any use of an answer that the meter counted. field names what was being matched.
func requireWorkLeft(meter *match.Meter, field string) *refusal {
	if meter.Out() {
		return refuse(api.CodeTooComplex, api.Details{Field: field})
	}
	return nil
}

// selectors are a contract's prohibitions, or its rules for approval, in its order.
type selectors struct {
	// list has the zero selector, which matches nothing, for a plain name.
	list   []contract.Selector
	places *match.Selectors
}

func parseSelectors[T any](rules []T, text func(T) string) selectors {
	s, texts := selectors{list: make([]contract.Selector, len(rules))}, make([]string, len(rules))
	for i, rule := range rules {
		switch kind, _, isSelector := strings.Cut(text(rule), ":"); {
		case isSelector && (kind == string(contract.SelectResource) || kind == string(contract.SelectWrite)):
			s.list[i].Kind, texts[i] = contract.SelectorKind(kind), text(rule)
		case isSelector && kind == string(contract.SelectChange):
			s.list[i].Kind, texts[i] = contract.SelectChange, string(contract.SelectResource)+strings.TrimPrefix(text(rule), kind)
		default:
			if selector, err := contract.ParseSelector(text(rule)); err == nil {
				s.list[i] = selector
			}
		}
	}
	s.places = match.NewSelectors(texts)
	return s
}

// matchAll returns, for each selector, the details of how it matches the action, or nil.
func (s *subject) matchAll(rules *selectors) []*api.Details {
	found := make([]*api.Details, len(rules.list))
	if !rules.places.Empty() {
		s.matchPlaces(rules, found)
	}
	for i, selector := range rules.list {
		if found[i] == nil {
			found[i] = s.match(selector)
		}
	}
	return found
}

// matchPlaces gives each resource or write selector the first target that it touches, or else the resource if it names that.
// A match that is certain replaces one with an unresolved target.
func (s *subject) matchPlaces(rules *selectors, found []*api.Details) {
	var place api.Details
	var changes bool
	runsCode := s.assessment.Has(contract.EffectInterpreter) || s.assessment.Has(contract.EffectUnknown)
	search := rules.places.Search(s.meter, func(i int) {
		better := found[i] == nil || found[i].Cause != "" && place.Cause == "" && !s.old.quotesFirstTarget
		if better && (changes || rules.list[i].Kind == contract.SelectResource) {
			found[i] = new(place)
		} else if found[i] == nil && runsCode && rules.list[i].Kind == contract.SelectChange {
			found[i] = new(place)
			found[i].Cause = causeUnresolved // code may change a file that it is given
		}
	})
	for _, t := range s.targets {
		if place, changes = (api.Details{Value: t.Pattern, Part: s.part(t.Part)}), t.Access != forecast.AccessRead; t.Unresolved {
			place.Cause = causeUnresolved
		}
		if t.Floating {
			search.TouchesTail(t.path.Path)
		} else {
			search.Touches(t.path.Path, t.Ending)
		}
		if counterpart, ok := s.inMainFolded(t.Pattern); ok && !t.Floating {
			search.Touches(match.SplitPattern(counterpart).Path, t.Ending)
		}
		if url, isURL := t.path.AsWritten(); isURL && !s.old.foldsURLsOnly {
			search.Touches(url, t.Ending)
		}
		if t.Tail != "" { // whatever the runner says that the path starts with
			if changes { // without the runner's word it would be unresolved, and only might match
				place.Cause = causeUnresolved
			}
			search.TouchesTail(match.SplitPattern(t.Tail).Path)
		}
	}
	place, changes = api.Details{Value: s.Resource}, s.writes
	search.Names(s.path)
	if counterpart, ok := s.inMainFolded(s.Resource); ok {
		search.Names(match.Split(counterpart))
	}
	if url, isURL := s.path.AsWritten(); isURL && !s.old.foldsURLsOnly {
		search.Names(url)
	}
	if s.modelCall {
		model, _ := s.path.AsModel()
		search.Names(model)
	}
}

// unresolvedInside reports whether an unresolved target matches a selector whatever it turns out to be,
// because the selector has a whole scheme, as "resource:net:**" does.
func (s *subject) unresolvedInside(selector string) bool {
	kind, pattern, _ := strings.Cut(selector, ":")
	scheme, rest, _ := strings.Cut(pattern, ":")
	if !strings.Contains(rest, "**") || strings.Trim(rest, "*/") != "" || kind != string(contract.SelectResource) && kind != string(contract.SelectWrite) && kind != string(contract.SelectChange) {
		return false
	}
	return slices.ContainsFunc(s.targets, func(t target) bool {
		return t.Unresolved && t.path.Scheme == scheme && (t.Access != forecast.AccessRead || kind == string(contract.SelectResource))
	})
}

// matchChanged says which resource and write selectors name one of an observation's changed entries.
// It returns nil if an entry is too long or too malformed to be read in any way, or if the meter runs out.
func (rules *selectors) matchChanged(base string, entries []string, meter *match.Meter) []bool {
	named := make([]bool, len(rules.list))
	if rules.places.Empty() || len(entries) == 0 {
		return named
	}
	c := changes{search: rules.places.Search(meter, func(i int) { named[i] = true }), base: match.Split(base)}
	c.below = c.search.Below(c.base)
	for i := strings.IndexByte(base, ':') + 2; i <= len(base); i++ {
		if i == len(base) || base[i] == '/' {
			c.ends = append(c.ends, i)
		}
	}
	for _, entry := range slices.Compact(slices.Sorted(slices.Values(entries))) {
		// A control character in a file's name must not hide the folder that it is in.
		if !c.read(strings.Map(printable, entry)) || meter.Out() {
			return nil
		}
	}
	return named
}

func printable(r rune) rune {
	if r < ' ' || 0x7f <= r && r <= 0x9f {
		return '?'
	}
	return r
}

// changes matches the changed entries of an action on the resource base.
type changes struct {
	search *match.Search
	base   match.Path
	ends   []int // of each of base's segments, in its text
	below  func(keep int, rest []string)
}

// read matches an entry in every way that it can be meant: "a:b" may be a resource, or a file in
// the action's directory. It reports whether there was any.
func (c *changes) read(entry string) bool {
	if file, isFile := strings.CutPrefix(entry, "file:/"); isFile || strings.HasPrefix(entry, "/") {
		return c.resource("file:" + path.Clean("/"+file))
	}
	asResource := strings.Contains(entry, ":") && c.resource(entry)
	return c.relative(entry) || asResource
}

func (c *changes) resource(text string) bool {
	_, err := contract.ParseResource(text)
	if err == nil {
		c.search.Names(match.Split(text))
	}
	return err == nil
}

// relative is resource for the entry joined to base. It takes no longer for a longer base.
func (c *changes) relative(entry string) bool {
	rest, keep := path.Clean(entry)+"/", len(c.base.Segments)
	for ; strings.HasPrefix(rest, "../"); keep-- {
		rest = rest[len("../"):]
	}
	rest = strings.TrimSuffix(strings.TrimPrefix(rest, "./"), "/")
	root, slashes := c.base.Scheme+":", keep
	if c.base.Scheme == "file" {
		root, slashes, keep = "file:/", slashes+1, max(keep, 0)
	}
	switch {
	case keep <= 0:
		return keep == 0 && c.resource(root+rest)
	case rest == "":
		c.below(keep, nil)
		return true
	case c.ends[keep-1]+1+len(rest) > match.MaxBytes || slashes+strings.Count(rest, "/") > match.MaxSlashes:
		return false
	}
	_, err := contract.ParseResource(root + "x/" + rest) // "x" stands for the part of base, which is valid
	if err == nil {
		c.below(keep, strings.Split(rest, "/"))
	}
	return err == nil
}
