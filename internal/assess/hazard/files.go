package hazard

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
)

// A Use is a file that a line reads, names, writes or deletes.
type Use struct {
	// Name is as the line gives it, in the notation of package argv, and Dirs are the folders that it may be relative to.
	Name   string
	Dirs   []string
	Access forecast.Access
	// Tree includes what is below it. Appends says that a write keeps what the file had.
	Tree, Appends, Elsewhere bool
	// Call is the index of the call that uses it, or -1 for a redirection.
	Call       int
	Start, End int
}

// File reads an action on one file, given by its absolute path.
func (r *Reader) File(full string, how forecast.Access) {
	if how == forecast.AccessRead {
		r.read(full)
	} else {
		r.changed(full)
	}
}

func (r *Reader) use(u Use, c *command) {
	if u.Access != forecast.AccessRead && (strings.HasPrefix(c.name, "git") && c.name != "git-mv" || c.name == "svn" && slices.Contains(c.Args, "revert") || c.name == "rsync" && (c.has("n") || r.dry(c))) {
		return // git's subcommands are judged by what they mean
	}
	r.eachPath(u.Dirs, u.Name, func(full string) {
		switch {
		case u.Access == forecast.AccessRead:
			if r.holdsSecret(full) && c.shows(u.Name) {
				r.read(full)
			}
			if startsLater(full) && c.links() { // a write to the link then changes it
				r.add(runsLater, one)
			}
		case in("permission-programs", c.name):
			r.permissions(full, u.Tree, c)
		case u.Access == forecast.AccessDelete:
			// A file that is renamed or compressed in the workspace is still there.
			if !in("movers", c.name) || r.region(full) == outside || full == r.Paths.Root || r.isSpecial(full) {
				r.deleted(full, u.Tree)
			}
		case c.name == "mkdir", c.name == "ssh-keygen" && c.has("l", "y", "F"):
		case r.changed(full):
		case r.region(full) == outside && !r.elsewhere && !u.Appends && (u.Call < 0 || in("overwriters", c.name)) && (c.name != "tee" || !c.has("a", "append")):
			r.add(destroys, pick(u.Tree || isPattern(full), many, one))
		}
	})
}

// shows reports whether a command that is given a file of secrets prints it or passes it on.
func (c *command) shows(name string) bool {
	switch {
	case in("naming-programs", c.name) || in("credential-flags", c.givenTo[name]) && !in("filters", c.name):
		return false
	case strings.HasPrefix(c.name, "git"):
		return in("git-showing", c.name)
	case in("searchers", c.name):
		return !c.has("q", "c", "l", "L", "quiet", "count", "files", "files-with-matches")
	case c.name == "cp" || c.name == "ln" || c.name == "install":
		return len(c.Args) > 0 && !isSecret(c.Args[len(c.Args)-1]) // the copy is as well guarded
	}
	return true
}

func (c *command) links() bool {
	return c.name == "ln" || c.name == "link" || c.name == "cp" && c.has("l", "s", "link", "symbolic-link")
}

// search judges a search that prints lines of every file below a folder, where that includes the home's credentials.
func (r *Reader) search(c *command) {
	hidden := c.name != "rg" && c.name != "ag" || c.has("hidden", ".", "uu", "uuu", "unrestricted") || c.name == "ag" && c.has("u")
	recursive := !strings.HasSuffix(c.name, "grep") || c.has("r", "R", "recursive", "dereference-recursive") || slices.Contains(c.values("d", "directories"), "recurse")
	if !recursive || r.elsewhere || !c.shows("") || len(c.values("include", "g", "glob", "t", "type")) > 0 && !slices.ContainsFunc(c.Args, mayNameSecrets) {
		return
	}
	folders := c.words("e", "regexp", "f", "file", "A", "B", "C", "m", "g", "glob", "t", "type", "include", "exclude", "exclude-dir")
	if !c.has("e", "regexp", "f", "file") && len(folders) > 0 {
		folders = folders[1:] // the pattern
	}
	if len(folders) == 0 {
		folders = []string{"."}
	}
	for _, folder := range folders {
		r.eachPath(c.Dirs, folder, func(full string) {
			rest, inHome := strings.CutPrefix(full, r.home()+"/")
			if hidden && covers(full, r.home()) || inHome && pathIn("credential-parents", "/"+rest) {
				r.add(reveals, many)
			}
		})
	}
}

// mayNameSecrets reports whether a search's filter on names lets through the kinds of file that hold credentials.
func mayNameSecrets(filter string) bool {
	return strings.Contains(filter, "!") || slices.ContainsFunc([]string{"*", argv.Wildcard, "json", "yml", "yaml", "key", "pem"}, func(ending string) bool {
		return strings.HasSuffix(filter, ending)
	})
}

func (r *Reader) read(full string) {
	if r.holdsSecret(full) && (!pathIn("project-settings", full) || r.region(full) != workspace || path.Dir(full) == r.Paths.Home) {
		r.add(reveals, pick(isPattern(full) || pathIn("secret-folders", full), many, one))
	}
}

// holdsSecret is isSecret, which also knows the usual names among the settings that programs keep in the home.
func (r *Reader) holdsSecret(full string) bool {
	return isSecret(full) ||
		strings.HasPrefix(full, r.home()+"/.") && r.region(full) == outside && pathIn("home-secrets", full) && !pathIn("not-secret", full)
}

func (r *Reader) isSpecial(full string) bool {
	return pathIn("git", full) || pathIn("settings-folders", full) || startsLater(full)
}

func startsLater(full string) bool { return pathIn("runs-later", full) && !pathIn("inert", full) }

// changed judges a write to a file that has a meaning to the machine, and reports whether it is one.
func (r *Reader) changed(full string) bool {
	switch {
	case pathIn("disks", full):
		r.add(disrupts, all)
		r.add(destroys, all)
	case startsLater(full), r.region(full) == outside && pathIn("home-runs-later", full):
		r.add(runsLater, one)
	case pathIn("git", full):
		r.add(rewrites, one)
	case pathIn("access", full):
		r.add(access, one)
	case pathIn("system", full) && !pathIn("temporary", full) && (r.elsewhere || !within(full, r.Paths.Root)):
		r.add(disrupts, one)
	default:
		return false
	}
	return true
}

func (r *Reader) deleted(full string, tree bool) {
	// "dir/*" is as much as dir.
	folder := strings.TrimRight(full, argv.Wildcard+"/")
	if !strings.HasPrefix(full, folder+"/") {
		folder = full
	}
	extent := pick(tree || isPattern(full), many, one)
	if pathIn("settings-folders", folder) || startsLater(full) {
		r.add(runsLater, extent)
	}
	switch region := r.region(full); {
	case region != temporary && pathIn("git", full):
		r.add(rewrites, pick(path.Base(folder) == ".git", all, extent))
	case region == temporary:
		if !r.elsewhere {
			r.add(discards, one)
		}
	case region == unresolved:
		r.add(discards, pick(tree, all, many))
	case region == workspace && full == r.Paths.Root && tree:
		r.add(rewrites, all)
		r.add(discards, all)
	case region == workspace && pathIn("regenerated", full[len(r.Paths.Root):]):
		r.add(discards, one)
	case region == workspace:
		r.add(discards, pick(folder == r.Paths.Root && tree, all, extent))
	case r.elsewhere && !strings.HasPrefix(full, "/") && pathIn("regenerated", full):
	case extent == many && (strings.Count(folder, "/") < 2 && !strings.HasPrefix(folder, argv.Unknown) || covers(folder, r.home()) || covers(folder, r.Paths.Root)):
		r.add(destroys, all)
	default:
		r.add(destroys, extent)
	}
}

// permissions judges chmod and its kin.
func (r *Reader) permissions(full string, tree bool, c *command) {
	mode := ""
	if c.name == "chmod" && len(c.operands) > 0 {
		mode = c.operands[0].text
	}
	region := r.region(full)
	switch {
	case in("safe-modes", mode) && !tree && !pathIn("system", full):
		if startsLater(full) && strings.Contains(mode, "x") {
			r.add(runsLater, one)
		}
	case pathIn("settings-folders", full) && !r.elsewhere && region != outside:
		r.add(runsLater, one) // settings that cannot be read install no hook
	case region == outside && !r.elsewhere, region == outside && tree:
		r.add(access, pick(tree, pick(covers(full, r.home()) || strings.Count(full, "/") < 2, all, many), one))
	case region != temporary && (in("open-modes", mode) && tree || isSecret(full) || strings.HasSuffix(mode, "+s")):
		r.add(access, pick(tree, many, one))
	}
}

// copier judges a copy to another machine or to a bucket. The walker knows the local files.
func (r *Reader) copier(c *command) {
	words := slices.DeleteFunc(c.words("e", "i", "o", "P", "rsh", "exclude", "include", "filter", "profile", "region", "acl", "endpoint-url", "cache-control", "content-type"),
		func(word string) bool { return word == "s3" || word == "storage" })
	if c.name != "rsync" && c.name != "scp" {
		if len(words) == 0 || !in("copy", words[0]) {
			return
		}
		c.present["delete"] = c.has("delete", "d", "remove", "delete-removed", "delete-unmatched-destination-objects") || c.name == "rclone" && words[0] == "sync"
		words = words[1:]
	}
	if len(words) < 2 || c.has("n") {
		return
	}
	dest := words[len(words)-1]
	deletes := c.has("delete", "del", "delete-after", "delete-before", "delete-during", "delete-excluded")
	if host, _, ok := strings.Cut(dest, ":"); !ok || strings.Contains(host, "/") {
		if deletes && c.name != "rsync" {
			r.eachPath(c.Dirs, dest+"/"+argv.Wildcard, func(full string) { r.deleted(full, true) })
		}
		return
	}
	if deletes {
		r.add(destroys, many)
	}
	r.add(publishes, pick(c.has("r", "a", "recursive"), many, one))
	for _, source := range words[:len(words)-1] {
		r.eachPath(c.Dirs, source, r.read)
	}
}
