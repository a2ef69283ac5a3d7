package fsm

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/match"
)

// changedResources is the plain definition of how changed entries are read. It returns nil if one cannot be.
func changedResources(base string, entries []string) (resources []contract.Resource) {
	add := func(text string) {
		if r, err := contract.ParseResource(strings.Map(printable, text)); err == nil {
			resources = append(resources, r)
		}
	}
	scheme, dir, _ := strings.Cut(base, ":")
	for _, entry := range entries {
		before := len(resources)
		if file, isFile := strings.CutPrefix(entry, "file:/"); isFile || strings.HasPrefix(entry, "/") {
			add("file:" + path.Clean("/"+file))
		} else {
			add(entry)
			add(scheme + ":" + path.Join(dir, entry))
		}
		if len(resources) == before {
			return nil
		}
	}
	return resources
}

func TestChangedEntriesAreMatchedAsWholeResourcesWouldBe(t *testing.T) {
	texts := []string{"write:file:/**/b", "write:file:/", "write:file:/a/*", "resource:file:/a/**/a/b/**", "write:file:/a/b", "write:file:/**/*?b",
		"write:net:h/**/b", "write:net:h", "write:net:a/*", "write:net:*/a/b/*", "write:x:a/**/B", "write:x:*", "write:x:a/b"}
	bases := []string{"file:/", "file:/a", "file:/A/b", "net:h:80", "net:h/a%2Fb/c", "x:a", "x:a/b"}
	for _, root := range []string{"file:/a", "net:h", "x:a"} {
		bases = append(bases, root+strings.Repeat("/a", 126), root+"/"+strings.Repeat("a", 4091-len(root)))
	}
	pieces := []string{"a", "a", "b", "B", "..", "..", ".", "", "x:a", "net:h", "file:", "a\nb", "a%2Fb", "%", "b;c", strings.Repeat("a/", 20) + "b"}
	rules, r := parseSelectors(texts, same), rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		base, entries := bases[r.IntN(len(bases))], make([]string, 1+r.IntN(4))
		for i := range entries {
			parts := make([]string, r.IntN(5))
			for j := range parts {
				parts[j] = pieces[r.IntN(len(pieces))]
			}
			entries[i] = strings.Join(parts, "/")
		}
		var want []bool
		if resources := changedResources(base, entries); resources != nil {
			for _, text := range texts {
				selector, err := contract.ParseSelector(text)
				want = append(want, err != nil || slices.ContainsFunc(resources, selector.Names))
			}
		}
		if got := rules.matchChanged(base, entries, nil); !slices.Equal(got, want) {
			t.Fatalf("%q below %.40q: got %v, want %v", entries, base, got, want)
		}
	}
}

func TestOrdinaryChangesAreFarFromTheWorkLimit(t *testing.T) {
	texts := []string{"resource:file:/**/.env", "resource:file:/**/.env.local", "resource:file:/**/.claude/settings*.json", "resource:file:/**/.codex/**",
		"write:file:/**/*.pem", "resource:file:/home/ada/.ssh/**", "write:file:/home/ada/go/bin/cain*", "write:file:/home/ada/app/**/.git/hooks/**"}
	var entries []string
	for i := range 1024 {
		entries = append(entries, fmt.Sprintf("packages/p%d/src/components/part%d/index.tsx", i%20, i))
	}
	rules, meter := parseSelectors(texts, same), match.NewMeter(maxWork/20)
	if named := rules.matchChanged("file:/home/ada/app", entries, meter); named == nil || slices.Contains(named, true) {
		t.Errorf("got %v, with %d units left", named, meter.Left())
	}
	t.Log(maxWork/20-meter.Left(), "units")
}
