package launch

import (
	"runtime"
	"strconv"
	"syscall"
)

// forCommand precedes each of the command's variables in the launcher's environment. The launcher starts
// with init's capabilities, and if it is linked dynamically, LD_LIBRARY_PATH could make it run the agent's code.
const forCommand = "+"

func commandEnvironment() (env []string) {
	for _, variable := range syscall.Environ() {
		if len(variable) > 0 && variable[:1] == forCommand {
			env = append(env, variable[1:])
		}
	}
	return env
}

// execIsolated is the launcher that init starts. If it returns, it has reported why.
func execIsolated(report int, rulesets []int, asked map[string]bool) {
	args, err := arguments()
	if err == nil {
		err = restrictIsolated(rulesets, asked)
	}
	var errno syscall.Errno
	if err == nil {
		err = syscall.Exec(args[0], args[1:], commandEnvironment())
		errno = errnoOf(err)
	}
	_ = Message{Words: []string{strconv.Itoa(int(errno)), err.Error()}}.Send(report)
}

func restrictIsolated(rulesets []int, asked map[string]bool) error {
	// The supervisor may have inherited descriptors of its own.
	if _, _, errno := syscall.RawSyscall(sysCloseRange, uintptr(syscall.Stderr+1), 1<<31-1, closeOnExec); errno != 0 {
		return failed("close_range", errno)
	}
	var kept uint32
	if asked[AnyOwner] {
		kept = ownerCapabilities
	}
	if err := forbidNewPrivileges(); err != nil {
		return err
	}
	if err := dropBoundingSet(kept); err != nil {
		return err
	}
	if err := dropCapabilities(kept); err != nil {
		return err
	}
	if _, err := filterMetadata(false); err != nil {
		return err
	}
	if err := filterIsolated(); err != nil {
		return err
	}
	return restrict(rulesets, asked[NoSockets], false)
}

// filterIsolated refuses the calls that reach past the namespaces, or could change them.
func filterIsolated() error {
	calls, known := native()
	if !known {
		return failed("filter system calls on "+runtime.GOARCH, syscall.ENOSYS)
	}
	const (
		secondArgument = firstArgument + 8
		sysClone3      = 435
		noFamily       = 0x00050000 | uint32(syscall.EAFNOSUPPORT)
	)
	filter := program{
		{Code: load, K: arch}, {Code: equals, K: calls.audit, Jt: 1}, answer(refuse),
		{Code: load, K: number}, {Code: atLeast, K: x32Calls, Jf: 1}, answer(absent),
	}
	// In a user namespace of its own, the command would have capabilities again. A filter cannot
	// read clone3's flags, so programs are made to fall back to clone.
	noUserNamespace := program{{Code: load, K: firstArgument}, {Code: anyBits, K: syscall.CLONE_NEWUSER, Jf: 1}, answer(notPermitted), answer(allow)}
	filter = append(filter, when(syscall.SYS_CLONE, noUserNamespace...)...)
	filter = append(filter, when(syscall.SYS_UNSHARE, noUserNamespace...)...)
	// Other families, such as vsock, are not kept to a network namespace.
	families := program{{Code: load, K: family}}
	for _, known := range []uint32{syscall.AF_UNIX, syscall.AF_INET, syscall.AF_INET6, syscall.AF_NETLINK} {
		families = append(families, when(known, answer(allow))...)
	}
	families = append(families, answer(noFamily))
	filter = append(filter, when(calls.socket, families...)...)
	filter = append(filter, when(calls.pair, families...)...)
	requests := program{{Code: load, K: secondArgument}}
	for _, request := range refusedRequests {
		requests = append(requests, when(request, answer(notPermitted))...)
	}
	filter = append(filter, when(syscall.SYS_IOCTL, append(requests, answer(allow))...)...)
	// The user's keyrings belong to no namespace.
	for _, call := range []uint32{sysClone3, syscall.SYS_KEYCTL, syscall.SYS_ADD_KEY, syscall.SYS_REQUEST_KEY} {
		filter = append(filter, when(call, answer(absent))...)
	}
	for _, call := range append(calls.privileged[:], privilegedCalls[:]...) {
		filter = append(filter, when(call, answer(notPermitted))...)
	}
	return installFilter(append(filter, answer(allow)))
}

// privilegedCalls change mounts, or look into the kernel. Most need a capability too, unless a setting of the host waives it.
var privilegedCalls = [...]uint32{
	syscall.SYS_MOUNT, syscall.SYS_UMOUNT2, syscall.SYS_PIVOT_ROOT, syscall.SYS_SYSLOG, syscall.SYS_PERF_EVENT_OPEN,
	sysOpenTree, sysMoveMount, sysMountSetattr, 430, 431, 432, 433, 467, // fsopen, fsconfig, fsmount, fspick and open_tree_attr
}

// refusedRequests are those of ioctl that neither the mounts nor Landlock restrict.
var refusedRequests = [...]uint32{
	syscall.TIOCSTI, 0x541c, // this and TIOCLINUX type into a terminal, which may be the user's own
	0x50009401, 0x50009417, // BTRFS_IOC_SNAP_CREATE and its V2 copy a subvolume with the files that mounts cover
	0x5000940f, 0x5000943f, // BTRFS_IOC_SNAP_DESTROY and its V2, which takes the id of any subvolume
}
