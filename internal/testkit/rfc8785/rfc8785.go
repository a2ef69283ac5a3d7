// Package rfc8785 loads the test vectors of RFC 8785's reference implementation, which are not
// part of this repository. To use them, copy input/ and output/ from the testdata folder of
// github.com/cyberphone/json-canonicalization to testdata/rfc8785, or set RFC8785_VECTORS to the
// absolute path of a folder that contains both.
package rfc8785

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/internal/testkit/repo"
)

const variable = "RFC8785_VECTORS"

var names = []string{"arrays", "french", "structures", "unicode", "values", "weird"}

// A Vector is a JSON text and its canonical form.
type Vector struct {
	Name          string
	Input, Output []byte
}

// Vectors returns all six vectors. It skips the test if RFC8785_VECTORS is unset or empty and
// testdata/rfc8785 does not exist. Otherwise a missing file fails the test.
func Vectors(t testing.TB) []Vector {
	t.Helper()
	vectors, err := load(os.Getenv(variable), repo.Path("testdata", "rfc8785"))
	if errors.Is(err, errNotInstalled) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return vectors
}

var errNotInstalled = errors.New(variable + " is not set, and testdata/rfc8785 does not exist")

// load reads the vectors in dir or, if that is empty, in defaultDir.
func load(dir, defaultDir string) ([]Vector, error) {
	if dir == "" {
		if _, err := os.Stat(defaultDir); errors.Is(err, fs.ErrNotExist) {
			return nil, errNotInstalled
		}
		dir = defaultDir
	}
	var vectors []Vector
	for _, name := range names {
		input, inputErr := os.ReadFile(filepath.Join(dir, "input", name+".json"))
		output, outputErr := os.ReadFile(filepath.Join(dir, "output", name+".json"))
		if err := errors.Join(inputErr, outputErr); err != nil {
			return nil, fmt.Errorf("the RFC 8785 vectors in %s are incomplete: %w", dir, err)
		}
		vectors = append(vectors, Vector{name, input, output})
	}
	return vectors, nil
}
