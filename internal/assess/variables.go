package assess

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

func (w *walker) parameter(p *syntax.ParamExp, s *state) string {
	w.limits.enter()
	defer w.limits.exit()
	if p.Param == nil {
		w.opaque(reasonParseError)
		return computed
	}
	name := p.Param.Value
	w.passesNames = w.passesNames || name == "_" // the last argument of the command before
	w.usesAllParameters = w.usesAllParameters || name == "@" || name == "*"
	value := w.tracker.variable(name, *s)
	given := w.inherited(name, *s)
	if given != "" {
		value = given
	}
	whole := !p.Excl && p.Index == nil && p.Slice == nil && p.Repl == nil
	if p.Index != nil {
		value = anyWords
		if word, ok := p.Index.(*syntax.Word); !ok || word.Lit() != "@" && word.Lit() != "*" {
			w.arithmetic(p.Index, s)
		}
	}
	if p.Excl && p.Index == nil && p.Names == 0 {
		w.evaluated(value, *s)
	}
	if p.Slice != nil {
		w.arithmetic(p.Slice.Offset, s)
		w.arithmetic(p.Slice.Length, s)
	}
	if p.Repl != nil {
		w.operand(p.Repl.Orig, s)
		w.operand(p.Repl.With, s)
	}
	if p.Exp != nil {
		operand := w.operand(p.Exp.Word, s)
		switch p.Exp.Op {
		case syntax.AssignUnset, syntax.AssignUnsetOrNull:
			w.setUnknown(name, s)
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
			isDefault := p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull
			// A runner that names its home and no temporary folder has none set.
			if runner := &w.recorder.runner; given == "" && isDefault && name == "TMPDIR" && operand == "/tmp" && runner.Home != "" && w.inherits(name, *s) {
				given = runner.use(operand)
			}
			if given != "" && whole {
				return given
			}
		case syntax.OtherParamOps:
			if operand == "P" {
				w.opaque(reasonComputedCommand) // expands the value as a prompt, substitutions and all
			}
		}
	}
	switch {
	case p.Length:
		return harmless
	case value != anyWords && (p.Excl || p.Slice != nil || p.Repl != nil || p.Exp != nil):
		return computed
	}
	return value
}

func hasSubstitution(text string) bool {
	return strings.Contains(text, "$(") || strings.Contains(text, "`")
}

// operand expands a word inside ${...}, where single quotes do not always
// quote, and where the parser does not look for process substitutions.
func (w *walker) operand(word *syntax.Word, s *state) string {
	text := w.text(word, s)
	if hasSubstitution(text) || strings.Contains(text, "<(") || strings.Contains(text, ">(") {
		w.opaque(reasonComputedCommand)
	}
	return text
}

// arithmetic assesses an expression, or a node that contains expressions.
func (w *walker) arithmetic(node syntax.Node, s *state) {
	if node == nil {
		return
	}
	syntax.Walk(node, func(n syntax.Node) bool {
		var assigned syntax.ArithmExpr
		switch n := n.(type) {
		case nil:
			w.limits.exit()
			return true
		case *syntax.Word:
			w.evaluated(w.text(n, s), *s)
			return false
		case *syntax.UnaryArithm:
			if n.Op == syntax.Inc || n.Op == syntax.Dec {
				assigned = n.X
			}
		case *syntax.BinaryArithm:
			if op := n.Op.String(); strings.HasSuffix(op, "=") && op != "==" && op != "!=" && op != "<=" && op != ">=" {
				assigned = n.X
			}
		}
		if word, ok := assigned.(*syntax.Word); ok {
			w.evaluated(word.Lit(), *s)
			w.tracker.distrustVars = w.tracker.distrustVars || word.Lit() == ""
			w.assign(word.Lit(), harmless, s)
		}
		w.limits.enter()
		return true
	})
}

// evaluated assesses text that bash evaluates as arithmetic or as a variable's
// name. Either runs a substitution in a subscript: x='a[$(rm y)]'; echo $((x)).
func (w *walker) evaluated(text string, s state) {
	if syntax.ValidName(text) {
		b := w.tracker.lookup(s, text)
		if b == nil {
			return
		}
		text = b.value
	}
	switch {
	case hasSubstitution(text):
		w.opaque(reasonComputedCommand)
	case !numeric(strings.TrimPrefix(text, "-")):
		w.tracker.distrustVars = w.tracker.distrustVars || strings.ContainsAny(text, "=+-")
		w.unknown(reasonComputedArg)
	}
}

func (w *walker) test(expr syntax.TestExpr, s *state) {
	w.limits.enter()
	defer w.limits.exit()
	var operands []syntax.TestExpr
	evaluates := false
	switch x := expr.(type) {
	case *syntax.Word:
		w.text(x, s)
	case *syntax.ParenTest:
		operands = append(operands, x.X)
	case *syntax.UnaryTest:
		if word, ok := x.X.(*syntax.Word); ok && x.Op != syntax.TsVarSet {
			if name := w.text(word, s); x.Op != syntax.TsEmpStr && x.Op != syntax.TsNempStr {
				w.recorder.touch(s.dirs, name, forecast.AccessRead, false)
			}
			return
		}
		operands, evaluates = append(operands, x.X), x.Op == syntax.TsVarSet
	case *syntax.BinaryTest:
		operands = append(operands, x.X, x.Y)
		evaluates = strings.Contains("-eq -ne -le -ge -lt -gt", x.Op.String())
	}
	for _, operand := range operands {
		if evaluates {
			w.arithmetic(operand, s)
		} else {
			w.test(operand, s)
		}
	}
}

// assigned expands the right-hand side of an assignment.
func (w *walker) assigned(a *syntax.Assign, s *state) string {
	value := w.text(a.Value, s)
	w.arithmetic(a.Index, s)
	if a.Array != nil {
		for _, element := range a.Array.Elems {
			w.arithmetic(element.Index, s)
			w.recorder.touch(s.dirs, w.text(element.Value, s), forecast.AccessRead, false)
		}
	}
	if a.Append || a.Index != nil || a.Array != nil {
		return computed
	}
	return value
}

func (w *walker) assign(name, value string, s *state) {
	w.tracker.distrustVars = w.tracker.distrustVars || name == "IFS" || name == "PWD" || name == "OLDPWD"
	w.environment(name, value, *s)
	w.tracker.changed(name)
	*s = s.set(name, value)
}

// setUnknown records that a builtin sets or unsets the variable that word names.
func (w *walker) setUnknown(word string, s *state) {
	if !syntax.ValidName(word) {
		w.tracker.distrustVars = true
		w.evaluated(word, *s)
		return
	}
	w.assign(word, computed, s)
}

// environment assesses a variable by what programs do with it.
func (w *walker) environment(name, value string, s state) {
	w.tracker.distrustCd = w.tracker.distrustCd || name == "CDPATH"
	if name == "GLOBIGNORE" || name == "BASHOPTS" {
		w.opaque(reasonEnvironment) // "*" may then match hidden files
	}
	if name == "TMPDIR" || name == "HOME" {
		w.tracker.changed(name)
	}
	if strings.HasPrefix(name, "GIT_") {
		w.tracker.changed(gitVariables)
	}
	w.setting("$env", name, value, s)
}

// setting assesses a named setting by its entry in one of the table's "$" groups.
func (w *walker) setting(group, name, value string, s state) {
	entry := table.Find(group).Sub(name)
	if entry == nil {
		return
	}
	rule := entry.Rule()
	if rule.Effects&table.Unknown != 0 {
		w.unknown(reasonEnvironment)
	}
	outer := w.stdin
	w.stdin = stream{kind: piped} // a pager is fed whatever the program prints
	c := command{walker: w, state: s, does: rule.Action}
	if rule.Args != nil && value != "" {
		c.operands = []string{value}
	}
	c.recordEffects()
	w.stdin = outer
}

func (w *walker) declare(c *syntax.DeclClause, s *state) {
	w.program(c.Variant.Value)
	words := []string{c.Variant.Value}
	w.tracker.distrustVars = w.tracker.distrustVars || c.Variant.Value == "readonly"
	for _, a := range c.Args {
		if a.Name != nil && c.Variant.Value != "export" {
			w.tracker.changed(a.Name.Value) // it may end with its function
		}
		switch {
		case a.Name == nil:
			word := w.text(a.Value, s)
			words = append(words, word)
			w.declareWord(c.Variant.Value, word, s)
		case !a.Naked:
			value := w.assigned(a, s)
			words = append(words, a.Name.Value+"="+value)
			w.assign(a.Name.Value, value, s)
		default:
			if words = append(words, a.Name.Value); c.Variant.Value != "export" {
				w.arithmetic(a.Index, s)
				*s = s.set(a.Name.Value, computed)
			}
		}
	}
	w.noteCall(words, *s)
}

// declareWord assesses an argument of export, declare or local that is not a plain assignment.
func (w *walker) declareWord(builtin, word string, s *state) {
	name, value, assigns := strings.Cut(word, "=")
	switch {
	case word == "-p" || word == "-x" || word == "--":
	case strings.HasPrefix(word, "-") && literal(word):
		// Attributes change what later assignments do: -i evaluates them, -n sends them elsewhere.
		w.tracker.distrustVars = true
		if strings.ContainsAny(word, "in") || builtin == "export" && strings.Contains(word, "f") {
			w.unknown(reasonEnvironment)
		}
	case assigns && syntax.ValidName(name) && !strings.HasPrefix(value, "("):
		w.tracker.changed(name) // it may end with its function
		w.assign(name, value, s)
	default:
		w.setUnknown(word, s)
	}
}
