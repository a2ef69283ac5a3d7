package confine

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// waitingLauncher returns a launcher, and a policy that lets a shell write in dir. Neither is closed.
func waitingLauncher(t *testing.T) (l *Launcher, p *Policy, dir string) {
	if ABI() == 0 {
		t.Skip("this kernel has no Landlock")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	l, err = StartLauncher([]uintptr{0, 1, 2}, nil)
	check(t, err)
	return l, &Policy{ABI: ABI(), Scopes: [][]string{{"file:" + dir + "/**"}}, Program: "/bin/sh"}, dir
}

func awaitExit(t *testing.T, pid int) (status syscall.WaitStatus) {
	_, err := syscall.Wait4(pid, &status, 0, nil)
	check(t, err)
	return status
}

func TestAnUnusedLauncherLeavesNoProcess(t *testing.T) {
	l, _, _ := waitingLauncher(t)
	l.Close()
	if err := syscall.Kill(l.Pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("signalling it gives %v", err)
	}
}

func TestTheCommandGetsOnlyWhatRunWasGiven(t *testing.T) {
	l, p, dir := waitingLauncher(t)
	defer l.Close()
	long := slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 5) // more than a socket's buffer
	argv := append([]string{"sh", "-c", `echo "$# [$1] ${#2} $A [$GOMAXPROCS$` + launch.Variable + `]" >out`, "sh", ""}, long...)
	check(t, l.Run(p, dir, argv, []string{"A=b"}))
	status := awaitExit(t, l.Pid)
	if out, _ := os.ReadFile(dir + "/out"); status != 0 || l.Failure() != nil || string(out) != "6 [] 102400 b []\n" {
		t.Errorf("status %#x, and it wrote %q", status, out)
	}
}

func TestALauncherThatWasKilledRunsNothing(t *testing.T) {
	l, p, dir := waitingLauncher(t)
	defer l.Close()
	check(t, syscall.Kill(l.Pid, syscall.SIGKILL))
	if err := l.Run(p, dir, []string{"sh", "-c", ": >out"}, nil); err == nil { // it may not have closed its socket yet
		awaitExit(t, l.Pid)
	}
	if _, err := os.Stat(dir + "/out"); err == nil {
		t.Error("the command ran")
	}
}

func TestALauncherRefusesToRunWithoutRulesets(t *testing.T) {
	l, p, dir := waitingLauncher(t)
	defer l.Close()
	ready, err := launch.Receive(l.socket)
	check(t, err)
	defer ready.Close()
	check(t, launch.Order{Program: p.Program, Dir: dir, Argv: []string{"sh", "-c", ": >out"}}.Send(l.socket))
	l.running = true
	awaitExit(t, l.Pid)
	if _, err := os.Stat(dir + "/out"); err == nil || l.Failure() == nil {
		t.Error("the command ran, or no reason was given")
	}
}

func TestALauncherReportsAFolderThatHasGone(t *testing.T) {
	l, p, dir := waitingLauncher(t)
	defer l.Close()
	check(t, l.Run(p, dir+"/gone", []string{"sh", "-c", ":"}, nil))
	awaitExit(t, l.Pid)
	if err := l.Failure(); err == nil || err.Error() != syscall.ENOENT.Error() {
		t.Errorf("the failure is %v", err)
	}
}
