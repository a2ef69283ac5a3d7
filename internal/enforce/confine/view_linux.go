package confine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
	"github.com/cain42/cain/internal/util/realpath"
)

const sharedMemory = "/dev/shm"

// A view is the files that an isolated command sees: the mounts to make, and the paths for Landlock to allow.
type view struct {
	// home is where the private home is shown, if it is.
	home    string
	allowed []allowedPath
	// mounts has, by target, those that decide which file a path names and whether it can be changed.
	mounts map[string]mount
	// guards go on top of them, in order.
	guards []mount
	// anyOwner says that the command is root's, and must be able to change another user's files.
	anyOwner bool
}

type mount struct{ kind, source, target string }

func (m mount) writable() bool { return m.kind == launch.Writable || m.kind == launch.Memory }

// private reports whether m shows something other than the host's files of the same names.
func (m mount) private() bool { return m.source != m.target }

func (p *Policy) newView() (*view, error) {
	isolation := cmp.Or(p.Isolation, &Isolation{})
	v := &view{allowed: p.commonPaths(), mounts: map[string]mount{"/": {launch.ReadOnly, "/", "/"}}}
	for _, name := range Existing(append([]string{p.Program}, isolation.Programs...)...) {
		v.allowed = append(v.allowed, allowedPath{path: name, tree: true})
	}
	if p.Temp != "" {
		v.allowed = append(v.allowed, allowedPath{p.Temp, true, true})
	}
	for _, name := range Existing(sharedMemory) {
		v.mounts[name] = mount{kind: launch.Memory, target: name}
	}
	if err := v.addHome(isolation.Home); err != nil {
		return nil, err
	}
	for _, name := range Existing(devices...) {
		v.show(allowedPath{path: name, write: true})
	}
	// A folder sorts before what is in it.
	slices.SortFunc(v.allowed, func(a, b allowedPath) int { return strings.Compare(a.path, b.path) })
	for _, a := range v.allowed {
		v.show(a)
	}
	if v.mounts["/"].writable() {
		v.mounts["/dev"] = mount{launch.ReadOnly, "/dev", "/dev"}
	}
	v.anyOwner = v.needsAnyOwner()
	v.guard(isolation.ReadOnly, slices.Concat(p.Hidden, isolation.Unreadable))
	return v, nil
}

// commonPaths returns what every scope allows. Landlock's layers could not work that out here,
// since the rule for the private home extends to whatever is mounted in it.
func (p *Policy) commonPaths() []allowedPath {
	common := allowedPaths(p.Scopes[0])
	for _, name := range p.Folders {
		common = append(common, allowedPath{name, true, true})
	}
	for _, scope := range p.Scopes[1:] {
		both := map[allowedPath]bool{}
		for _, b := range allowedPaths(scope) {
			for _, a := range common {
				if a.path == b.path {
					both[allowedPath{a.path, a.tree && b.tree, a.write && b.write}] = true
				} else if a.tree && realpath.Within(b.path, a.path) {
					both[allowedPath{b.path, b.tree, a.write && b.write}] = true
				} else if b.tree && realpath.Within(a.path, b.path) {
					both[allowedPath{a.path, a.tree, a.write && b.write}] = true
				}
			}
		}
		common = slices.Collect(maps.Keys(both))
	}
	return common
}

// addHome shows the private home, unless the scope names the real one itself as writable. If the scope
// covers it in another way, the entries with a leading dot, where programs keep their state, stay private.
func (v *view) addHome(private string) error {
	if private == "" {
		return nil
	}
	name, _ := os.UserHomeDir()
	home, source := Existing(name), Existing(private)
	if home == nil || home[0] == "/" {
		return fmt.Errorf("HOME is %q, where no private home can be shown: set it to an existing folder other than /", name)
	} else if source == nil {
		return fmt.Errorf("the private home %q does not exist", private)
	}
	readable := false
	for _, a := range v.allowed {
		if a.tree && a.write && a.path == home[0] {
			return nil
		}
		readable = readable || a.tree && realpath.Within(home[0], a.path)
	}
	v.home = home[0]
	v.mounts[v.home] = mount{launch.Writable, source[0], v.home}
	if readable {
		writable := slices.ContainsFunc(v.allowed, func(a allowedPath) bool { return a.tree && a.write && realpath.Within(v.home, a.path) })
		for _, child := range children(v.home) {
			if !strings.HasPrefix(path.Base(child), ".") {
				v.allowed = append(v.allowed, allowedPath{child, true, writable})
			}
		}
	}
	return nil
}

// at returns the mount that a path lies on.
func (v *view) at(name string) mount {
	for ; len(name) > 1; name = path.Dir(name) {
		if m, found := v.mounts[name]; found {
			return m
		}
	}
	return v.mounts["/"]
}

// show adds a mount for an allowed path, if those above it do not already give that access.
func (v *view) show(a allowedPath) {
	within := func(dir string) bool { return realpath.Within(a.path, dir) }
	on, kind := v.at(a.path), launch.ReadOnly
	switch {
	case on.private() && on.target == a.path, within("/proc"), within("/sys"), within("/dev/pts"), a.path == "/dev/ptmx", a.path == "/dev":
		return
	case within("/dev") && !on.private() && !within(sharedMemory) && a.write:
		kind = launch.Device
	case !on.private() && (!a.write || on.writable()):
		return
	case a.write:
		kind = launch.Writable
	}
	stat, err := statPath(a.path)
	if err != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR && !a.tree {
		return
	}
	v.mounts[a.path] = mount{kind, a.path, a.path}
}

// statPath fails if any part of the path is a link.
func statPath(name string) (stat unix.Stat_t, err error) {
	fd, err := openPath(unix.AT_FDCWD, name)
	if err != nil {
		return stat, err
	}
	defer unix.Close(fd)
	err = unix.Fstat(fd, &stat)
	return stat, err
}

// guard adds the mounts that take access away.
func (v *view) guard(readOnly, unreadable []string) {
	pinned := map[string]bool{}
	add := func(kind, name string) {
		on := v.at(name)
		// Init skips what is missing too, and refuses a link. A folder that is closed to the
		// user matters only where the command could open it up.
		_, err := statPath(path.Join(on.source, strings.TrimPrefix(name, on.target)))
		if missing := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR); missing && !v.hasMountBelow(name) || err != nil && !on.writable() {
			return
		}
		v.guards = append(v.guards, mount{kind: kind, target: name})
		for dir := path.Dir(name); len(dir) > 1; dir = path.Dir(dir) {
			if on := v.at(dir); on.writable() && on.target != dir {
				pinned[dir] = true
			}
		}
	}
	if v.mounts["/"].writable() {
		add(launch.Protect, "/sys")
	}
	// The private home's own path would be a way around the guards in it.
	if source := v.mounts[v.home].source; source != "" && v.at(source).writable() && !v.at(source).private() {
		add(launch.Protect, source)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(readOnly))) {
		add(launch.Protect, name)
	}
	covered := map[string]bool{}
	for _, name := range append(unreadable, "/dev/mqueue") { // that has the host's queues
		if real, err := realpath.Resolve(name); err == nil {
			name = real
		}
		if !v.at(name).private() {
			covered[name] = true
			continue
		}
		for target, m := range v.mounts { // the host's folder is not shown, but parts of it may be
			if !m.private() && realpath.Within(target, name) {
				covered[target] = true
			}
		}
	}
	// The deepest come first, while they can still be reached.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(covered))) {
		add(launch.Cover, name)
	}
	var pins []mount
	for _, dir := range slices.Sorted(maps.Keys(pinned)) {
		pins = append(pins, mount{kind: launch.Pin, target: dir})
	}
	v.guards = append(pins, v.guards...)
}

func (v *view) hasMountBelow(dir string) bool {
	return containsAny(dir, slices.Collect(maps.Keys(v.mounts)))
}

// needsAnyOwner reports whether root may change a folder of the scope that it could not without capabilities.
func (v *view) needsAnyOwner() bool {
	return os.Geteuid() == 0 && slices.ContainsFunc(v.allowed, func(a allowedPath) bool {
		if !a.write || !a.tree {
			return false
		}
		stat, err := statPath(a.path)
		return err == nil && stat.Uid != 0 && stat.Mode&unix.S_IWOTH == 0
	})
}

// words returns the mounts as init takes them.
func (v *view) words() (words []string) {
	for _, target := range slices.Sorted(maps.Keys(v.mounts)) {
		if m := v.mounts[target]; target != "/" || m.writable() {
			words = append(words, m.kind, m.source, target)
		}
	}
	for _, m := range v.guards {
		words = append(words, v.guardWords(m)...)
	}
	return words
}

func (v *view) guardWords(m mount) []string {
	if m.kind == launch.Cover && v.anyOwner {
		m.source = "/dev/zero" // no mode keeps root out, but a device on a mount without devices does
	}
	return []string{m.kind, m.source, m.target}
}

// newRuleset returns the descriptor of the one layer, for the mounts below root. No rule
// covers Unix sockets, so that only those which the command makes can be reached.
func (v *view) newRuleset(p *Policy, root int, streams []uintptr) (int, error) {
	r, err := p.emptyRuleset(root)
	if err != nil {
		return 0, err
	}
	for _, name := range Existing(systemFolders...) {
		r.add(name, read, read)
	}
	for _, name := range Existing(devices...) {
		r.add(name, use, use)
	}
	for _, m := range v.mounts {
		if m.private() {
			r.add(m.target, 0, write)
		}
	}
	for _, a := range v.allowed {
		rights := uint64(read)
		if a.write {
			rights = write
		}
		if a.tree {
			r.add(a.path, rights, rights)
		} else {
			r.add(a.path, rights, listFolder)
		}
	}
	r.allowStreams(streams)
	return r.finish()
}
