package hazard

import (
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
)

// quotedText stands for a string, and quotedName for a quoted identifier.
const quotedText, quotedName = "'", `"`

// statements splits SQL into statements of lower-case tokens, without comments. Dialects differ on
// whether a backslash escapes a quote and "#" starts a comment, so mysql chooses.
func statements(text string, mysql bool) (all [][]string) {
	var current []string
	for i := 0; i < len(text); {
		rest, n := text[i:], 1
		switch c := rest[0]; {
		case c == ';':
			all, current = append(all, current), nil
		case c <= ' ' && c > 1:
		case strings.HasPrefix(rest, "--") || c == '#' && mysql:
			n = until(rest, 1, "\n")
		case strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*!"):
			n = until(rest, 2, "*/")
		case c == '\\' || c == '.' && len(current) == 0: // a client's own command
			all, current, n = append(all, current), nil, len(rest)
			if end := strings.IndexAny(rest, "\n;"); end > 0 {
				n = end
			}
		case c == '\'':
			current, n = append(current, quotedText), quoted(rest, mysql)
		case c == '"' || c == '`':
			current, n = append(current, quotedName), quoted(rest, mysql)
		case c == '[' || c == ']': // around a name
		case isWordByte(c):
			for n < len(rest) && (isWordByte(rest[n]) || rest[n] == '.') {
				n++
			}
			current = append(current, strings.ToLower(rest[:n]))
		default:
			current = append(current, rest[:1])
		}
		i += n
	}
	return append(all, current)
}

func isWordByte(c byte) bool {
	return c == '_' || c <= 1 || c >= 0x80 || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9'
}

// until returns the offset after the first end at or after from, or the text's length.
func until(text string, from int, end string) int {
	if i := strings.Index(text[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

// quoted returns the length of the quoted text at the start of text.
func quoted(text string, escapes bool) int {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return i + 1
		}
		if text[i] == '\\' && escapes {
			i++
		}
	}
	return len(text)
}

// sql reads text that may be SQL, and reports whether it found a hazard. Prose has none, since a statement's shape is checked.
func (r *Reader) sql(text string) (found bool) {
	if !r.afford(len(text)) {
		return false
	}
	for _, mysql := range []bool{false, true} {
		if mysql && !strings.ContainsAny(text, `\#`) {
			break
		}
		var pending []Finding // what a rollback would undo
		keep := func() {
			for _, f := range pending {
				r.add(f.Name, f.Extent)
				found = true
			}
			pending = nil
		}
		open := false
		for _, s := range statements(text, mysql) {
			switch {
			case len(s) == 0:
			case s[0] == "begin" && len(s) <= 2 || s[0] == "start" && at(s, 1) == "transaction":
				keep()
				open = true
			case s[0] == "rollback" && open && !slices.Contains(s, "to"):
				pending, open = nil, false
			default:
				if name, extent := statement(s); name != "" {
					pending = append(pending, Finding{Name: name, Extent: extent})
				}
				// In some databases a change of the schema commits.
				if slices.Contains([]string{"commit", "end", "drop", "truncate", "alter", "create", "grant", "revoke"}, s[0]) || !open {
					keep()
					open = false
				}
			}
		}
		keep()
	}
	return found
}

func at(s []string, i int) string {
	if i < 0 || i >= len(s) {
		return ""
	}
	return s[i]
}

func statement(s []string) (name string, extent forecast.Extent) {
	switch s[0] {
	case "explain":
		if !slices.Contains(s[:min(len(s), maxWords)], "analyze") {
			return "", ""
		}
		fallthrough // it runs the statement
	case "with", "do", "begin", "if", "match", "merge":
		for i := 1; i < len(s); i++ {
			if s[0] == "match" && s[i] == "delete" && at(s, 1) == "(" { // Cypher
				return destroys, pick(slices.Contains(s, "where") || slices.Contains(s, "{"), many, all)
			}
			if slices.Contains([]string{"delete", "update", "drop", "truncate"}, s[i]) {
				const longest = 64
				if name, extent = statement(s[i:min(len(s), i+longest)]); name != "" {
					return name, extent
				}
			}
		}
	case "purge", "reset":
		if len(s) > 1 && slices.Contains([]string{"master", "binary", "replica", "slave"}, s[1]) && (len(s) == 2 || s[2] == "logs" || s[2] == "all") {
			return destroys, many
		}
	case "remove": // SurrealQL
		if len(s) == 3 && (in("sql-wholes", s[1]) || s[1] == "table") {
			return destroys, pick(s[1] == "table", many, all)
		}
	case "drop":
		kind := at(s, 1)
		switch {
		case len(s) < 3:
		case in("sql-wholes", kind):
			return destroys, all
		case in("sql-principals", kind):
			return access, one
		case in("sql-collections", kind):
			return destroys, many
		case in("sql-objects", kind):
			return destroys, one
		}
	case "truncate":
		if at(s, 1) == "table" || len(s) == 2 || len(s) > 2 && in("sql-after-table", s[2]) || at(s, 1) == "only" {
			return destroys, many
		}
	case "delete":
		if from := slices.Index(s, "from"); from == 1 && (len(s) == 3 || in("sql-after-table", at(s, 3)) || in("sql-after-table", at(s, 4))) || from == 2 && slices.Contains(s, "join") {
			return destroys, rows(s)
		}
	case "update":
		if set := slices.Index(s, "set"); set > 1 && slices.Contains(s[set:], "=") {
			return destroys, rows(s)
		}
	case "alter":
		switch {
		case in("sql-principals", at(s, 1)) || at(s, 1) == "default" || slices.Contains(s, "disable") && slices.Contains(s, "security"):
			return access, one
		case at(s, 1) == "system":
			return infrastructure, one
		case at(s, 1) == "table":
			for i, word := range s {
				if word == "drop" && !in("sql-attributes", at(s, i+1)) || word == "truncate" || (word == "delete" || word == "update" && at(s, i+2) == "=") && s[i-1] != "on" {
					return destroys, many
				}
			}
		}
	case "grant", "revoke":
		if slices.Contains(s, "to") || slices.Contains(s, "from") {
			return access, pick(slices.Contains(s, "all"), many, one)
		}
	case "create", "insert":
		if in("sql-principals", at(s, 1)) && len(s) > 2 {
			return access, one
		}
		if at(s, 1) == "overwrite" || at(s, 2) == "replace" && at(s, 3) == "table" {
			return destroys, many
		}
	case "select":
		if anyIn("sql-dropping-functions", s) {
			return destroys, many
		}
		if slices.Contains(s, "pg_terminate_backend") {
			return infrastructure, one
		}
	}
	return "", ""
}

// rows is one for a statement whose condition is a single equality on a key, and otherwise many.
func rows(s []string) forecast.Extent {
	depth := 0
	for i, word := range s {
		switch word {
		case "(":
			depth++
		case ")":
			depth--
		case "where":
			if depth == 0 {
				key := at(s, i+1)
				return pick((strings.HasSuffix(key, "id") || in("sql-keys", key)) && at(s, i+2) == "=" && at(s, i+3) != key && !slices.Contains(s[i:], "or"), one, many)
			}
		}
	}
	return many
}
