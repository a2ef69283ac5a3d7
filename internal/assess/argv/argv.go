// Package argv describes the programs that a command line runs, one call at a time.
package argv

// A word is expanded as far as the line allows. These stand for the rest.
const (
	Unknown  = "\x00" // any text
	Wildcard = "\x01" // a glob's "*", or the paths below a folder that a search finds
)

// A Call is one run of a program. A wrapper's call is followed by that of the program it starts.
type Call struct {
	// Program is its usual name, without a folder, and Args the words after it.
	Program string
	Args    []string
	// Dirs are the folders that it may run in. One that is not known is Unknown.
	Dirs []string
	// Stdin is its input, as far as the line gives it: a here-document, or what echo prints into a pipe.
	Stdin string
	// Elsewhere says that it runs on another machine or in a container.
	Elsewhere bool
	// Start and End are the offsets, in the line, of the simple command that it is part of.
	Start, End int
}
