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

	webhookVariable = "CAIN_WEBHOOK"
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

// exclusively runs work while no other process starts or stops the cluster. Unless the
// cluster is running, the pid file is empty and locked, ready for start.
func (b backgroundCluster) exclusively(work func(pidFile *os.File, running bool) error) error {
	lock, err := os.OpenFile(filepath.Join(b.dir, "cainnode.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	pidFile, err := os.OpenFile(b.pidPath(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer pidFile.Close()
	locked, err := tryLock(pidFile)
	if locked {
		err = pidFile.Truncate(0)
	}
	if err != nil {
		return err
	}
	return work(pidFile, !locked)
}

// running reports whether a process that quickstart or a hook started is alive.
func (b backgroundCluster) running() (is bool) {
	_ = b.exclusively(func(_ *os.File, running bool) error { is = running; return nil }) // without the folder it is not
	return is
}

// ensure returns once the cluster is up, and says whether it had to start it. From
// then on hooks restart it, unless somebody runs it by hand.
func (b backgroundCluster) ensure(ctx context.Context, port int) (started bool, err error) {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return false, err
	}
	var exited <-chan error
	byHand := false
	err = b.exclusively(func(pidFile *os.File, running bool) error {
		if byHand = !running && b.responds(ctx); byHand {
			return nil
		}
		program, err := findNode()
		if err != nil && running {
			return nil
		} else if err != nil {
			return err
		}
		record := restartRecord{program, os.Getenv(webhookVariable)}
		if running { // it keeps the webhook that it was started with
			if old, err := b.readRecord(); err == nil {
				record.Webhook = old.Webhook
			}
			return b.writeRecord(record)
		}
		var flags []string
		if port != 0 {
			flags = []string{"--port", strconv.Itoa(port)}
		}
		if exited, err = b.start(pidFile, program, os.Environ(), flags...); err != nil {
			return err
		}
		return b.writeRecord(record)
	})
	if err != nil || byHand {
		return false, err
	}
	return exited != nil, b.awaitReady(ctx, exited)
}

func (b backgroundCluster) start(pidFile *os.File, program string, env []string, flags ...string) (<-chan error, error) {
	log, err := os.OpenFile(b.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, append([]string{"dev", "--dir", b.dir}, flags...)...)
	cmd.Env = env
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

func (b backgroundCluster) ready(ctx context.Context) bool {
	log, _ := os.ReadFile(b.logPath()) // another process may be about to write it
	return bytes.Contains(log, []byte("\nready\n")) && b.responds(ctx)
}

func (b backgroundCluster) awaitReady(ctx context.Context, exited <-chan error) error {
	for deadline := time.After(startTimeout); ; {
		if b.ready(ctx) {
			return nil
		}
		select {
		case exitErr := <-exited:
			log, _ := os.ReadFile(b.logPath())
			return app.Failf("the local cluster did not start (%v): %s", exitErr, bytes.TrimSpace(log[max(0, len(log)-2048):]))
		case <-deadline:
			return app.Failf("the local cluster is not ready after %s", startTimeout).WithHint("see %s; 'cainctl quickstart stop' ends it", b.logPath())
		case <-time.After(pollInterval):
		}
	}
}

// stop returns once the cluster's process has ended, and says whether there was one.
// No hook restarts it afterwards.
func (b backgroundCluster) stop() (stopped bool, err error) {
	if _, err := os.Stat(b.dir); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	err = b.exclusively(func(pidFile *os.File, running bool) error {
		if err := os.Remove(b.recordPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if stopped = running; !running {
			return nil
		}
		return b.terminate(pidFile)
	})
	return stopped && err == nil, err
}

func (b backgroundCluster) terminate(pidFile *os.File) error {
	var pid int
	if _, err := fmt.Fscan(pidFile, &pid); err != nil || pid <= 1 {
		return app.Failf("%s names no process", b.pidPath()).WithHint("end 'cainnode dev' yourself")
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop process %d: %w", pid, err)
	}
	for deadline := time.Now().Add(stopTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if locked, err := tryLock(pidFile); locked || err != nil {
			return err
		}
	}
	return app.Failf("process %d still runs after %s", pid, stopTimeout).WithHint("see %s", b.logPath())
}
