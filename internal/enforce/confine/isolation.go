package confine

import "os"

// An Isolation adds namespaces to a policy: the command sees the host's files at their usual paths,
// read-only outside the writable scope, and no network or processes but its own.
type Isolation struct {
	// Home is the host's folder that is shown at $HOME, with the scope's parts of the real home
	// mounted in it. If it is empty, the real home is shown like any other folder.
	Home string
	// Unreadable are real paths of the host that cannot be opened. Those that do not exist, or
	// are not shown, are skipped: the private home's files of the same names stay readable.
	Unreadable []string
	// ReadOnly are real paths that cannot be changed, removed or renamed, and neither can their
	// parents be. One that is shown from the private home means that home's file. Those that do not exist are skipped.
	ReadOnly []string
	// Programs are real paths of files or folders that can be read and run wherever they are.
	// They cannot be changed unless the scope allows it.
	Programs []string
}

// A Spec is the command to start in a set of namespaces.
type Spec struct {
	// Path is the program, as it is named inside. Dir is the working directory.
	Path, Dir string
	Argv, Env []string
	// Files are its standard streams, and the only descriptors that it gets. A nil one is /dev/null.
	Files [3]*os.File
	// Terminal, if set, is a slave from OpenTerminal. It becomes the controlling terminal, with
	// the command in the foreground. Otherwise the command has none.
	Terminal *os.File
}

// Unavailable says why this system cannot isolate a command, and what the user can do about it.
type Unavailable struct{ Reason, Remedy string }

func (u *Unavailable) Error() string { return "cannot isolate a command here: " + u.Reason }
