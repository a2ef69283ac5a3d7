package assess

import (
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
)

// A Trace is what a command line runs and changes, in order, for callers that can read the disk.
type Trace struct {
	Calls []argv.Call
	// Callers has, for each call, the index of the call that starts it, or -1.
	Callers []int
	Changes []Change
	// Opaque says that the line may run more than this.
	Opaque bool
	// Background says that it starts a command with "&".
	Background bool
}

// A Change is a path that a command line writes or deletes.
type Change struct {
	// Name is absolute, keeps its "..", and may contain argv.Wildcard. It is empty if only run time knows it.
	Name   string
	Access forecast.Access
	// Tree says that everything below it is included, and Found that a search chooses among that.
	// Ending is as in forecast.Target.
	Tree, Found bool
	Ending      string
	// Call is the index of the call that makes the change, or -1 for a redirection.
	Call int
	// Appends says that a redirection keeps what the file holds.
	Appends bool
}

// A tracer follows which call or redirection is being assessed. All methods accept nil, which records nothing.
type tracer struct {
	Trace
	call    int
	appends bool
}

// TraceLine returns the trace of an action of class "exec".
func TraceLine(r Request) (trace Trace) {
	trace.Opaque = true
	defer func() { _ = recover() }() // the leader then finds the line opaque
	t := &tracer{call: -1}
	w := newWalker(*r.Input, r.Paths)
	w.recorder.tracer = t
	w.walk(r.Resource)
	t.Calls, t.Opaque = w.calls, w.isOpaque
	return t.Trace
}

func (t *tracer) noteCaller() {
	if t != nil {
		t.Callers = append(t.Callers, t.call)
	}
}

func (t *tracer) noteBackground() {
	if t != nil {
		t.Background = true
	}
}

// enter puts the changes from here on down to a call, or with -1 to a redirection.
func (t *tracer) enter(call int, appends bool) (leave func()) {
	if t == nil {
		return func() {}
	}
	outer := t.call
	t.call, t.appends = call, appends
	return func() { t.call, t.appends = outer, false }
}

func (t *tracer) note(dir, name string, target forecast.Target, recursive bool) {
	if t == nil || target.Access == forecast.AccessRead {
		return
	}
	c := Change{Access: target.Access, Ending: target.Ending, Call: t.call, Appends: t.appends}
	if join(dir, name) != computed {
		if name == "." && !recursive && c.Access == forecast.AccessWrite {
			dir, _, _ = strings.Cut(dir, below) // a tool that writes in its folder names no file, in whichever folder it runs
		}
		if !strings.HasPrefix(name, "/") {
			name = dir + "/" + name
		}
		name, _, c.Found = strings.Cut(name, below)
		segments := strings.Split(name, "/")
		if i := slices.Index(segments, wildcard+wildcard); i >= 0 { // in zsh, any number of folders
			name, c.Found, recursive = strings.Join(segments[:i], "/"), false, true
		}
		if name == "" {
			name = "/"
		}
		c.Name, c.Tree = name, recursive || c.Found
	}
	t.Changes = append(t.Changes, c)
}
