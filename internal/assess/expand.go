package assess

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// An expanded word is a string in which these control characters stand for
// what only run time knows. Input that contains one does not parse.
const (
	computed = "\x00" // any text
	wildcard = "\x01" // any text within one path segment, from a glob
	below    = "\x02" // nothing, or "/" and any path, from find
	harmless = "\x03" // any text but a flag or code, such as $HOME or a number
	anyWords = "\x04" // any text, split into any number of words
	// optional encloses the paths that a substitution prints, which may be none or many.
	optional = "\x05"

	unresolvable = computed + harmless + anyWords + optional
	maxBraces    = 64 // "{" in one word
	// substitutedFile stands for the name of a process substitution.
	substitutedFile = "/dev/fd/63"
)

func literal(word string) bool {
	for i := range len(word) {
		if word[i] <= optional[0] {
			return false
		}
	}
	return true
}

func numeric(word string) bool { return strings.Trim(word, "0123456789 "+harmless) == "" }

// arbitrary reports whether part of word could be any text at all.
func arbitrary(word string) bool { return strings.ContainsAny(word, computed+anyWords+optional) }

// mayHideFlag reports whether word could turn out to be, or to contain, a flag.
func mayHideFlag(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return strings.HasPrefix(word, computed) || strings.Contains(word, anyWords) ||
		strings.HasPrefix(word, "-") && strings.ContainsAny(name, computed+wildcard)
}

// An expansion collects the fields of words.
type expansion struct {
	*walker
	state *state
	// split is false where the shell neither splits nor globs, as in an assignment.
	split   bool
	done    []string
	current []byte
	started bool
}

// fields expands the words of a command, and assesses the commands inside them.
func (w *walker) fields(words []*syntax.Word, s *state) []string {
	e := expansion{walker: w, state: s, split: true, done: make([]string, 0, len(words))}
	for _, word := range words {
		if lit, ok := word.Parts[0].(*syntax.Lit); ok && len(word.Parts) == 1 && !strings.ContainsAny(lit.Value, `\*?[{~`) {
			w.limits.step(1)
			w.limits.spend(len(lit.Value))
			e.done = append(e.done, lit.Value)
			continue
		}
		for _, alternative := range e.braces(word) {
			e.word(alternative)
			e.endField()
		}
	}
	return e.done
}

// text expands a word to one string.
func (w *walker) text(word *syntax.Word, s *state) string {
	if word == nil {
		return ""
	}
	e := expansion{walker: w, state: s}
	e.word(word)
	return string(e.current)
}

func (w *walker) document(r *syntax.Redirect, s *state) string {
	if r.Hdoc == nil {
		return ""
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return r.Hdoc.Lit()
	}
	e := expansion{walker: w, state: s}
	e.quoted(r.Hdoc.Parts, "$`\\")
	return string(e.current)
}

func (e *expansion) braces(word *syntax.Word) []*syntax.Word {
	opening, size := 0, 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opening += strings.Count(lit.Value, "{")
			size += len(lit.Value)
		}
	}
	if opening > maxBraces || opening > 0 && size > maxPathBytes {
		panic(giveUp(reasonTooComplex))
	}
	split := *word // SplitBraces changes its argument, and a loop comes back to it
	if opening == 0 || !syntax.SplitBraces(&split) {
		return []*syntax.Word{word}
	}
	var words []*syntax.Word
	for alternative, err := range expand.BracesSeq(nil, &split) {
		if err != nil {
			panic(giveUp(reasonTooComplex))
		}
		e.limits.step(opening + len(alternative.Parts))
		words = append(words, alternative)
	}
	return words
}

func (e *expansion) add(text string) {
	e.limits.spend(len(text))
	e.current, e.started = append(e.current, text...), true
}

func (e *expansion) endField() {
	if e.started {
		e.limits.step(1)
		e.done = append(e.done, resolveOptional(string(e.current)))
	}
	e.current, e.started = e.current[:0], false
}

// resolveOptional accepts a substitution's paths only as a word of their own. Joined to
// other text they could be any path: with none found, "$(find b)/etc" is /etc.
func resolveOptional(field string) string {
	switch pieces := strings.Split(field, optional); {
	case len(pieces) == 1:
		return field
	case len(pieces) == 3 && pieces[0] == "" && pieces[2] == "":
		return pieces[1]
	}
	return anyWords
}

func (e *expansion) word(word *syntax.Word) {
	for i, part := range word.Parts {
		e.limits.step(1)
		switch p := part.(type) {
		case *syntax.Lit:
			e.unquoted(p.Value, i == 0, i == len(word.Parts)-1)
		case *syntax.SglQuoted:
			if p.Dollar {
				e.add(unescape(p.Value))
			} else {
				e.add(p.Value)
			}
		case *syntax.DblQuoted:
			e.quoted(p.Parts, "$`\\\"")
		case *syntax.ExtGlob:
			if strings.ContainsAny(p.Pattern.Value, "$`<>") {
				e.opaque(reasonComputedCommand) // the parser leaves substitutions here unparsed
			}
			if e.split && strings.Contains("|"+p.Pattern.Value, "|.") {
				e.opaque(reasonComputedArg) // unlike a wildcard, it matches hidden files
			}
			e.add(wildcard)
		default:
			e.addSplit(e.value(part))
		}
	}
}

// unescape expands $'...'.
func unescape(text string) string {
	out, _, err := expand.Format(nil, text, nil)
	if err != nil || !literal(out) || strings.Contains(text, `\c`) {
		return computed
	}
	return out
}

// unquoted adds literal text, which may be the first or the last part of its word.
func (e *expansion) unquoted(text string, first, last bool) {
	tilde := func(rest string) {
		if first && (strings.HasPrefix(rest, "/") || rest == "" && last) {
			e.add(e.home(*e.state))
		} else {
			e.add(harmless)
		}
	}
	if len(e.current) == 0 && strings.HasPrefix(text, "~") {
		text = text[1:]
		tilde(text)
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			e.add(text[i : i+1])
		case c == '~' && i > 0 && text[i-1] == '=' && syntax.ValidName(text[:i-1]):
			tilde(text[i+1:]) // bash expands of=~/x too
		default:
			e.addGlobbed(text[i : i+1])
		}
	}
}

// addGlobbed adds one unquoted byte.
func (e *expansion) addGlobbed(c string) {
	if e.split && (c == "*" || c == "?") {
		c = wildcard
	}
	if e.split && c == "]" {
		segment := e.current[max(0, len(e.current)-maxPathBytes):]
		e.limits.step(1 + len(segment)/256)
		if i := strings.LastIndexByte(string(segment), '/'); i >= 0 {
			segment = segment[i:]
		}
		if open := slices.Index(segment, '['); open >= 0 && open < len(segment)-1 {
			e.current, c = e.current[:len(e.current)-len(segment)+open], wildcard
		} else if slices.Contains(segment, wildcard[0]) {
			c = wildcard // the second bracket of [[:alpha:]]
		}
	}
	e.add(c)
}

func (e *expansion) addSplit(value string) {
	if !e.split {
		e.add(value)
		return
	}
	value = e.recorder.runner.hideSpaced(value)
	for i := range len(value) {
		switch c := value[i : i+1]; c {
		case " ", "\t", "\n":
			e.limits.spend(1)
			e.endField()
		case computed:
			e.add(anyWords)
		default:
			e.addGlobbed(c)
		}
	}
}

func (e *expansion) quoted(parts []syntax.WordPart, escapable string) {
	e.started = true
	for _, part := range parts {
		e.limits.step(1)
		lit, ok := part.(*syntax.Lit)
		if !ok {
			e.add(e.value(part))
			continue
		}
		text := lit.Value
		for {
			before, after, escaped := strings.Cut(text, `\`)
			if e.add(before); !escaped {
				break
			}
			if after != "" && strings.IndexByte(escapable, after[0]) >= 0 {
				e.add(after[:1])
				text = after[1:]
			} else {
				e.add(`\`)
				text = after
			}
		}
	}
}

// value expands a part that is not a literal.
func (e *expansion) value(part syntax.WordPart) string {
	switch p := part.(type) {
	case *syntax.ParamExp:
		return e.parameter(p, e.state)
	case *syntax.CmdSubst:
		if p.TempFile || p.ReplyVar {
			e.opaque(reasonComputedCommand) // these change the shell that they run in
		}
		e.usesOutput = true
		e.list(p.Stmts, *e.state)
		switch out := e.stdout; {
		case printsDocument(p.Stmts) && e.tracker.lookup(*e.state, "cat()") == nil:
			return strings.TrimRight(out.text, "\n")
		case out.kind == plainWords:
			return harmless
		case out.kind != fromItems || len(out.items) != 1:
		case strings.Contains(out.items[0], below):
			return optional + out.items[0] + optional
		case out.certain:
			return out.items[0]
		}
	case *syntax.ProcSubst:
		outer := e.stdin
		e.stdin = stream{kind: piped}
		e.list(p.Stmts, *e.state)
		e.stdin = outer
		return substitutedFile
	case *syntax.ArithmExp:
		e.arithmetic(p, e.state)
		return harmless
	default:
		e.opaque(reasonParseError)
	}
	return computed
}

// printsDocument reports whether stmts is just "cat <<WORD", the usual way to write an argument of several lines.
func printsDocument(stmts []*syntax.Stmt) bool {
	if len(stmts) != 1 || len(stmts[0].Redirs) != 1 || stmts[0].Background {
		return false
	}
	call, ok := stmts[0].Cmd.(*syntax.CallExpr)
	r := stmts[0].Redirs[0]
	return ok && len(call.Assigns) == 0 && len(call.Args) == 1 && call.Args[0].Lit() == "cat" && r.Op == syntax.Hdoc && r.N == nil
}
