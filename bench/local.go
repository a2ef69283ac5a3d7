package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/internal/testkit/ports"
)

const (
	hookCallsPerRound = 40
	localPorts        = 6
	// settle lets the work that follows the last command end before a cluster counts as idle.
	settle = 2 * time.Second
)

// A local is what 'cainctl quickstart' sets up for a small project, under a home folder of its own.
type local struct {
	cainctl, home, project, mission string
}

// measureLocal times hook calls on a new local cluster, and then leaves it idle.
func (b *bench) measureLocal(ctx context.Context, f samples) (err error) {
	port, release, err := ports.Reserve(localPorts)
	if err != nil {
		return err
	}
	defer release()
	l := local{cainctl: b.program("cainctl")}
	if l.home, err = os.MkdirTemp(b.out, "data-"); err != nil {
		return err
	}
	defer os.RemoveAll(l.home)
	if l.project, err = makeProject(l.home); err != nil {
		return err
	}
	// Otherwise quickstart would take the checkout around it for the project's repository.
	if output, err := exec.CommandContext(ctx, "git", "init", "--quiet", l.project).CombinedOutput(); err != nil {
		return fmt.Errorf("git init: %w: %s", err, output)
	}
	defer func() {
		_, failed := l.run(context.WithoutCancel(ctx), nil, "quickstart", "stop")
		err = errors.Join(err, failed)
	}()
	output, err := l.run(ctx, nil, "quickstart", "claude", "--yes", "--json", "--port", strconv.Itoa(port))
	if err != nil {
		return err
	}
	var started struct {
		MissionID string `json:"mission_id"`
	}
	if err := json.Unmarshal(output, &started); err != nil {
		return err
	}
	l.mission = started.MissionID
	return errors.Join(l.measureHook(ctx, f), l.measureIdle(2*b.duration, f))
}

func (l local) devDir() string { return filepath.Join(l.home, ".config", "cain", "dev") }

func (l local) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, l.cainctl, args...)
	cmd.Dir, cmd.Env = l.project, []string{"HOME=" + l.home, "PATH=" + os.Getenv("PATH")}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("cainctl %s: %w: %s%s", args[0], err, output, &complaint)
	}
	return output, nil
}

// measureHook times the cainctl process that Claude Code waits for before it reads a file.
func (l local) measureHook(ctx context.Context, f samples) error {
	for i := range hookCallsPerRound {
		for _, name := range []string{"PreToolUse", "PostToolUse"} {
			event, err := json.Marshal(map[string]any{"hook_event_name": name, "session_id": "bench", "cwd": l.project, "tool_name": "Read",
				"tool_use_id": fmt.Sprint("call-", i), "tool_input": map[string]string{"file_path": projectFile(l.project, i%smallFolder)}})
			if err != nil {
				return err
			}
			began := time.Now()
			answer, err := l.run(ctx, event, "hook", "claude", "--mission", l.mission, "--profile", l.devDir(), "--as", "agent")
			if err != nil {
				return err
			}
			f.add(name, milliseconds(time.Since(began)))
			if bytes.Contains(answer, []byte(`"deny"`)) {
				return fmt.Errorf("the hook denied a read: %s", answer)
			}
		}
	}
	return nil
}

func (l local) measureIdle(duration time.Duration, f samples) error {
	text, err := os.ReadFile(filepath.Join(l.devDir(), "cainnode.pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	time.Sleep(settle)
	percent, err := percentOfCore(duration, pid)
	f.add("idle", percent)
	return err
}
