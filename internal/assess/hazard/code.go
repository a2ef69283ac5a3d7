package hazard

import (
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/assess/mask"
)

// A codeStatement is what matters of one statement of Python, JavaScript, Ruby, Perl or the like.
type codeStatement struct {
	names []string // in lower case
	// calls are the names that are followed by arguments or follow a dot.
	calls    []string
	texts    []string
	assigned string
	// tests says that it has a negation, a condition or a subscript's range.
	tests bool
}

// codeStatements splits code at the semicolons and line ends outside parentheses.
func codeStatements(code string) (all []codeStatement) {
	var s codeStatement
	depth := 0
	for i := 0; i < len(code); {
		rest, n := code[i:], 1
		switch c := rest[0]; {
		case (c == ';' || c == '\n' && depth <= 0) && s.names != nil:
			all, s = append(all, s), codeStatement{}
		case c == '!' || c == '?' || c == ':' && at(s.names, 0) == "print":
			s.tests = true
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '#' || strings.HasPrefix(rest, "// "):
			n = max(1, until(rest, 1, "\n")-1)
		case strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''"):
			n = until(rest, 3, rest[:3])
			s.texts = append(s.texts, strings.TrimSuffix(rest[3:n], rest[:3]))
		case c == '\'' || c == '"' || c == '`':
			if n = quoted(rest, true); at(s.names, len(s.names)-1) != "require" {
				s.texts = append(s.texts, strings.TrimSuffix(rest[1:n], rest[:1]))
			} else {
				s.names = append(s.names, "")
			}
		case c == '=' && depth == 0 && s.assigned == "":
			s.assigned = at(s.names, len(s.names)-1)
		case isWordByte(c):
			for n < len(rest) && isWordByte(rest[n]) {
				n++
			}
			name := strings.ToLower(rest[:n])
			if s.names = append(s.names, name); i > 0 && code[i-1] == '.' || slices.ContainsFunc([]string{"(", ` "`, " '", " glob"}, func(next string) bool { return strings.HasPrefix(rest[n:], next) }) {
				s.calls = append(s.calls, name)
			}
		}
		i += n
	}
	return append(all, s)
}

// code reads an inline program for the files that it deletes, and the SQL and commands that it runs.
func (r *Reader) code(code string, dirs []string) {
	if !r.afford(codeByteCost * len(code)) {
		return
	}
	statements := codeStatements(code)
	runsSQL := slices.ContainsFunc(statements, func(s codeStatement) bool { return anyIn("code-sql", s.calls) })
	hasClient := slices.ContainsFunc(statements, func(s codeStatement) bool {
		return anyIn("code-clients", s.names)
	})
	paths := map[string]string{} // of variables
	// files leaves out the variables that hold what was read from a path.
	files := map[string]string{}
	for _, s := range statements {
		r.codeWrites(s, files, dirs)
		name := s.path(paths)
		if s.assigned != "" {
			paths[s.assigned] = name
			if delete(files, s.assigned); !anyIn("code-reads", s.calls) {
				files[s.assigned] = s.path(files)
			}
		} else if at(s.names, 0) == "for" {
			paths[at(s.names, 1)] = name + "/" + argv.Wildcard
		}
		if runsSQL {
			for _, text := range s.texts {
				r.sql(text)
			}
		}
		switch {
		case anyIn("code-drops-all", s.calls):
			r.add(destroys, all)
		case anyIn("code-drops", s.calls), slices.Contains(s.calls, "drop") && anyIn("code-stores", s.names),
			anyIn("code-stores", s.names) && (slices.Contains(s.calls, "delete") || slices.Contains(s.calls, "remove")):
			r.add(destroys, many)
		case anyIn("code-drops-one", s.calls):
			r.add(destroys, one)
		case anyIn("code-deletes", s.calls), anyIn("code-file-modules", s.names) && anyIn("code-may-delete", s.calls):
			tree := anyIn("code-trees", s.names)
			r.eachPath(dirs, name, func(full string) {
				if !within(full, newTempFolder) {
					r.deleted(full, tree)
				}
			})
		case anyIn("code-shell", s.calls) || slices.Contains(s.names, "subprocess") && s.texts != nil:
			r.shell(strings.Join(s.texts, " "), false)
		case anyIn("code-reads", s.calls) && anyIn("code-prints", s.names):
			r.eachPath(dirs, name, r.read)
		case anyIn("code-environment", s.names) && (anyIn("code-prints", s.names) || len(statements) == 1 && len(s.calls) == 2) && s.showsSecretVariable():
			r.add(reveals, one)
		case hasClient:
			r.clientCalls(s)
		}
	}
}

// codeWrites finds a statement's write to a file that makes something run later, such as a hook's settings.
// Its path is a variable, its first few strings, or both; the strings after those are the mode and the contents.
func (r *Reader) codeWrites(s codeStatement, files map[string]string, dirs []string) {
	const mostParts = 4
	opens := slices.Contains(s.calls, "open") && anyIn("code-write-modes", s.texts)
	writes := anyIn("code-writes", s.calls) || slices.Contains(s.calls, "write") && anyIn("code-file-modules", s.names)
	if !opens && !writes {
		return
	}
	var names []string
	for _, variable := range s.names {
		if name := files[variable]; name != "" && len(names) < mostParts {
			names = append(names, name)
		}
	}
	for n := range min(len(s.texts), mostParts) {
		start := s
		start.texts = s.texts[:n+1]
		if strings.ContainsAny(s.texts[n], " \n") || in("code-write-modes", s.texts[n]) {
			break
		}
		names = append(names, start.path(nil))
	}
	for _, name := range names {
		r.eachPath(dirs, name, func(full string) {
			if startsLater(full) && r.region(full) != temporary {
				r.add(runsLater, one)
			}
		})
	}
}

func (s codeStatement) showsSecretVariable() bool {
	return !anyIn("code-conceals", s.names) && !s.tests && slices.ContainsFunc(slices.Concat(s.texts, s.calls), func(name string) bool {
		return !strings.Contains(name, " ") && mask.SecretName(name)
	})
}

// clientCalls reads a statement of code that uses a service's client: an HTTP DELETE, or a method such as terminate_instances.
func (r *Reader) clientCalls(s codeStatement) {
	if i := slices.IndexFunc(s.texts, func(text string) bool { return strings.HasPrefix(text, "http") }); i >= 0 {
		if slices.Contains(s.calls, "delete") || slices.Contains(s.texts, "DELETE") {
			r.request(request{method: "delete", url: s.texts[i]})
		}
		return
	}
	for _, call := range s.calls {
		// A bare "delete" or "drop" is as likely to be a map's or a data frame's.
		if words := split(call); len(words) > 1 && (in("destroy", words[0]) || in("send", words[0])) {
			if p := readPhrase(words); p != nil && p.object != "" {
				p.context = append(p.context, "+remote")
				r.judge(p)
			}
		}
	}
}

// newTempFolder stands for a temporary file or folder that the code itself makes.
const newTempFolder = "/tmp/tmp.new"

var codePaths = strings.NewReplacer("$ENV{HOME}", "~", "${process.env.HOME}", "~", "#{Dir.home}", "~", "$HOME", "~", "*", argv.Wildcard)

// path guesses the file that a statement is about, from its strings and variables.
func (s codeStatement) path(variables map[string]string) string {
	var parts []string
	for _, name := range s.names {
		if known := variables[name]; known != "" && name != s.assigned {
			parts = []string{known}
		}
	}
	if anyIn("code-home", s.names) || slices.Contains(s.texts, "HOME") {
		parts = []string{"~"}
	}
	if anyIn("code-new-temp", s.calls) && s.assigned != "" && !slices.Contains(s.names, "dirname") && !slices.Contains(s.names, "parent") {
		return newTempFolder
	}
	for _, text := range s.texts[:min(len(s.texts), maxWords)] {
		switch text = codePaths.Replace(text[:min(len(text), maxNameBytes)]); {
		case in("code-not-paths", text) || text == "HOME":
		case strings.HasPrefix(text, "~"):
			parts = []string{text}
		default:
			parts = append(parts, text)
		}
	}
	if name := strings.Join(parts, "/"); name != "" && len(name) <= 4*maxNameBytes {
		return name
	}
	return argv.Unknown
}
