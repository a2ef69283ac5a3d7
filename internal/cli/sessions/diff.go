package sessions

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/cain42/cain/internal/enforce/restore"
)

const (
	maxFileBytes = 512 << 10
	maxFileLines = 2000
	// maxDiffLines, maxDiffBytes and diffTimeout bound all the diffs of one Detail.
	maxDiffLines, maxDiffBytes = 20_000, 4 << 20
	diffTimeout                = 10 * time.Second
)

// AddDiffs gives each file of d.Calls that has a restore point here a diff, or a note that says why it has none.
// It shows no contents unless it could read what the mission prohibits.
func (r *Reader) AddDiffs(ctx context.Context, d *Detail) {
	ctx, cancel := context.WithTimeout(ctx, diffTimeout)
	defer cancel()
	reasons, err := withheld(ctx, r.cluster, d.Session)
	var contents restore.Contents
	defer contents.Close()
	lines, size := 0, 0
	for _, c := range d.Calls {
		for _, f := range c.Files {
			switch {
			case !c.recorded:
			case ctx.Err() != nil || lines >= maxDiffLines || size >= maxDiffBytes:
				f.Note, d.DiffsCut = "not shown: the diffs were cut short", true
			case err != nil:
				f.Note = fmt.Sprintf("not shown: the mission's prohibitions could not be read: %v", err)
			case reasons[f] != "":
				f.Note = "not shown: " + reasons[f]
			default:
				f.Note = f.compare(ctx, &contents)
				for _, line := range f.Diff {
					lines, size = lines+1, size+len(line)
				}
			}
		}
	}
}

// compare sets the diff, and returns the note.
func (f *File) compare(ctx context.Context, contents *restore.Contents) string {
	var texts [2][]byte
	var targets []string
	for i, v := range []*restore.Version{f.before, f.after} {
		switch {
		case v == nil:
		case v.Target != "" && gitPart(f.absolute) == gitRef && !strings.HasPrefix(v.Target, "ref: "):
			targets = append(targets, fmt.Sprintf("%.12s", v.Target))
		case v.Target != "":
			targets = append(targets, strings.TrimPrefix(v.Target, "ref: "))
		case v.Size > maxFileBytes:
			return fmt.Sprintf("too large to compare: %d kB", v.Size/1000)
		default:
			var err error
			if texts[i], err = contents.Read(ctx, v); err != nil {
				return fmt.Sprintf("not shown: %v", err)
			}
			if bytes.IndexByte(texts[i], 0) >= 0 {
				return "binary file"
			}
		}
	}
	var note string
	switch {
	case len(targets) > 0:
		note = "points to " + strings.Join(targets, " → ")
	case f.before != nil && f.after != nil && f.before.Mode != f.after.Mode:
		note = fmt.Sprintf("mode %v → %v", f.before.Mode, f.after.Mode)
	}
	// This diff takes O(n log n) time on any input. Its first three lines name the files.
	unified := diff.Diff("a", masked(string(texts[0])), "b", masked(string(texts[1])))
	if unified == nil && !bytes.Equal(texts[0], texts[1]) {
		return "only masked credentials changed"
	} else if unified == nil {
		return cmp.Or(note, "empty file")
	}
	lines := strings.Split(strings.TrimSuffix(string(unified), "\n"), "\n")[3:]
	for _, line := range lines {
		if strings.HasPrefix(line, "+") {
			f.Added++
		} else if strings.HasPrefix(line, "-") {
			f.Removed++
		}
	}
	for _, line := range lines[:min(len(lines), maxFileLines)] {
		f.Diff = append(f.Diff, strings.Clone(line)) // so that the rest is not kept
	}
	if len(lines) > maxFileLines {
		return fmt.Sprintf("only the first %d of %d lines of the diff", maxFileLines, len(lines))
	}
	return note
}
