package hazard

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
)

// kinds are the facts that a program or a tool's server stands for, by its name and the words of a longer one.
func kinds(name string, words []string) (facts []string) {
	names := append(slices.DeleteFunc(words, func(word string) bool { return in("ordinary-words", word) }), name)
	for _, kind := range []string{"data", "infrastructure", "secret", "identity", "publishing", "messaging", "payment"} {
		if anyIn(kind+"-programs", names) {
			facts = append(facts, "+"+kind)
		}
	}
	return facts
}

// breadth is the extent that a command's flags and patterns ask for.
func (c *command) breadth() forecast.Extent {
	switch {
	case c.has("all", "all-namespaces", "everything", "all-databases", "all-topics", "all-versions"):
		return all
	case c.has("recursive", "r", "R", "selector", "prefix", "prune", "cascade") || slices.ContainsFunc(c.Args, isPattern):
		return many
	}
	return one
}

func isUnknown(word string) bool { return strings.Contains(word, argv.Unknown) }
func isPattern(word string) bool { return strings.ContainsAny(word, "*"+argv.Wildcard) }

// subcommand returns what an operand says if it could be a subcommand, a task or a script.
func subcommand(text string) string {
	if text == "" || len(text) > maxNameBytes || strings.ContainsAny(text, " \t\n={(") || strings.Contains(text, "://") {
		return ""
	}
	if name := programName(text); name != strings.ToLower(path.Base(text)) && !strings.Contains(text, "@") {
		return name
	}
	if extension := path.Ext(text); extension != "" && !in("verbs", extension[1:]) && !in("nouns", extension[1:]) || text[0] == '.' {
		return ""
	}
	if kind, rest, ok := strings.Cut(text, "/"); ok {
		if (in("nouns", kind) || in("yields", kind)) && (in("destroy", rest) || in("tidy", rest) || in("undo", rest)) {
			return text // migrate/fresh
		}
		return pickNoun(kind) // deployment/web
	}
	return text
}

func pickNoun(word string) string {
	if in("nouns", singular(word)) && !in("verbs", word) {
		return word
	}
	return ""
}

// isAdminProgram reports whether a program is named as the tools that operate a service usually are.
func isAdminProgram(name string) bool {
	return !in("local-admin-programs", name) &&
		slices.ContainsFunc([]string{"ctl", "adm", "admin"}, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// facts are what verbs.txt may ask about a command, beside its words.
func (r *Reader) facts(c *command) (facts []string) {
	facts = kinds(c.name, tokens(c.name))
	if in("task-runners", c.name) { // as in "npm run prisma:reset"
		for _, o := range c.operands[:min(len(c.operands), 2)] {
			if words := tokens(subcommand(o.text)); len(words) > 1 && o.after == "" {
				facts = append(facts, kinds("", words)...)
			}
		}
	}
	if isAdminProgram(c.name) {
		facts = append(facts, "+admin")
	}
	if c.hasAny("confirm-flags") || c.hasAny("commit-flags") || c.has("y") {
		facts = append(facts, "+force")
	}
	if r.inProduction(c) {
		facts = append(facts, "+production")
	}
	if in("task-runners", c.name) || strings.Contains(c.Program, ".") {
		facts = append(facts, "+script")
	} else if !in("active-programs", c.name) {
		facts = append(facts, "+unlisted")
	}
	if strings.Contains(c.Program, ".") {
		facts = append(facts, "+scriptfile")
	}
	if c.has("all", "all-namespaces") {
		facts = append(facts, "+all")
	}
	if slices.ContainsFunc(c.operands, func(o operand) bool { return strings.HasPrefix(o.text, "/dev/") && pathIn("disks", o.text) }) {
		facts = append(facts, "+disk")
	}
	return facts
}

// byVerbs judges a command that no rule covers by its name, its subcommands and its flags.
func (r *Reader) byVerbs(c *command) {
	facts := r.facts(c)
	manages := slices.Contains(facts, "+data") || slices.Contains(facts, "+infrastructure") || slices.Contains(facts, "+admin")
	breadth := c.breadth()
	judge := func(names ...string) (verb string, judged bool) {
		p := readPhrase(names)
		if p == nil {
			return "", false
		}
		if p.context = append(p.context, facts...); rank(breadth) > rank(p.breadth) {
			p.breadth = breadth
		}
		return p.verb, r.judge(p)
	}
	var sure, possible []string
	if !in("active-programs", c.name) {
		own := path.Base(c.Program)
		if own = own[:min(len(own), len(c.name))]; !strings.EqualFold(own, c.name) {
			own = c.name
		}
		sure, possible = []string{own}, []string{own}
	}
	first := len(sure)
	for _, o := range c.operands {
		word := subcommand(o.text)
		switch {
		case word == "":
		case o.after == "" || in("action-flags", o.after):
			sure, possible = append(sure, word), append(possible, word)
		case len(sure) == first && !in("text-flags", o.after):
			possible = append(possible, word)
		}
	}
	if in("multiple-targets", c.name) {
		for _, target := range sure {
			judge(target)
		}
		if !in("subcommand-targets", c.name) {
			return
		}
	}
	// A verb in the program's name gives way to a subcommand that only reports: deploy.sh status.
	if last := at(sure, len(sure)-1); first == 1 && len(sure) > 1 && (in("reports", last) || last == "list") && !in("settings", last) &&
		readPhrase(sure[1:len(sure)-1]) == nil {
		return
	}
	verb, judged := judge(sure...)
	if verb == "" {
		verb, judged = judge(possible...)
	}
	for _, f := range c.flags {
		whole := strings.TrimRight(f.name, "0123456789")
		name, _, _ := strings.Cut(whole, "-")
		switch {
		case in("loss-flags", f.name):
			r.add(destroys, many)
		case in("reveal-flags", f.name):
			r.add(reveals, one)
		case judged || in("look", verb) && verb != "build":
		case in("action-flags", f.name) && f.attached:
			judge(append([]string{f.value}, sure[:min(len(sure), maxWords)]...)...)
		case in("verb-flags", name), manages && in("store-verb-flags", name):
			_, judged = judge(append(slices.DeleteFunc(tokens(c.name), func(word string) bool { return in("verbs", word) }), whole)...)
		}
	}
	// Whatever its verb means, the program itself wanted to be told that this is meant.
	confirmed := c.hasAny("confirm-flags") || c.has("execute", "apply", "commit")
	if !judged && !in("look", verb) && !in("package-managers", c.name) &&
		(c.hasAny("commit-flags") || confirmed && (slices.Contains(facts, "+production") || manages && verb == "" && len(sure) > first && !anyIn("setup-commands", sure) && !in("migrators", c.name))) {
		r.add(infrastructure, breadth)
	}
}
