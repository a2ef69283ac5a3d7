package contract

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed afterwards.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// paths returns every path of up to depth segments from names.
func paths(names []string, depth int) [][]string {
	all := [][]string{{}}
	for i := 0; len(all[i]) < depth; i++ {
		for _, name := range names {
			all = append(all, append(slices.Clone(all[i]), name))
		}
	}
	return all
}

// naiveMatch implements matching as the manual describes it, by plain recursion.
func naiveMatch(pattern, path []string) bool {
	switch {
	case len(pattern) == 0:
		return len(path) == 0
	case pattern[0] == "**":
		return naiveMatch(pattern[1:], path) || len(path) > 0 && naiveMatch(pattern, path[1:])
	case len(path) == 0:
		return false
	}
	for i := range len(path[0]) + 1 {
		for j := i; j <= len(path[0]); j++ {
			if strings.Replace(pattern[0], "*", path[0][i:j], 1) == path[0] {
				return naiveMatch(pattern[1:], path[1:])
			}
		}
	}
	return false
}

var globs = []string{"a", "b", "aa", "ab", "*", "a*", "*a", "*b", "a*a", "a*b"}

func TestInsideAgreesWithBruteForce(t *testing.T) {
	// "z" is in no pattern, so each "*" has a witness that only a "*" matches.
	universe := paths([]string{"a", "b", "aa", "ab", "z", "az", "za", "zb", "aza", "azb"}, 3)
	type candidate struct {
		text    string
		pattern Pattern
		allows  []bool // for each path, reading and then writing
	}
	var candidates []candidate
	for _, fixed := range paths(globs, 2) {
		for _, segments := range [][]string{fixed, append(slices.Clone(fixed), "**")} {
			var matches []bool
			for _, path := range universe {
				matches = append(matches, naiveMatch(segments, path))
			}
			for _, prefix := range []string{"", "read:"} {
				c := candidate{text: prefix + "file:/" + strings.Join(segments, "/")}
				c.pattern = must(ParsePattern(c.text))
				for i, segments := range universe {
					r := Resource{path: path{schemeFile, segments}}
					read, write := matches[i], matches[i] && prefix == ""
					if c.pattern.Allows(r, false) != read || c.pattern.Allows(r, true) != write {
						t.Fatalf("%s is wrong about %v", c.text, segments)
					}
					c.allows = append(c.allows, read, write)
				}
				candidates = append(candidates, c)
			}
		}
	}
	for _, p := range candidates {
		for _, q := range candidates {
			subset := true
			for i := 0; subset && i < len(p.allows); i++ {
				subset = !p.allows[i] || q.allows[i]
			}
			if got := p.pattern.Inside(q.pattern); got != subset {
				t.Fatalf("%s inside %s: got %v, want %v", p.text, q.text, got, subset)
			}
		}
	}
}

func TestSelectorsAgreeWithBruteForce(t *testing.T) {
	names := []string{"a", "b", "aa", "ab", "z"}
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SliceOfN(rapid.SampledFrom(append([]string{"**", "**", "**"}, globs...)), 0, 4).Draw(t, "pattern")
		file := rapid.SliceOfN(rapid.SampledFrom(names), 0, 5).Draw(t, "file")
		selector := must(ParseSelector("write:file:/" + strings.Join(pattern, "/")))
		want := naiveMatch(pattern, file)
		if got := selector.Names(must(ParseResource("file:/" + strings.Join(file, "/")))); got != want {
			t.Fatalf("got %v", got)
		}
		for n := range len(file) + 1 {
			tree := "file:/" + strings.Join(append(slices.Clone(file[:n]), "**"), "/")
			if want && !selector.Touches(must(ParsePattern(tree))) {
				t.Fatalf("changing %s may change the file", tree)
			}
		}
	})
}

func TestSelectorsMatchEquivalentSpellings(t *testing.T) {
	for _, c := range []struct {
		selector, target string
		want             bool
	}{
		{"resource:net:evil.example/**", "net:evil.example:8443/x", true},
		{"resource:net:a.example/admin/**", "net:a.example/%61dmin%2Fusers", true},
		{"resource:net:a.example/admin/**", "net:a.example/ADMIN;a/x", true},
		{"resource:file:/**/.env", "file:/app/.ENV", true},
		{"resource:file:/**/.env", "file:/app/.e*", true},
		{"resource:file:/**/.env", "file:/app/*", false},
		{"resource:file:/**/.env", "file:/app/**", false},
		{"resource:file:/app/keys/k", "file:/app/**", true},
		{"write:file:/**/.env", "file:/app/**", true},
		{"write:file:/app/keys/k", "file:/app/src/**", false},
		{"resource:net:evil.example/**", "net:**", true},
	} {
		if got := must(ParseSelector(c.selector)).Touches(must(ParsePattern(c.target))); got != c.want {
			t.Errorf("%s on %s: got %v", c.selector, c.target, got)
		}
	}
	// This would not end if matching backtracked.
	many := must(ParseSelector("resource:file:" + strings.Repeat("/**/a", 60) + "/b"))
	if many.Names(must(ParseResource("file:" + strings.Repeat("/a", 120)))) {
		t.Error("matched a path with no b")
	}
}

func TestOnlyCanonicalResourcesParse(t *testing.T) {
	for _, good := range []string{"file:/", "file:/a b/é*", "order:1234", "mcp:github/create_issue", "net:a-b.example:8443/x%20y", "net:127.0.0.1", "net:[::1]:81"} {
		must(ParseResource(good))
	}
	for _, bad := range []string{"", "/a", "file:a", "file://a", "file:/a/", "file:/a/./b", "file:/a/../b", "File:/a", "file:/a\n", "order:", "read:file:/a",
		"net:A.example", "net:a.example.", "net:u@a.example", "net:a.example:080", "net:a.example:", "net:2130706433", "net:0x7f.1", "net:127.1", "net:[::ffff:1.2.3.4]",
		"net:a/%2e%2E/b", "net:a/b%2f..%2fc", "net:a/..;x/b", `net:a/b\..\c`, "net:a/b?c", "net:a/%zz", "net:*.example", "file:" + strings.Repeat("/a", 200)} {
		if _, err := ParseResource(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
	for _, bad := range []string{"file:/**/a", "file:/a**", "file:/*a*", "*:a", "net:*.Example/**", "read:read:file:/a"} {
		if _, err := ParsePattern(bad); err == nil {
			t.Errorf("the pattern %q was accepted", bad)
		}
	}
	for _, bad := range []string{"", "all", "effect:delte", "never:x", "program:git push", "program:", "cost:tokens>5", "cost:tokens>=-1", "cost:actions>=1", "write:a"} {
		if _, err := ParseSelector(bad); err == nil {
			t.Errorf("the selector %q was accepted", bad)
		}
	}
}
