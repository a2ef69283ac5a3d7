// Package shellword parses shell text within a limit on its nesting, and recognises the words that a shell takes as they are written.
package shellword

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Split returns the words of one simple command, without their quotes. Its error is a predicate, such as "is empty".
func Split(text string) ([]string, error) {
	file, err := Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("is not a shell command: " + err.Error())
	case len(file.Stmts) == 0:
		return nil, errors.New("is empty")
	}
	stmt := file.Stmts[0]
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	switch {
	case len(file.Stmts) > 1 || !simple || stmt.Background || stmt.Negated:
		return nil, errors.New("is not one simple command; list each command by itself")
	case len(stmt.Redirs) > 0 || len(call.Assigns) > 0:
		return nil, errors.New("has a redirection or an assignment; give only the program and its arguments")
	case slices.ContainsFunc(call.Args, Expands):
		return nil, errors.New("has a variable, a wildcard or a ~, which a shell would expand; write the words out, or quote them")
	}
	return expand.Fields(nil, call.Args...)
}

// Expands reports whether a shell may make more of a word than remove its quotes.
func Expands(word *syntax.Word) bool {
	var bare strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			bare.WriteString(part.Value)
			continue
		case *syntax.SglQuoted:
			if part.Dollar {
				return true
			}
		case *syntax.DblQuoted:
			if part.Dollar || slices.ContainsFunc(part.Parts, func(inner syntax.WordPart) bool { _, ok := inner.(*syntax.Lit); return !ok }) {
				return true
			}
		default:
			return true
		}
		bare.WriteByte('x')
	}
	text := bare.String()
	return strings.ContainsAny(text, "*?[") || strings.HasPrefix(text, "~") || strings.HasPrefix(text, "=") ||
		strings.Contains(text, "=~") || strings.Contains(text, ":~") ||
		strings.Contains(text, "{") && (strings.Contains(text, ",") || strings.Contains(text, ".."))
}
