package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A server is one process of a cluster.
type server struct {
	args []string
	env  []string
	log  string
	cmd  *exec.Cmd
}

func (s *server) start() error {
	log, err := os.OpenFile(s.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	s.cmd = exec.Command(s.args[0], s.args[1:]...)
	s.cmd.Env, s.cmd.Stdout, s.cmd.Stderr = append([]string{}, s.env...), log, log
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return s.cmd.Start()
}

func (s *server) kill() {
	if s.cmd != nil && s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
}

// proc returns the fields of the process's file /proc/PID/name.
func (s *server) proc(name string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.cmd.Process.Pid, name))
	return strings.Fields(string(text))
}

type servers []*server

func (all servers) start() (err error) {
	for _, s := range all {
		err = errors.Join(err, s.start())
	}
	return err
}

func (all servers) kill() {
	for _, s := range all {
		s.kill()
	}
}

// Lines of /proc/PID/status: resident memory now, and at its peak.
const resident, residentPeak = "VmRSS:", "VmHWM:"

// memory returns the largest value of any server, in MiB.
func (all servers) memory(line string) (largest float64) {
	for _, s := range all {
		largest = max(largest, s.memory(line))
	}
	return largest
}

func (s *server) memory(line string) float64 {
	fields := s.proc("status")
	for i, field := range fields {
		if field == line {
			kib, _ := strconv.ParseFloat(fields[i+1], 64)
			return kib / 1024
		}
	}
	return 0
}

func (all servers) pids() (pids []int) {
	for _, s := range all {
		pids = append(pids, s.cmd.Process.Pid)
	}
	return pids
}

// processorTime adds up what the scheduler has counted for each thread of the processes.
// That is in nanoseconds, where /proc/PID/stat has steps of 10 ms.
func processorTime(pids []int) (total time.Duration, err error) {
	for _, pid := range pids {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return 0, err
		}
		for _, thread := range threads {
			text, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name()))
			if err != nil {
				return 0, err
			}
			var ran int64
			if _, err := fmt.Sscan(string(text), &ran); err != nil {
				return 0, err
			}
			total += time.Duration(ran)
		}
	}
	return total, nil
}

// percentOfCore waits, and returns how much of one core the processes used together meanwhile.
func percentOfCore(duration time.Duration, pids ...int) (float64, error) {
	before, err := processorTime(pids)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	time.Sleep(duration)
	after, err := processorTime(pids)
	return 100 * (after - before).Seconds() / time.Since(began).Seconds(), err
}

func bytesIn(dir string) (total float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += float64(info.Size())
			}
		}
		return nil
	})
	return total
}

// retry calls try until it succeeds, for a minute at most.
func retry(ctx context.Context, try func() error) (err error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if err = try(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
