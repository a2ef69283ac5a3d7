package stakes

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/assess/argv"
)

// A search is the expression of a call of find. Only names, paths, types and depths are tested: any other
// test may pass or fail. So it chooses every file that find would, and perhaps more.
type search struct {
	start              string // as it is written
	expression         test
	minDepth, maxDepth int
	// trees says that a folder that is chosen goes with all that is in it.
	trees bool

	words  []string // yet to be parsed
	acts   bool     // it has an action, and so prints nothing by itself
	prunes bool
}

// A candidate is a file that is being tested.
type candidate struct {
	fs.DirEntry
	path           string
	chosen, pruned bool
}

// A test reports whether it may pass and whether it may fail. certain says that it is sure to be reached.
type test func(c *candidate, certain bool) (passes, fails bool)

// searchOf returns the search that chooses a change's files, or nil if any of them may be chosen.
func (m *measurement) searchOf(c assess.Change) (*search, error) {
	if !c.Found || c.Call < 0 {
		return nil, nil
	}
	at, call := c.Call, m.Calls[c.Call]
	if call.Program != "find" {
		at = m.Callers[at]
	}
	if at > 0 && m.Calls[at].Program == "xargs" && passesItems(m.Calls[at].Args) {
		at--
	}
	if at < 0 || m.Calls[at].Program != "find" {
		return nil, nil
	}
	args := m.Calls[at].Args
	if slices.Contains(args, "-L") || slices.Contains(args, "-H") || slices.Contains(args, "-follow") {
		return nil, errUnmeasured
	}
	starts := slices.IndexFunc(append(slices.Clone(args), "-"), func(arg string) bool { return strings.HasPrefix(arg, "-") || arg == "(" || arg == "!" })
	if !oneOf(call.Program, "find rm rmdir unlink") {
		return nil, nil
	}
	s := &search{words: args[starts:], maxDepth: 1 << 30, trees: call.Program == "rm", prunes: !slices.Contains(args, "-delete") && !slices.Contains(args, "-depth")}
	switch {
	case starts == 0:
		s.start = "."
	case starts == 1 && !strings.Contains(args[0], argv.Wildcard):
		s.start = args[0]
	}
	s.expression = s.parseOr()
	if s.words == nil || len(s.words) > 0 {
		return nil, nil
	}
	return s, nil
}

// passesItems reports whether xargs gives its command each path as it is.
func passesItems(args []string) bool {
	for i, arg := range args {
		if !oneOf(arg, "-0 -r --null --no-run-if-empty -I{} {}") && (arg != "-I" || i+1 == len(args) || args[i+1] != "{}") {
			return !strings.HasPrefix(arg, "-") && !slices.ContainsFunc(args[i:], holdsPlaceholder)
		}
	}
	return false
}

func holdsPlaceholder(word string) bool { return word != "{}" && strings.Contains(word, "{}") }

func (s *search) measure(m *measurement, root string) error {
	if m.disposable(root) {
		return nil
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return absentIsFine(err)
		}
		if entry.IsDir() && m.regenerated(path) {
			return fs.SkipDir
		}
		depth := strings.Count(path[len(root):], "/")
		c := &candidate{DirEntry: entry, path: s.start}
		if depth > 0 {
			c.path = strings.TrimSuffix(s.start, "/") + path[len(root):]
		}
		if depth >= s.minDepth {
			passes, _ := s.expression(c, true)
			c.chosen = c.chosen || passes && !s.acts
		}
		switch {
		case !entry.IsDir() && c.chosen:
			return m.loseFile(path, entry)
		case entry.IsDir() && c.chosen && s.trees:
			m.fail(m.loseTree(path))
			return fs.SkipDir
		case entry.IsDir() && (depth >= s.maxDepth || c.pruned):
			return fs.SkipDir
		}
		return m.ctx.Err()
	})
}

// take removes the next word if it is one of these.
func (s *search) take(words string) bool {
	ok := len(s.words) > 0 && oneOf(s.words[0], words)
	if ok {
		s.words = s.words[1:]
	}
	return ok
}

func (s *search) parseOr() test {
	left := s.parseAnd()
	if !s.take("-o -or") {
		return left
	}
	return not(and(not(left), not(s.parseOr())))
}

func (s *search) parseAnd() test {
	if len(s.words) == 0 || oneOf(s.words[0], "-o -or )") {
		return always
	}
	left := s.parseTerm()
	s.take("-a -and")
	return and(left, s.parseAnd())
}

func always(*candidate, bool) (passes, fails bool) { return true, false }
func either(*candidate, bool) (passes, fails bool) { return true, true }

func not(t test) test {
	return func(c *candidate, certain bool) (passes, fails bool) {
		fails, passes = t(c, certain)
		return passes, fails
	}
}

func and(left, right test) test {
	return func(c *candidate, certain bool) (bool, bool) {
		passes, fails := left(c, certain)
		if !passes {
			return false, true
		}
		passes, rightFails := right(c, certain && !fails)
		return passes, fails || rightFails
	}
}

func exactly(holds func(*candidate) bool) test {
	return func(c *candidate, _ bool) (passes, fails bool) {
		passes = holds(c)
		return passes, !passes
	}
}

func choose(c *candidate, _ bool) (passes, fails bool) {
	c.chosen = true
	return true, true
}

// parseTerm sets words to nil at what it does not understand.
func (s *search) parseTerm() test {
	switch {
	case s.take("! -not"):
		return not(s.parseTerm())
	case s.take("("):
		if inner := s.parseOr(); s.take(")") {
			return inner
		}
	case s.take("-delete -print -print0"):
		s.acts = true
		return choose
	case s.take("-exec -ok"):
		// The command must get the path as it is, and nothing made from it.
		end := slices.IndexFunc(s.words, func(word string) bool { return word == ";" || word == "+" })
		if end >= 0 && !slices.ContainsFunc(s.words[:end], holdsPlaceholder) {
			s.words, s.acts = s.words[end+1:], true
			return choose
		}
	case s.take("-prune"):
		return func(c *candidate, certain bool) (passes, fails bool) {
			c.pruned = c.pruned || certain && s.prunes
			return true, false
		}
	case s.take("-depth -xdev -mount -true"):
		return always
	case s.take("-empty"):
		return func(c *candidate, _ bool) (passes, fails bool) {
			info, err := c.Info()
			return err != nil || c.IsDir() || info.Size() == 0, true
		}
	case len(s.words) >= 2:
		name, value := s.words[0], s.words[1]
		if t := s.valueTest(name, value); t != nil && !strings.ContainsAny(value, argv.Unknown+argv.Wildcard) {
			s.words = s.words[2:]
			return t
		}
	}
	s.words = nil
	return either
}

var patternToRegexp = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func (s *search) valueTest(name, value string) test {
	switch name {
	case "-name", "-iname", "-path", "-ipath":
		flags, byPath := "(?s)", strings.HasSuffix(name, "path")
		if name[1] == 'i' {
			flags = "(?is)"
		}
		pattern, err := regexp.Compile(flags + "^" + patternToRegexp.Replace(regexp.QuoteMeta(value)) + "$")
		if err != nil || strings.ContainsAny(value, `[\`) || s.start == "" && byPath {
			return either
		}
		return exactly(func(c *candidate) bool {
			if byPath {
				return pattern.MatchString(c.path)
			}
			return pattern.MatchString(filepath.Base(c.path)) || c.path == "" && pattern.MatchString(c.Name())
		})
	case "-type":
		if kind, ok := map[string]fs.FileMode{"f": 0, "d": fs.ModeDir, "l": fs.ModeSymlink}[value]; ok {
			return exactly(func(c *candidate) bool { return c.Type() == kind })
		}
		return either
	case "-maxdepth", "-mindepth":
		depth, err := strconv.Atoi(value)
		if err != nil {
			return nil
		}
		if name == "-maxdepth" {
			s.maxDepth = depth
		} else {
			s.minDepth = depth
		}
		return always
	}
	if oneOf(name, "-mtime -mmin -ctime -cmin -atime -amin -newer -newermt -size -user -group -perm -regex -iregex -links") {
		return either
	}
	return nil
}
