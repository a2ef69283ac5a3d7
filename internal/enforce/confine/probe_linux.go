package confine

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

const (
	stepClone = "create the namespaces"

	containerRemedy = "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined` " +
		"(Podman: `--security-opt unmask=ALL`), or run this outside it. One sandbox cannot start inside another"
	withoutIsolation = "; until then, the hooks and `cainctl exec` still check each command"
)

// Probe reports whether a command can be isolated here, by making namespaces with all their
// kinds of mount. If not, the error is an *Unavailable.
func Probe() error {
	n, err := (&Policy{ABI: ABI(), Scopes: [][]string{nil}}).Isolate()
	if err == nil {
		n.Kill()
	} else if _, known := errors.AsType[*Unavailable](err); !known {
		return &Unavailable{err.Error(), "check that /proc, /dev/pts and /dev/shm are mounted, and that this user may open more files and start more processes"}
	}
	return err
}

func checkKernel(abi int) error {
	switch {
	case launch.MetadataCalls() == nil:
		return &Unavailable{"there is no system call filter for " + runtime.GOARCH, "use an amd64 or arm64 machine" + withoutIsolation}
	case abi < 1:
		return &Unavailable{"the kernel has no Landlock, or a container withholds it",
			"use Linux 5.13 or later, with `landlock` in the `lsm=` boot parameter (see /sys/kernel/security/lsm)" + withoutIsolation}
	}
	return nil
}

// diagnose turns a failure that the system's settings explain into an *Unavailable. host is the root folder.
func diagnose(err error, host fs.FS) error {
	failure, ok := errors.AsType[*initError](err)
	if !ok || failure.step != stepClone && failure.step != launch.StepPrepare && failure.step != launch.StepProc {
		return err
	}
	setting := func(name string) string {
		text, _ := fs.ReadFile(host, "proc/sys/"+strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(text))
	}
	because := func(reason, remedy string) error { return &Unavailable{reason + " (" + err.Error() + ")", remedy} }
	raise := func(name, value string) string {
		return "run `sudo sysctl -w " + name + "=" + value + "`, and put that setting in /etc/sysctl.d to keep it"
	}
	denied := errors.Is(err, os.ErrPermission)
	switch {
	case errors.Is(err, unix.ENOSPC):
		for _, kind := range []string{"user", "mnt", "net", "pid", "ipc"} {
			if name := "user.max_" + kind + "_namespaces"; setting(name) == "0" {
				return because(name+" is 0", raise(name, "15000"))
			}
		}
		return because("a limit on namespaces has been reached", "end some sandboxes or containers, or raise the limits that `sysctl user` lists, on the host if this is a container")
	case denied && failure.step == launch.StepProc:
		return because("parts of /proc are masked, as in a container, so the kernel refuses a new one", containerRemedy)
	case denied && setting("kernel.unprivileged_userns_clone") == "0" && failure.step == stepClone:
		return because("kernel.unprivileged_userns_clone is 0", raise("kernel.unprivileged_userns_clone", "1"))
	case denied && setting("kernel.apparmor_restrict_unprivileged_userns") == "1" && !inContainer(host):
		return because("AppArmor restricts user namespaces to the programs that it has a profile for", "allow this program, once: "+allowCommand())
	case denied:
		return because("user namespaces are not allowed, as in most containers and sandboxes", containerRemedy)
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOSYS):
		return because("the kernel lacks namespaces or the calls to mount in them, or this is a chroot", "use a distribution's own kernel, 5.13 or later"+withoutIsolation)
	}
	return err
}

func inContainer(host fs.FS) bool {
	for _, marker := range []string{".dockerenv", "run/.containerenv", "run/systemd/container", "var/run/secrets/kubernetes.io"} {
		if _, err := fs.Stat(host, marker); err == nil {
			return true
		}
	}
	return false
}
