package exec

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// bindToParent makes the command die if this process is killed outright, and
// has the command's orphans reparented to this process: a container's init may never
// reap them, and the group would then appear to be still running.
func bindToParent(sys *syscall.SysProcAttr) error {
	sys.Pdeathsig = syscall.SIGKILL
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}
