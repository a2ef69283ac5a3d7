package workspace

import (
	"slices"
	"strings"
)

// From returns a report of absolute paths without those that are ignored, and with those
// below dir, if that is not "", relative to it. It accepts nil.
func (r *Report) From(dir string, ignore func(path string) bool) *Report {
	if r == nil {
		return nil
	}
	out := *r
	out.Changed = slices.DeleteFunc(slices.Clone(r.Changed), ignore)
	if len(out.Changed) == 0 && !r.Truncated {
		out.Effects, out.BytesWritten = []string{}, 0
	}
	for i, path := range out.Changed {
		if rel, ok := strings.CutPrefix(path, dir+"/"); ok && dir != "" {
			out.Changed[i] = escapePath(rel)
		}
	}
	slices.Sort(out.Changed)
	return &out
}
