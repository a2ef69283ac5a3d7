package launch

import (
	"strconv"
	"syscall"
	"unsafe"
)

// A mount is three words: one of these kinds, a source, and a target. Init makes them in order,
// after making the host's tree read-only. A source is a path as the host has it.
const (
	// Writable, ReadOnly and Device show the source at the target, which is created if it is missing.
	// Only the last lets a device be opened. A Writable "/" leaves the host's tree writable.
	Writable = "writable"
	ReadOnly = "readonly"
	Device   = "device"
	// Memory puts an empty, writable folder at the target.
	Memory = "memory"
	// Pin keeps the folder at the target from being renamed or removed. It and the kinds below skip a missing target.
	Pin = "pin"
	// Protect makes the target read-only.
	Protect = "protect"
	// Cover replaces the target with an empty file or folder that nobody has permission to open.
	// If it has a source, that replaces a file instead.
	Cover = "cover"
)

const (
	sysOpenTree, sysMoveMount, sysOpenat2, sysMountSetattr = 428, 429, 437, 442

	currentFolder, pathOnly            = -100, 0x200000 // AT_FDCWD, O_PATH
	cloneTree, emptyPath, recursive    = 1, 0x1000, 0x8000
	fromDescriptor, toDescriptor       = 0x4, 0x40
	noSymlinks                         = 0x4
	readOnly, noSetID, noDevices       = 1, 2, 4
	plainFiles                         = syscall.MS_NOSUID | syscall.MS_NODEV
	terminals                          = "/dev/pts"
	coveringFile, coveringFolder, self = "file", "folder", ""
)

var attributes = map[string]uint64{Writable: noSetID | noDevices, ReadOnly: readOnly | noSetID | noDevices, Device: readOnly | noSetID}

// A mounter keeps what the command must not see in a tmpfs at /dev/pts, where its own terminals finally cover it.
type mounter struct {
	// store is that tmpfs. It has the empty file and folder, and a folder for each of the pins.
	store, pins int
}

func (m *mounter) mountAll(words []string) error {
	// Sources are copied first, while none is read-only or covered.
	trees := map[int]int{}
	host := attributes[ReadOnly]
	for i := 0; i < len(words); i += 3 {
		kind, source := words[i], words[i+1]
		if kind == Writable && source == "/" {
			host = attributes[Writable]
		} else if attributes[kind] != 0 {
			tree, err := copyPath(source, attributes[kind])
			if err != nil {
				return failed("mount "+strconv.Quote(source), err)
			}
			trees[i] = tree
		}
	}
	if err := setAttributes(currentFolder, "/", host); err != nil {
		return failed(StepPrepare, failed("mount_setattr", err))
	}
	// It is read-only because root needs no capability to write the kernel's settings.
	if err := syscall.Mount("proc", "/proc", "proc", plainFiles|syscall.MS_NOEXEC|syscall.MS_RDONLY, ""); err != nil {
		return failed(StepProc, err)
	}
	for i := 0; i < len(words); i += 3 {
		kind, source, target := words[i], words[i+1], words[i+2]
		var err error
		if tree, copied := trees[i]; copied {
			err = show(tree, target)
		} else if kind != Writable {
			// A target can also be removed after it was opened.
			if err = m.change(kind, source, target); is(err, syscall.ENOENT) && is(syscall.Access(target, 0), syscall.ENOENT) {
				err = nil
			}
		}
		if err != nil {
			return failed("mount on "+strconv.Quote(target), err)
		}
	}
	return failed("mount "+terminals, mountTerminals())
}

func newMounter() (m mounter, err error) {
	if err := syscall.Mount("tmpfs", terminals, "tmpfs", plainFiles, ""); err != nil {
		return m, err
	}
	if m.store, err = openPath(terminals); err != nil {
		return m, err
	}
	if err := syscall.Mkdirat(m.store, coveringFolder, 0); err != nil {
		return m, err
	}
	if err := syscall.Mknodat(m.store, coveringFile, syscall.S_IFREG, 0); err != nil {
		return m, err
	}
	return m, nil
}

func (m *mounter) change(kind, source, target string) error {
	at, err := openPath(target)
	if is(err, syscall.ENOENT) || is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	defer closeAll(at)
	if m.store == 0 && (kind == Pin || kind == Cover) { // only now, since /dev may have been replaced
		if *m, err = newMounter(); err != nil {
			return err
		}
	}
	var tree int
	switch {
	case kind == Memory:
		return syscall.Mount("tmpfs", "/proc/self/fd/"+strconv.Itoa(at), "tmpfs", plainFiles, "")
	case kind == Pin:
		return m.pin(at)
	case kind == Protect:
		tree, err = copyTree(at, self, attributes[ReadOnly])
	case isFolder(at):
		tree, err = copyTree(m.store, coveringFolder, attributes[ReadOnly])
	case source != "":
		tree, err = copyPath(source, attributes[ReadOnly])
	default:
		tree, err = copyTree(m.store, coveringFile, attributes[ReadOnly])
	}
	if err != nil {
		return err
	}
	defer closeAll(tree)
	return attach(tree, at)
}

// pin mounts a copy of a folder in the store, and covers that. The kernel refuses to rename what
// is a mount point anywhere in the namespace. Mounting the folder on itself would do too, but
// then no file could be renamed into it or out of it.
func (m *mounter) pin(folder int) error {
	if !isFolder(folder) {
		return syscall.ELOOP // a link has taken its place
	}
	m.pins++
	place := terminals + "/pin" + strconv.Itoa(m.pins)
	tree, err := copyTree(folder, self, attributes[ReadOnly])
	if err == nil {
		err = show(tree, place)
	}
	if err != nil {
		return err
	}
	return m.change(Cover, "", place)
}

func mountTerminals() error {
	if err := syscall.Mount("devpts", terminals, "devpts", syscall.MS_NOSUID|syscall.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"); err != nil {
		return err
	}
	tree, err := copyPath(terminals+"/ptmx", noSetID)
	if err != nil {
		return err
	}
	if _, err := syscall.Readlink("/dev/ptmx", make([]byte, 1)); err == nil {
		closeAll(tree) // in a container it is a link to that one
		return nil
	}
	return show(tree, "/dev/ptmx")
}

// show attaches a tree at a path, and closes it.
func show(tree int, target string) error {
	defer closeAll(tree)
	at, err := openOrCreate(target, isFolder(tree))
	if err != nil {
		return err
	}
	defer closeAll(at)
	if isFolder(at) != isFolder(tree) {
		return syscall.EEXIST
	}
	return attach(tree, at)
}

func openOrCreate(name string, folder bool) (int, error) {
	fd, err := openPath(name)
	if !is(err, syscall.ENOENT) {
		return fd, err
	}
	slash := len(name) - 1
	for name[slash] != '/' {
		slash--
	}
	parent, err := openOrCreate(name[:max(slash, 1)], true)
	if err != nil {
		return 0, err
	}
	defer closeAll(parent)
	if folder {
		err = syscall.Mkdirat(parent, name[slash+1:], 0o700)
	} else {
		err = syscall.Mknodat(parent, name[slash+1:], syscall.S_IFREG|0o600, 0)
	}
	if err != nil && !is(err, syscall.EEXIST) { // another run may share the home
		return 0, err
	}
	return openPath(name)
}

// openPath follows no link, since an earlier command could have made it. One at the end is opened itself.
func openPath(name string) (int, error) {
	text, err := syscall.BytePtrFromString(name)
	if err != nil {
		return 0, err
	}
	how := struct{ flags, mode, resolve uint64 }{flags: pathOnly | syscall.O_NOFOLLOW | syscall.O_CLOEXEC, resolve: noSymlinks}
	from := currentFolder
	return result(syscall.Syscall6(sysOpenat2, uintptr(from), uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), 0, 0))
}

func isFolder(fd int) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(fd, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR
}

func copyPath(name string, set uint64) (int, error) {
	fd, err := openPath(name)
	if err != nil {
		return 0, err
	}
	defer closeAll(fd)
	return copyTree(fd, self, set)
}

// copyTree returns a detached copy of the mounts at and below a name in a folder.
func copyTree(folder int, name string, set uint64) (int, error) {
	text := append([]byte(name), 0)
	tree, err := result(syscall.Syscall(sysOpenTree, uintptr(folder), uintptr(unsafe.Pointer(&text[0])), cloneTree|recursive|emptyPath|syscall.O_CLOEXEC))
	if err != nil {
		return 0, err
	}
	return tree, setAttributes(tree, self, set)
}

func setAttributes(folder int, name string, set uint64) error {
	text, attr := append([]byte(name), 0), struct{ set, clear, propagation, userns uint64 }{set: set}
	_, err := result(syscall.Syscall6(sysMountSetattr, uintptr(folder), uintptr(unsafe.Pointer(&text[0])), recursive|emptyPath,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0))
	return err
}

func attach(tree, at int) error {
	var empty byte
	_, err := result(syscall.Syscall6(sysMoveMount, uintptr(tree), uintptr(unsafe.Pointer(&empty)), uintptr(at), uintptr(unsafe.Pointer(&empty)),
		fromDescriptor|toDescriptor, 0))
	return err
}
