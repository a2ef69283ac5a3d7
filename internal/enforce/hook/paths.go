package hook

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/enforce/resource"
	"github.com/cain42/cain/internal/util/lazy"
)

const maxPatternBytes = 4096

// files returns every file that a host could mean by name, nearly always one. Hosts
// clean a path before they open it, and "link/.." then differs from what the kernel
// would resolve it to.
func (c *call) files(dir, name string) (files []string) {
	if name == "" || name[0] == '~' || strings.HasPrefix(name, "file:") || name != strings.Trim(strings.TrimSpace(name), "\uFEFF") {
		c.failf("the path %.200q is empty, starts with ~ or file:, or has space around it; write it out in full", name)
	}
	if c.err != nil {
		return nil
	}
	interpretations := []string{name}
	if c.event.host.decodesPaths {
		if mentioned, ok := strings.CutPrefix(name, "@"); ok {
			// It takes "@/a" and "@\a" for the workspace's file a.
			interpretations = append(interpretations, cmp.Or(strings.TrimLeft(mentioned, `/\`), name), cmp.Or(strings.TrimLeft(mentioned, `@/\`), name))
		}
		for _, interpretation := range interpretations {
			if decoded, err := url.PathUnescape(interpretation); err == nil {
				interpretations = append(interpretations, decoded)
			}
		}
	}
	for _, interpretation := range interpretations {
		interpretation = joinUncleaned(dir, interpretation)
		for _, spelling := range []string{interpretation, filepath.Clean(interpretation)} {
			file, err := resource.FileBy(c.event.view.Resolve, "", spelling)
			if c.fail(err); !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// joinUncleaned is filepath.Join without the cleaning.
func joinUncleaned(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// list reads a folder, and what a pattern names from there.
func (c *call) list(dir, pattern string) {
	dir = cmp.Or(dir, ".")
	c.read(dir)
	c.glob(joinUncleaned(c.dir, dir), pattern, c.readFrom)
}

// grep takes a filter that may list several patterns; those with "!" only exclude.
func (c *call) grep(dir, filter string) {
	c.text("pattern")
	var patterns []string
	for word := range strings.FieldsSeq(filter) {
		if strings.Contains(word, "{") {
			patterns = append(patterns, word)
		} else {
			patterns = append(patterns, strings.Split(word, ",")...)
		}
	}
	read := c.readMatches
	if mode := c.optional("output_mode"); mode == "files_with_matches" || mode == "count" {
		read = c.readFrom // it shows no more of a file that a wildcard matches than "grep -rl" does
	}
	dir = cmp.Or(dir, ".")
	c.read(dir)
	for _, pattern := range patterns {
		if !strings.HasPrefix(pattern, "!") {
			c.glob(joinUncleaned(c.dir, dir), pattern, read)
		}
	}
}

// readMatches reads a pattern, and the dot files that it matches in the folder
// where it starts: to ripgrep, a filter such as ".env*" overrides .gitignore.
func (c *call) readMatches(dir, pattern string) {
	c.readFrom(dir, pattern)
	folder, last := filepath.Split(strings.ReplaceAll(pattern, "**/", ""))
	folder = joinUncleaned(dir, folder)
	entries, _ := c.event.view.ReadDir(folder) // a folder that cannot be listed has no matches
	for _, entry := range entries {
		if matches, _ := filepath.Match(last, entry.Name()); matches && entry.Name()[0] == '.' && !entry.IsDir() {
			c.readFrom(folder, entry.Name())
		}
	}
}

var (
	// escapedLiteral finds a character that only looks like a wildcard: `\.` or `[.]`.
	escapedLiteral = lazy.Regexp(`\\(.)|\[\\?([^]!^])\]`)
	// parentAfterWildcard finds a ".." whose starting point depends on what a wildcard matches.
	parentAfterWildcard = lazy.Regexp(`[*?[(].*[/(|]\.\.([/)|]|$)|[(|]\.\.[/)|]`)
	// braces finds an innermost list of alternatives.
	braces = lazy.Regexp(`\{([^{}]*)\}`)
)

// glob reads a pattern as a path, wildcards and all. Its fixed start is thus
// resolved, and a rule on "**/.env" sees a pattern that ends in that name.
func (c *call) glob(dir, pattern string, read func(dir, pattern string)) {
	if len(pattern) > maxPatternBytes {
		c.failf("the pattern is longer than %d bytes", maxPatternBytes)
	}
	for queue, seen := []string{pattern}, 0; len(queue) > 0 && c.err == nil; queue, seen = queue[1:], seen+1 {
		next := queue[0]
		at := braces().FindStringSubmatchIndex(next)
		plain := escapedLiteral().ReplaceAllString(next, "$1$2")
		switch {
		case seen+len(queue) > maxActions:
			c.failf("the pattern has too many alternatives; split the search")
		case at != nil:
			for choice := range strings.SplitSeq(next[at[2]:at[3]], ",") {
				queue = append(queue, next[:at[0]]+choice+next[at[1]:])
			}
		case parentAfterWildcard().MatchString(plain):
			c.failf(`the pattern %.200q has ".." after a wildcard; name the folder to search instead`, pattern)
		case next != "":
			read(dir, next) // "[x]" may be a folder's real name
			read(dir, plain)
		}
	}
}
