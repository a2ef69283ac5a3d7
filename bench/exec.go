package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cain42/cain/internal/config/clusterdir"
)

const (
	execsPerRound = 20
	smallFolder   = 20 // files
)

func projectFile(dir string, i int) string { return filepath.Join(dir, fmt.Sprint(i, ".txt")) }

// makeProject returns the real path of a new, small folder in parent.
func makeProject(parent string) (string, error) {
	dir, err := filepath.EvalSymlinks(parent)
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "work")
	err = os.Mkdir(dir, 0o700)
	for i := range smallFolder {
		err = errors.Join(err, os.WriteFile(projectFile(dir, i), []byte("text\n"), 0o600))
	}
	return dir, err
}

// measureExec times whole cainctl processes in a small folder.
func (b *bench) measureExec(ctx context.Context, c cain, f samples) error {
	dir, err := makeProject(c.dir)
	if err != nil {
		return err
	}
	for i := range execsPerRound {
		mission := fmt.Sprint("exec-", i)
		if err := c.InstallIn(ctx, mission, "file:"+dir); err != nil {
			return err
		}
		governed := func(args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, b.program("cainctl"), append([]string{"exec", "--profile", clusterdir.ProfilePath(c.dir), "--mission", mission, "--"}, args...)...)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+filepath.Dir(dir), "XDG_CONFIG_HOME=") // for the restore points
			return cmd
		}
		began := time.Now()
		if output, err := governed("true").CombinedOutput(); err != nil {
			return fmt.Errorf("exec: %w: %s", err, output)
		}
		f.add("exec", milliseconds(time.Since(began)))
		lag, err := c.timeStop(ctx, mission, governed("sh", "-c", "echo running; exec sleep 30"))
		if err != nil {
			return err
		}
		f.add("stop", milliseconds(lag))
	}
	return nil
}

// timeStop returns the time from a cancellation's receipt until cainctl has ended
// too, having stopped the command and reported that.
func (c cain) timeStop(ctx context.Context, mission string, cmd *exec.Cmd) (time.Duration, error) {
	output, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return 0, err
	}
	defer cmd.Wait() //nolint:errcheck // it exits with the status of a denial
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return 0, fmt.Errorf("the command to cancel did not start: %w", err)
	}
	if _, err := c.Principal.Cancel(ctx, c.PrincipalName, mission, "stop"); err != nil {
		return 0, err
	}
	cancelled := time.Now()
	_, err = io.Copy(io.Discard, output)
	return time.Since(cancelled), err
}
