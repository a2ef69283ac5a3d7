package mcp

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/resource"
)

const (
	schemeFile = "file"
	schemeNet  = "net"

	unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
)

// A template is a resource with arguments in braces, such as "order:{id}".
type template struct {
	scheme string
	// Each argument stands between two literals.
	literals  []string
	arguments []argument
}

func parseTemplate(text string) (*template, error) {
	scheme, rest, ok := strings.Cut(text, ":")
	if !ok || !contract.ValidName(scheme) {
		return nil, errors.New("must start with a scheme, as in order:{id}, file:{path} or net:{url}")
	}
	t := &template{scheme: scheme}
	for more := true; more; {
		var literal, name string
		literal, rest, more = strings.Cut(rest, "{")
		name, rest, ok = strings.Cut(rest, "}")
		if more != ok || strings.Contains(literal, "}") {
			return nil, errors.New("has an unmatched brace")
		}
		if t.literals = append(t.literals, literal); more {
			a, err := parseArgument(name)
			if err != nil {
				return nil, fmt.Errorf("has {%.64s}, which %w", name, err)
			}
			t.arguments = append(t.arguments, a)
		}
	}
	sample := strings.Join(t.literals, "1")
	if scheme == schemeNet {
		sample = strings.Join(t.literals, "x")
	}
	if _, err := contract.ParseResource(scheme + ":" + sample); err != nil && (scheme != schemeFile || sample == "") {
		return nil, err
	}
	return t, nil
}

// fill names the resource of one call. Relative paths count from dir.
func (t *template) fill(arguments object, dir string) (string, error) {
	whole := len(t.arguments) == 1 && t.literals[0]+t.literals[1] == ""
	if whole && (t.scheme == schemeFile || t.scheme == schemeNet) {
		text, err := t.arguments[0].text(arguments)
		switch {
		case err != nil:
			return "", err
		case t.scheme == schemeFile:
			return fileResource(dir, text)
		}
		return resource.URL(text)
	}
	rest := t.literals[0]
	for i, a := range t.arguments {
		segment, err := t.segment(a, arguments)
		if err != nil {
			return "", err
		}
		rest += segment + t.literals[i+1]
	}
	switch t.scheme {
	case schemeFile:
		return fileResource(dir, rest)
	case schemeNet:
		return resource.URL("https://" + rest)
	}
	return t.scheme + ":" + rest, nil
}

// segment returns an argument that remains a single segment, even if the server trims
// it or puts it in a path or a URL.
func (t *template) segment(a argument, arguments object) (string, error) {
	value, err := a.value(arguments)
	if err != nil {
		return "", err
	}
	text, isText := textOf(value)
	if !isText {
		// A number that follows the rules for ids has only one representation.
		if text, isText = idKey(value); !isText {
			return "", a.errorf("must be a string or a plain integer")
		}
	}
	switch {
	case text == "" || text != strings.TrimSpace(text):
		return "", a.errorf("is empty, or has space around it")
	case text == "." || strings.Contains(text, "..") || strings.ContainsAny(text, `/\%?#`):
		return "", a.errorf(`must name one thing: not ".", and without "..", "/", "\", "%%", "?" or "#"`)
	case t.scheme == schemeNet && strings.Trim(text, unreserved) != "":
		return "", a.errorf(`is part of an address, so it may have only letters, digits and "-._~"`)
	}
	return text, nil
}

// fileResource refuses the paths that servers read in different ways, since the
// argument reaches the server as it was written.
func fileResource(dir, name string) (string, error) {
	if strings.HasPrefix(name, "~") || strings.HasPrefix(strings.ToLower(name), "file:") || name != strings.TrimSpace(name) {
		return "", fmt.Errorf(`the path %.200q starts with "~" or "file:", or has space around it; give the plain path`, name)
	}
	real, err := resource.File(dir, name)
	if err != nil {
		return "", err
	}
	cleaned := filepath.Clean(name)
	if !filepath.IsAbs(name) {
		cleaned = filepath.Join(dir, name)
	}
	if other, err := resource.File(dir, cleaned); err != nil || other != real {
		return "", fmt.Errorf(`the path %.200q has ".." after a symbolic link, so it could mean two files; give the real path`, name)
	}
	return real, nil
}
