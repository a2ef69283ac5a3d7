package hookcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	pollInterval = 20 * time.Millisecond
)

// A backgroundCluster is the dev cluster as quickstart runs it. cainnode inherits a
// lock on the pid file, so the pid is trusted only while that process lives,
// and never once the system may have given it to another.
type backgroundCluster struct{ dir string }

func devCluster() (backgroundCluster, error) {
	dir, err := clusterdir.DefaultDevDir()
	return backgroundCluster{dir}, err
}

func isDevProfile(path string) bool {
	b, err := devCluster()
	path, _ = filepath.Abs(path) // on an error it matches nothing
	return err == nil && (path == b.dir || path == clusterdir.ProfilePath(b.dir))
}

func (b backgroundCluster) logPath() string { return filepath.Join(b.dir, "cainnode.log") }
func (b backgroundCluster) pidPath() string { return filepath.Join(b.dir, "cainnode.pid") }

func tryLock(f *os.File) (locked bool, err error) {
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// responds reports whether the cluster is up, even if it was started by hand.
func (b backgroundCluster) responds(ctx context.Context) bool {
	profile, err := client.LoadProfile(b.dir)
	if err != nil {
		return false
	}
	signer, err := profile.Signer("agent", nil)
	if err != nil {
		return false
	}
	c, err := client.New(profile.Config(signer))
	if err != nil {
		return false
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return slices.ContainsFunc(c.Status(ctx), func(s client.EndpointStatus) bool { return s.Err == nil && s.Status.Cluster == profile.Cluster })
}

// ensure returns once the cluster is up, and says whether it had to start it.
func (b backgroundCluster) ensure(ctx context.Context, port int) (started bool, err error) {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return false, err
	}
	pidFile, err := os.OpenFile(b.pidPath(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false, err
	}
	defer pidFile.Close()
	locked, err := tryLock(pidFile)
	if err != nil {
		return false, err
	}
	var exited <-chan error
	if locked {
		if err := pidFile.Truncate(0); err != nil || b.responds(ctx) {
			return false, err
		}
		if exited, err = b.start(pidFile, port); err != nil {
			return false, err
		}
	}
	return locked, b.awaitReady(ctx, exited)
}

func (b backgroundCluster) start(pidFile *os.File, port int) (<-chan error, error) {
	program, err := findNode()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(b.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, "dev", "--dir", b.dir)
	if port != 0 {
		cmd.Args = append(cmd.Args, "--port", strconv.Itoa(port))
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = b.dir, log, log, []*os.File{pidFile}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it outlives this terminal
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(pidFile, cmd.Process.Pid); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill())
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return exited, nil
}

func findNode() (string, error) {
	if self, err := os.Executable(); err == nil {
		if program, err := exec.LookPath(filepath.Join(filepath.Dir(self), "cainnode")); err == nil {
			return program, nil
		}
	}
	program, err := exec.LookPath("cainnode")
	if err != nil {
		return "", app.Failf("cainnode is neither beside cainctl nor on PATH").WithHint("install both, with 'go install ./cmd/...' in CAIN's folder")
	}
	return program, nil
}

func (b backgroundCluster) awaitReady(ctx context.Context, exited <-chan error) error {
	for deadline := time.After(startTimeout); ; {
		log, _ := os.ReadFile(b.logPath()) // another quickstart may be about to write it
		if bytes.Contains(log, []byte("\nready\n")) && b.responds(ctx) {
			return nil
		}
		select {
		case exitErr := <-exited:
			log, _ = os.ReadFile(b.logPath())
			return app.Failf("the local cluster did not start (%v): %s", exitErr, bytes.TrimSpace(log[max(0, len(log)-2048):]))
		case <-deadline:
			return app.Failf("the local cluster is not ready after %s", startTimeout).WithHint("see %s; 'cainctl quickstart stop' ends it", b.logPath())
		case <-time.After(pollInterval):
		}
	}
}

// stop returns once the cluster's process has ended, and says whether there was one.
func (b backgroundCluster) stop() (stopped bool, err error) {
	pidFile, err := os.Open(b.pidPath())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer pidFile.Close()
	if locked, err := tryLock(pidFile); locked || err != nil {
		return false, err
	}
	var pid int
	if _, err := fmt.Fscan(pidFile, &pid); err != nil || pid <= 1 {
		return false, app.Failf("%s names no process", b.pidPath()).WithHint("if the cluster is just starting, try again")
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return false, fmt.Errorf("stop process %d: %w", pid, err)
	}
	for deadline := time.Now().Add(stopTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if locked, err := tryLock(pidFile); locked || err != nil {
			return locked, err
		}
	}
	return false, app.Failf("process %d still runs after %s", pid, stopTimeout).WithHint("see %s", b.logPath())
}
