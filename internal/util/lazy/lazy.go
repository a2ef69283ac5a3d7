// Package lazy puts off work that a package would do as the program starts. A hook starts
// cainctl twice for each tool call, and needs almost none of what it links.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles pattern when it is first called, and panics if that is invalid.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
