package exec

import (
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/cain42/cain/internal/enforce/confine"
)

// helpers are the processes that a command which is not isolated needs: its watchdog and, if it is confined, its launcher.
// They start while the cluster decides. Neither knows the command until it has been admitted.
type helpers struct {
	// sys has the attributes of the command's process.
	sys *syscall.SysProcAttr
	// watchdog returns once that has started.
	watchdog func() *watchdog
	launcher *confine.Launcher
	// err is why the command cannot start.
	err error
}

func startHelpers(c Command, confined bool) *helpers {
	h := &helpers{sys: &syscall.SysProcAttr{Setpgid: true}, watchdog: sync.OnceValue(startWatchdog)}
	if h.err = bindToParent(h.sys); h.err == nil && confined {
		h.launcher, h.err = confine.StartLauncher(c.descriptors(), h.sys) // first, or the watchdog could inherit its socket
	}
	go func() {
		h.watchdog()
		startSignalThreads()
	}()
	return h
}

// startSignalThreads spares the command the wait for the two threads that the first signal.Notify starts.
func startSignalThreads() {
	unused := make(chan os.Signal, 1)
	signal.Notify(unused, syscall.SIGURG) // which the runtime catches anyway
	signal.Stop(unused)
}

// launchFailure says, once the command's process has ended, why its program never ran, if it did not.
func (h *helpers) launchFailure() error {
	if h.launcher == nil {
		return nil
	}
	return h.launcher.Failure()
}

func (h *helpers) close() {
	h.watchdog().close()
	if h.launcher != nil {
		h.launcher.Close()
	}
}
