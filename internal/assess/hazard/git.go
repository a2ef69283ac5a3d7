package hazard

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
)

// gitSubcommand returns what follows git's own flags, or nil.
func gitSubcommand(c *command) *command {
	for _, o := range c.operands {
		if !slices.Contains([]string{"C", "c", "git-dir", "work-tree", "namespace", "config-env"}, o.after) {
			return c.from(o.index)
		}
	}
	return nil
}

// git reads the subcommands whose operands matter. The others are in programs.txt, as git-SUBCOMMAND.
func (r *Reader) git(outer *command) {
	c := gitSubcommand(outer)
	if c == nil {
		return
	}
	if !strings.HasPrefix(c.name, "git-") {
		c.name = "git-" + c.name
	}
	if outer.name = c.name; r.dry(c) { // the files that it uses are judged by this name
		return
	}
	switch c.name {
	case "git-push", "git-send-pack", "git-http-push":
		r.push(c)
	case "git-checkout":
		words := c.words("b", "B", "orphan")
		switch {
		case c.has("f", "force") || slices.Contains(words, "."):
			r.add(discards, all)
		case c.has("", "p", "patch", "ours", "theirs", "pathspec-from-file") || len(words) > 1 || slices.ContainsFunc(words, looksLikePath):
			r.add(discards, pathsExtent(words))
		case c.has("B"):
			r.add(discards, one)
		}
	case "git-restore":
		if !c.has("staged", "S") || c.has("worktree", "W") {
			r.add(discards, pathsExtent(c.words("s", "source")))
		}
	case "git-rm":
		if !c.has("cached", "n") {
			r.add(discards, pathsExtent(c.words()))
		}
	case "git-config":
		words := slices.DeleteFunc(c.words("f", "file", "type"), func(word string) bool { return word == "set" })
		if len(words) > 1 && !c.has("get", "get-all", "get-regexp") && words[0] != "get" {
			if key := strings.ToLower(words[0]); runsProgram(key) && (!strings.HasPrefix(key, "alias.") || strings.HasPrefix(words[1], "!")) {
				r.add(runsLater, pick(c.has("global", "system"), many, one))
			}
		}
	case "git-worktree":
		if words := c.words(); len(words) > 1 && words[0] == "remove" && c.has("f", "force") {
			r.add(discards, many)
			r.eachPath(c.Dirs, words[1], func(full string) { r.deleted(full, true) })
		}
	default:
		r.byRules(c)
	}
}

func runsProgram(key string) bool {
	for pattern := range strings.FieldsSeq(mustHave(lists(), "git-keys").text) {
		if glob(pattern, key) {
			return true
		}
	}
	return false
}

// looksLikePath tells "src/a.go" from a branch or a tag such as "fix/a" and "v1.2".
func looksLikePath(word string) bool {
	extension := strings.TrimPrefix(path.Ext(word), ".")
	return isPattern(word) || strings.HasSuffix(word, "/") || strings.HasPrefix(word, ".") ||
		extension != "" && extension != "x" && extension[0] >= 'a' && !strings.ContainsAny(extension, "-_")
}

func pathsExtent(words []string) forecast.Extent {
	if slices.Contains(words, ".") || slices.Contains(words, ":/") {
		return all
	}
	return pick(len(words) > 0 && len(words) < 3 && path.Ext(words[len(words)-1]) != "" && !isPattern(words[len(words)-1]), one, many)
}

func (r *Reader) push(c *command) {
	if c.has("n") {
		return
	}
	words := c.words("o", "push-option", "repo", "receive-pack", "exec")
	refs := words[min(1, len(words)):]
	anyRef := func(test func(string) bool) bool { return slices.ContainsFunc(refs, test) }
	// git accepts the start of a long flag.
	long := func(name string, shortest int) bool {
		return slices.ContainsFunc(c.flags, func(f flag) bool { return len(f.name) >= shortest && strings.HasPrefix(name, f.name) })
	}
	wide := c.has("all", "branches", "tags") || anyRef(isPattern) || anyRef(func(ref string) bool {
		return in("main-branches", strings.TrimPrefix(ref[strings.LastIndexAny(ref, ":+")+1:], "refs/heads/"))
	})
	switch {
	case long("mirror", 2):
		r.add(rewrites, all)
	case c.has("f", "force") || long("prune", 3) || anyRef(func(ref string) bool { return strings.HasPrefix(ref, "+") }):
		r.add(rewrites, pick(wide, all, many))
	case c.has("d", "deleted") || long("delete", 2) || anyRef(func(ref string) bool { return len(ref) > 1 && ref[0] == ':' }):
		r.add(rewrites, pick(wide, all, pick(len(refs) > 1 || anyRef(isUnknown), many, one)))
	case long("force-with-lease", len("force-w")):
		r.add(rewrites, one)
	case long("tags", 2) || long("follow-tags", 3):
		r.add(publishes, many)
	case anyRef(isTag):
		r.add(publishes, one)
	default:
		r.report.Pushes = true
	}
}

// isTag reports whether a ref is spelled as a tag or a version.
func isTag(ref string) bool {
	version, _, _ := strings.Cut(strings.TrimPrefix(ref, "v"), "-")
	return ref == "tag" || strings.Contains(ref, "refs/tags/") || strings.Contains(version, ".") && strings.Trim(version, "0123456789.") == ""
}
