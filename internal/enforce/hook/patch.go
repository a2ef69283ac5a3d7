package hook

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A hunk is what one of Codex's patches does to one file.
type hunk struct {
	path, moveTo string
	deletes      bool
	addedBytes   int
	text         strings.Builder
}

// patch asks to write each file that a patch adds, changes or moves to, and to
// remove each that it deletes or moves away. Only a command line can have the
// effect "delete", so the removals are asked for as one rm.
func (c *call) patch(text string) {
	hunks := c.hunks(text)
	var removed []string
	for _, h := range hunks {
		if h.deletes || h.moveTo != "" {
			removed = append(removed, c.removalPaths(h.path)...)
		}
	}
	if len(removed) > 0 {
		if c.shell("", "rm -- "+c.quoted(removed), leaseMS); c.err == nil {
			c.requests[len(c.requests)-1].removed = removed
		}
	}
	for _, h := range hunks {
		switch {
		case h.moveTo != "":
			c.read(h.path)
			c.change(h.moveTo, h.addedBytes, h.text.String())
		case !h.deletes:
			c.change(h.path, h.addedBytes, h.text.String())
		}
	}
}

// removalPaths follows links only as far as the folder: rm removes the link, not its target.
func (c *call) removalPaths(name string) (paths []string) {
	dir, base := filepath.Split(name)
	if slices.Contains([]string{"", ".", ".."}, base) {
		c.failf("%.200q is not a file's name", name)
	}
	for _, folder := range c.files(c.dir, dir+".") {
		paths = append(paths, filepath.Join(strings.TrimPrefix(folder, "file:"), base))
	}
	return paths
}

// quoted returns words as the arguments of a command line.
func (c *call) quoted(words []string) string {
	args := make([]string, len(words))
	for i, word := range words {
		var err error
		args[i], err = syntax.Quote(word, syntax.LangBash)
		c.fail(err)
	}
	return strings.Join(args, " ")
}

// hunks treats any line that looks like a header as one. Codex allows space
// around a header, and it is safer to see a file too many than one too few.
func (c *call) hunks(patch string) (hunks []*hunk) {
	current := &hunk{}
	for line := range strings.Lines(patch) {
		marker, path, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch marker {
		case "*** Add File", "*** Update File", "*** Delete File":
			current = &hunk{path: path, deletes: marker == "*** Delete File"}
			hunks = append(hunks, current)
		case "*** Move to":
			if current.path == "" || current.moveTo != "" || path == "" || path != untrimmedPath(line) {
				c.failf("the patch has a move that is misplaced, or has space after its path")
			}
			current.moveTo = path
		case "*** Begin Patch", "*** End Patch", "*** End of File":
		default:
			if strings.HasPrefix(line, "***") || strings.HasPrefix(marker, "*** Environment ID") {
				c.failf("the patch has the header %.60q, which CAIN cannot judge", marker)
			}
			if strings.HasPrefix(line, "+") {
				current.addedBytes += len(line) - 1
			}
		}
		current.text.WriteString(line)
		if len(hunks) > maxActions {
			c.failf("the patch has more than %d files; split it", maxActions)
			return nil
		}
	}
	return hunks
}

// untrimmedPath returns a header's path untrimmed, which is how some versions of Codex
// read the path of a move.
func untrimmedPath(header string) string {
	_, rest, _ := strings.Cut(header, ": ")
	return strings.TrimSuffix(strings.TrimSuffix(rest, "\n"), "\r")
}
