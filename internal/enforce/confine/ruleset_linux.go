package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// No rule gives the right to make a device, by which root could open the disk.
const (
	read  = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	use   = read | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	write = use | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym | ll.AccessFSRefer
	listFolder = ll.AccessFSReadDir
	// onFiles are the rights that the kernel accepts for anything but a folder.
	onFiles = use&^ll.AccessFSReadDir | ll.AccessFSResolveUnix
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}

// ABI returns the kernel's level of Landlock, or 0 if it has none.
func ABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

func (p *Policy) handled() (attr ll.RulesetAttr) {
	attr.HandledAccessFS = ll.AccessFSRefer - 1
	for abi, right := range map[int]uint64{
		abiRefer: ll.AccessFSRefer, abiTruncate: ll.AccessFSTruncate, abiIoctl: ll.AccessFSIoctlDev, abiSockets: ll.AccessFSResolveUnix,
	} {
		if p.ABI >= abi {
			attr.HandledAccessFS |= right
		}
	}
	if p.ABI >= abiScopes {
		attr.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	if p.blocksTCP() {
		attr.HandledAccessNet = ll.AccessNetBindTCP | ll.AccessNetConnectTCP
	}
	if p.ABI >= abiUDP && p.offline() {
		attr.HandledAccessNet |= ll.AccessNetBindUDP | ll.AccessNetConnectSendUDP
	}
	return attr
}

// A ruleset is one layer of Landlock. It keeps the first error that occurs.
type ruleset struct {
	policy  *Policy
	fd      int
	handled uint64
	err     error
	// root is the folder that paths start from.
	root int
}

func (p *Policy) emptyRuleset(root int) (*ruleset, error) {
	attr := p.handled()
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	return &ruleset{policy: p, fd: fd, handled: attr.HandledAccessFS, root: root}, os.NewSyscallError("landlock_create_ruleset", err)
}

// finish returns the layer's descriptor.
func (r *ruleset) finish() (int, error) {
	if r.err != nil {
		return 0, errors.Join(r.err, unix.Close(r.fd))
	}
	return r.fd, nil
}

// newRuleset returns the descriptor of the layer for one scope.
func (p *Policy) newRuleset(scope, folders []string) (int, error) {
	r, err := p.emptyRuleset(unix.AT_FDCWD)
	if err != nil {
		return 0, err
	}
	for _, name := range Existing(append([]string{p.Program}, systemFolders...)...) {
		r.allow(name, read)
	}
	for _, name := range Existing(devices...) {
		r.allow(name, use)
	}
	r.allow(p.Temp, write|ll.AccessFSResolveUnix)
	r.allowStreams(p.Streams)
	r.allowScope(scope)
	for _, name := range folders {
		switch {
		case p.hides(name):
		case containsAny(name, p.Hidden):
			r.add(name, 0, write&^(read|ll.AccessFSRefer))
		default:
			r.add(name, 0, write)
		}
	}
	return r.finish()
}

func (r *ruleset) allowScope(scope []string) {
	// Any ssh-agent listens in one of these, not only the one that SSH_AUTH_SOCK names.
	home, _ := os.UserHomeDir()
	shared := Existing("/tmp", os.TempDir(), "/run", os.Getenv("XDG_RUNTIME_DIR"), filepath.Join(home, ".ssh"), r.policy.AgentSocket)
	for _, p := range allowedPaths(scope) {
		rights := uint64(read)
		if p.write {
			rights = write
		}
		if p.write && !containsAny(p.path, shared) {
			rights |= ll.AccessFSResolveUnix
		}
		if p.tree {
			r.allow(p.path, rights)
		} else if !r.policy.hides(p.path) {
			r.add(p.path, rights, ll.AccessFSReadDir)
		}
	}
}

// allow gives rights to everything below name that is not hidden. A rule cannot have
// exceptions, so a folder above a hidden path is allowed entry by entry.
func (r *ruleset) allow(name string, rights uint64) {
	switch {
	case r.policy.hides(name):
	case containsAny(name, r.policy.Hidden):
		r.add(name, 0, ll.AccessFSReadDir)
		for _, child := range children(name) {
			r.allow(child, rights)
		}
	default:
		r.add(name, rights, rights)
	}
}

// add makes one rule. It follows no link: an earlier command could have put one
// where the scope names a folder, so that the next command gets access to the link's target.
func (r *ruleset) add(name string, ifFile, ifFolder uint64) {
	fd, err := openPath(r.root, name)
	if err != nil {
		return // what cannot be opened is not allowed
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	rights := ifFile & onFiles
	if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		rights = ifFolder
	}
	if err := r.addFD(fd, rights); err != nil && r.err == nil {
		r.err = fmt.Errorf("allow %q: %w", name, err)
	}
}

// openPath opens an absolute path below root, which may be AT_FDCWD for this process's own, following no link.
func openPath(root int, name string) (int, error) {
	if root != unix.AT_FDCWD {
		name = "." + name
	}
	return unix.Openat2(root, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func (r *ruleset) addFD(fd int, rights uint64) error {
	if rights &= r.handled; rights == 0 {
		return nil
	}
	err := ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
	if errors.Is(err, unix.EBADFD) {
		return nil // a pipe or the like, which Landlock leaves alone
	}
	return err
}

// allowStreams lets the command reopen its streams, with no more access than each
// descriptor already has.
func (r *ruleset) allowStreams(streams []uintptr) {
	for _, fd := range streams {
		var stat unix.Stat_t
		flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
		if err != nil || unix.Fstat(int(fd), &stat) != nil {
			continue
		}
		if _, err := unix.IoctlGetTermios(int(fd), unix.TCGETS); err == nil && r.policy.isolated {
			r.err = errors.Join(r.err, r.addFD(int(fd), use&onFiles)) // the host's terminals have no rule
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		rights := uint64(ll.AccessFSWriteFile | ll.AccessFSTruncate)
		if flags&unix.O_ACCMODE == unix.O_RDONLY {
			rights = ll.AccessFSReadFile
		}
		r.err = errors.Join(r.err, r.addFD(int(fd), rights))
	}
}
