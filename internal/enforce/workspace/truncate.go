package workspace

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
)

// maxListBytes bounds the list as JSON. Even escaped once more, as a signed
// body is, it leaves a command under its limit of 256 KiB.
const maxListBytes = 96 << 10

// truncate returns, sorted, as many of the paths as an outcome can carry.
func truncate(paths []string) (kept []string, truncated bool) {
	slices.Sort(paths)
	kept = []string{}
	room := maxListBytes
	for _, p := range spreadByDirectory(paths) {
		if len(kept) == api.MaxChanged {
			break
		}
		p = escapePath(p)
		if text, _ := json.Marshal(p); len(text) < room {
			room -= len(text) + 1
			kept = append(kept, p)
		}
	}
	truncated = len(kept) < len(paths)
	slices.Sort(kept)
	return slices.Compact(kept), truncated
}

// escapePath makes a path valid text that cannot be mistaken for a resource, as a
// file named "net:example.com" would be.
func escapePath(p string) string {
	if first, _, _ := strings.Cut(p, "/"); strings.Contains(first, ":") {
		p = "./" + p
	}
	return strings.ToValidUTF8(p, "\uFFFD")
}

// spreadByDirectory orders sorted paths so that each directory has one before any has
// two. Prohibitions are matched against what is kept, and a flood of changes in
// one place must not hide a single change in another.
func spreadByDirectory(paths []string) []string {
	var rounds [][]string
	counts := map[string]int{}
	for _, p := range interleave(paths, 0) {
		dir := path.Dir(p)
		round := counts[dir]
		counts[dir]++
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], p)
	}
	return slices.Concat(rounds...)
}

// interleave lets the branches below a directory take turns. The paths are
// sorted, and their first skip bytes name that directory.
func interleave(paths []string, skip int) []string {
	var branches [][]string
	for rest := paths; len(rest) > 0; {
		n, branch := 1, rest[:1]
		if slash := strings.IndexByte(rest[0][skip:], '/'); slash >= 0 {
			prefix := rest[0][:skip+slash+1]
			for n < len(rest) && strings.HasPrefix(rest[n], prefix) {
				n++
			}
			branch = interleave(rest[:n], len(prefix))
		}
		branches, rest = append(branches, branch), rest[n:]
	}
	slices.SortStableFunc(branches, func(a, b []string) int { return cmp.Compare(len(a), len(b)) })
	mixed := make([]string, 0, len(paths))
	for turn := 0; len(branches) > 0; turn++ {
		for _, branch := range branches {
			mixed = append(mixed, branch[turn])
		}
		for len(branches) > 0 && len(branches[0]) == turn+1 {
			branches = branches[1:]
		}
	}
	return mixed
}
