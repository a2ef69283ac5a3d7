package assess

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/forecast"
)

// descriptors tracks redirections, because on Linux writing to /dev/fd/3 reopens that
// descriptor's file, even if "3<file" opened it for reading only.
type descriptors struct {
	input bool // a file is open for reading
	moved bool // perhaps on another descriptor than 0
	// wroteInput and wroteOther say that descriptor 0, or another, is written by its name.
	wroteInput, wroteOther bool
}

func (d *descriptors) note(r *syntax.Redirect, name string) {
	switch r.Op {
	case syntax.RdrIn:
		d.input = d.input || name != "/dev/null" && name != substitutedFile
		d.moved = d.moved || r.N != nil && r.N.Value != "0"
	case syntax.DplIn, syntax.DplOut:
		d.moved = d.moved || strings.HasPrefix(name, "0") || !literal(name)
	default:
	}
}

func (d *descriptors) write(device string) {
	switch base := path.Base(device); {
	case base == "stdin" || base == "0":
		d.wroteInput = true
	case base == "stdout" || base == "stderr" || numeric(base):
		d.wroteOther = true
	}
}

func (r *recorder) checkReopened() {
	if d := r.descriptors; d.input && (d.wroteInput || d.moved && d.wroteOther) {
		r.part = span{}
		r.touch(nil, computed, forecast.AccessWrite, false)
	}
}

// joinsOutput reports whether r may mix other text, such as errors, into standard output.
func joinsOutput(r *syntax.Redirect) bool {
	return r.Op != syntax.RdrIn && r.Word.Lit() != "/dev/null"
}
