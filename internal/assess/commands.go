package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/table"
)

// maxCommandWork is how many words one line's calls may be compared by. Past it, a rule might match.
const maxCommandWork = 500_000

// certainty is how surely a call matches.
type certainty int

const (
	unmatched certainty = iota
	possible
	matched
)

// A commandRule is a "command:" selector, with how well the calls so far match it.
type commandRule struct {
	words []string
	best  certainty
}

// matchCommands finds the rules that one of a line's calls matches. home is the runner's home folder, if known.
func matchCommands(rules *forecast.CommandRules, calls []argv.Call, home string) *forecast.CommandMatches {
	parsed, byProgram := make([]commandRule, len(rules.Selectors)), map[string][]*commandRule{}
	for i, text := range rules.Selectors {
		program, rest, _ := strings.Cut(strings.TrimPrefix(text, "command:"), " ")
		parsed[i].words, program = strings.Fields(rest), usualName(program)
		byProgram[program] = append(byProgram[program], &parsed[i])
	}
	work := 0
	try := func(program string, args []string, atMost certainty) {
		if work += len(args); work > maxCommandWork {
			for _, rule := range byProgram[program] {
				rule.best = max(rule.best, possible)
			}
			delete(byProgram, program)
			return
		}
		words := readWords(program, args, home)
		for _, rule := range byProgram[program] {
			if work += 1 + len(rule.words)*(1+len(words.globs)+len(words.abbreviations)); work > maxCommandWork {
				rule.best = max(rule.best, possible)
			} else {
				rule.best = max(rule.best, min(words.match(rule.words), atMost))
			}
		}
	}
	for _, call := range calls {
		if byProgram[call.Program] != nil {
			try(call.Program, call.Args, matched)
		}
		if call.Program == "docker-compose" && byProgram["docker"] != nil {
			try("docker", slices.Concat([]string{"compose"}, call.Args), matched)
		}
		// An unknown program may be a wrapper, and an interpreter may run a file that it is given.
		entry := table.Find(call.Program)
		if entry != nil && !runsFiles(entry) {
			continue
		}
		for i, arg := range call.Args {
			if program := usualName(path.Base(arg)); byProgram[program] != nil && (entry == nil || strings.ContainsAny(arg, "./")) {
				try(program, call.Args[i+1:], possible)
			}
		}
	}
	found := &forecast.CommandMatches{MissionDigest: rules.MissionDigest}
	for i, rule := range parsed {
		switch rule.best {
		case matched:
			found.Matched = append(found.Matched, rules.Selectors[i])
		case possible:
			found.Possible = append(found.Possible, rules.Selectors[i])
		}
	}
	return found
}

func runsFiles(entry *table.Command) bool {
	rule := entry.Rule()
	return entry.Name == "." || entry.Name == "source" || rule != nil && (rule.Effects&table.Interpreter != 0 || rule.Traits&table.Stdin != 0)
}

func usualName(program string) string {
	if program != "" {
		if entry := findProgram(program); entry != nil {
			return entry.Name
		}
	}
	return program
}

// match compares a call with the words that follow a rule's program.
func (c *callWords) match(rule []string) certainty {
	result, otherSubcommand := matched, c.runsOtherSubcommand(rule)
	if otherSubcommand && c.program == "git" && c.subs[0].Rule() != nil && c.subs[0].Rule().Effects&table.Network == 0 {
		return unmatched // "git stash push" is no push, whereas "docker container rm" is "docker rm"
	}
	for _, word := range rule {
		switch {
		case c.has(word):
		case c.mayHave(word) && (!otherSubcommand || c.subs[0].HasSubs()):
			result = possible
		default:
			return unmatched
		}
	}
	return result
}

// runsOtherSubcommand reports whether a rule names a subcommand, and the call certainly starts with another.
func (c *callWords) runsOtherSubcommand(rule []string) bool {
	if len(c.subs) == 0 || c.subInDoubt {
		return false
	}
	return slices.ContainsFunc(rule, func(word string) bool { return c.entry.Sub(word) != nil }) &&
		!slices.ContainsFunc(rule, func(word string) bool { return c.entry.Sub(word) == c.subs[0] })
}
