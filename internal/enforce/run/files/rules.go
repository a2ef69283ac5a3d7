package files

import (
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/match"
)

const anyDepth = "**"

// A protection says what cannot be done with a file. The higher one includes the lower.
type protection int

const (
	readOnly protection = iota + 1
	unreadable
)

// A rule is what remains of a prohibition's pattern, in lower case, at some folder.
type rule struct {
	rest       []string
	protection protection
}

// rules match a path one name at a time, as a search meets them. They agree with contract.Selector's Names.
type rules []rule

// fileRules returns the rules of the prohibitions on files, as they are above the root folder.
func fileRules(prohibitions []contract.Prohibition) (all rules) {
	for _, p := range prohibitions {
		selector, err := contract.ParseSelector(p.ID)
		_, pattern, _ := strings.Cut(p.ID, ":")
		if err != nil || !strings.HasPrefix(pattern, "file:") {
			continue
		}
		switch rest := match.Split(pattern).Folded().Segments; selector.Kind {
		case contract.SelectResource:
			all = all.with(rule{rest, unreadable})
		case contract.SelectWrite, contract.SelectChange:
			all = all.with(rule{rest, readOnly})
		default:
		}
	}
	return all
}

func (r rule) recursive() bool { return len(r.rest) > 0 && r.rest[0] == anyDepth }

// with adds r, and what follows its leading "**", which may match nothing.
func (rs rules) with(more ...rule) rules {
	for _, r := range more {
		for !slices.ContainsFunc(rs, func(o rule) bool { return o.protection == r.protection && slices.Equal(o.rest, r.rest) }) {
			if rs = append(slices.Clip(rs), r); !r.recursive() {
				break
			}
			r.rest = r.rest[1:]
		}
	}
	return rs
}

// advanced returns the rules that name itself takes a step further.
func (rs rules) advanced(name string) (next rules) {
	folded := match.Literal(strings.ToLower(name))
	for _, r := range rs {
		if len(r.rest) > 0 && !r.recursive() && match.NewGlob(r.rest[0]).Covers(folded) {
			next = next.with(rule{r.rest[1:], r.protection})
		}
	}
	return next
}

// inherited returns the rules that hold at every depth below.
func (rs rules) inherited() (next rules) {
	// In most folders each rule is a "**" or what follows one.
	unchanged := true
	for i, r := range rs {
		unchanged = unchanged && (r.recursive() || i > 0 && rs[i-1].recursive() && rs[i-1].protection == r.protection && slices.Equal(rs[i-1].rest[1:], r.rest))
	}
	if unchanged {
		return rs
	}
	for _, r := range rs {
		if r.recursive() {
			next = next.with(r)
		}
	}
	return next
}

// at returns the rules at an absolute path.
func (rs rules) at(path string) rules {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		rs = rs.inherited().with(rs.advanced(name)...)
	}
	return rs
}

// atMany returns at for many paths, which works out the folders that they share only once.
func (rs rules) atMany() (at func(path string) rules) {
	known := map[string]rules{"": rs}
	at = func(path string) rules {
		if _, ok := known[path]; !ok {
			parent := path[:max(strings.LastIndexByte(path, '/'), 0)]
			known[path] = at(parent).at(path[len(parent):])
		}
		return known[path]
	}
	return at
}

// matched returns the protection of the path that the rules are at, or 0.
func (rs rules) matched() (p protection) {
	for _, r := range rs {
		if len(r.rest) == 0 {
			p = max(p, r.protection)
		}
	}
	return p
}

// above returns the rules that may give something below more than the protection p.
func (rs rules) above(p protection) rules {
	spent := func(r rule) bool { return r.protection <= p || len(r.rest) == 0 }
	if !slices.ContainsFunc(rs, spent) {
		return rs
	}
	return slices.DeleteFunc(slices.Clone(rs), spent)
}
