package missionfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/realpath"
)

const maxPathSegments = 128

// ExpandPattern reads an entry of a scope as a mission file in the working directory would. A list gives several patterns.
func ExpandPattern(text string) ([]string, error) { return new(reader).expandPattern(text) }

func (r *reader) parsePattern(text string) (string, error) {
	if err := checkVisible(text); err != nil {
		return "", err
	}
	rest, readOnly := strings.CutPrefix(text, "read:")
	if strings.HasPrefix(rest, "write:") {
		return "", errors.New("starts with write:, which only a selector does; without it, a pattern allows writing")
	}
	pattern, err := r.resolveResource(rest)
	if err != nil {
		return "", err
	}
	if readOnly {
		pattern = "read:" + pattern
	}
	_, err = contract.ParsePattern(pattern)
	return pattern, err
}

// checkVisible refuses the invisible characters that pasting can leave: a rule that
// contains one looks right and never matches.
func checkVisible(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return errors.New("contains an invisible character; retype it")
	}
	return nil
}

// resolveResource puts a resource pattern in the canonical form that actions use.
func (r *reader) resolveResource(text string) (string, error) {
	scheme, rest, hasScheme := strings.Cut(text, ":")
	switch {
	case strings.Contains(text, `\`):
		return "", errors.New("has a backslash; separate folders with /")
	case !hasScheme || strings.Contains(scheme, "/"):
		if first, _, _ := strings.Cut(text, "/"); strings.LastIndex(first, ".") > 0 && first != ".." {
			return "", errors.New("could be a file or a host; start it with file: or net:, whichever it is")
		}
		rest = text
	case strings.HasPrefix(rest, " "):
		return "", errors.New("has a space after the colon; remove it")
	case scheme == "http" || scheme == "https":
		return "", errors.New("is a URL; write it as net:host/path/**")
	case scheme == "net":
		host, _, _ := strings.Cut(rest, "/")
		return "net:" + strings.ToLower(host) + rest[len(host):], nil
	case scheme != "file":
		return text, nil
	}
	path, err := r.resolvePath(rest)
	return "file:" + path, err
}

func (r *reader) resolvePath(path string) (string, error) {
	segments := strings.Split(path, "/")
	switch {
	case path == "" || len(segments) > maxPathSegments:
		return "", fmt.Errorf("needs a path of 1 to %d segments", maxPathSegments)
	case path != "/" && strings.HasSuffix(path, "/"):
		return "", errors.New("ends in a slash; add ** for everything in the folder, or remove the slash for the folder alone")
	case strings.HasPrefix(path, "$") || strings.Contains(path, "${") || path[0] == '~' && segments[0] != "~":
		return "", errors.New("has a variable or user name, which is not expanded; write the path out, or start it with ~/")
	}
	start, err := "/", error(nil)
	if segments[0] == "~" {
		start, err = os.UserHomeDir()
		segments = segments[1:]
	} else if path[0] != '/' {
		start, err = r.folder()
	}
	if err != nil {
		return "", fmt.Errorf("cannot be resolved: %w", err)
	}
	wild := slices.IndexFunc(segments, func(s string) bool { return strings.Contains(s, "*") })
	if wild < 0 {
		wild = len(segments)
	}
	if slices.Contains(segments[wild:], "..") {
		return "", errors.New(`has ".." after a wildcard`)
	}
	fixed, err := follow(append(strings.Split(start, "/"), segments[:wild]...))
	if err != nil {
		return "", fmt.Errorf("cannot be resolved: %w", err)
	}
	if strings.Contains(fixed, "*") {
		return "", fmt.Errorf("is inside %q, whose * would be read as a wildcard; rename that folder", fixed)
	}
	return filepath.Join(append([]string{fixed}, segments[wild:]...)...), nil
}

func (r *reader) folder() (string, error) {
	if filepath.IsAbs(r.dir) {
		return r.dir, nil
	}
	wd, err := os.Getwd()
	return wd + "/" + r.dir, err
}

// follow resolves a path as executors do. The file's text is in Unicode's
// composed form, so where the disk has only the decomposed one, it takes that.
func follow(segments []string) (string, error) {
	path := "/"
	for _, segment := range segments {
		if decomposed := norm.NFD.String(segment); decomposed != segment && !exists(path+segment) && exists(path+decomposed) {
			segment = decomposed
		}
		path += segment + "/"
	}
	return realpath.Resolve(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
