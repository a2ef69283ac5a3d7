package hookcmd_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// crash ends the cluster as a reboot would.
func (h *home) crash() {
	file, err := os.Open(h.cluster + "/cainnode.pid")
	check(h, err)
	defer file.Close()
	pid, err := strconv.Atoi(strings.TrimSpace(h.read(file.Name())))
	check(h, err)
	check(h, syscall.Kill(pid, syscall.SIGKILL))
	check(h, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
}

func TestHookRestartsTheCluster(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.run("quickstart", "claude", "--yes", "--port", h.port)

	// The recorded program becomes a script that logs how it is started.
	starts, node := h.dir+"/starts", programs(t)+"/cainnode"
	check(t, os.WriteFile(h.dir+"/node", fmt.Appendf(nil, "#!/bin/sh\necho \"$4 [$LEAK$HOME]\" >>'%s'\nexec '%s' \"$@\"\n", starts, node), 0o700))
	h.edit(h.cluster+"/restart.json", node, h.dir+"/node")
	h.crash()
	bystander := exec.Command("sleep", "600")
	check(t, bystander.Start())
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
	stale := fmt.Appendln(nil, bystander.Process.Pid)
	check(t, os.WriteFile(h.cluster+"/cainnode.pid", stale, 0o600))

	var calls sync.WaitGroup
	for line, want := range map[string]string{"ls": "", "pwd": "", "echo": "", "rm " + h.cluster + "/restart.json": "PROHIBITED_OUTCOME",
		"echo {} >~/.config/cain/dev/restart.json": "PROHIBITED_OUTCOME"} {
		calls.Go(func() {
			if got := h.call(line, "LEAK=1"); !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s: got %q, want %q", line, got, want)
			}
		})
	}
	calls.Wait()
	if got := h.read(starts); got != "--resume []\n" {
		t.Errorf("it was started as %q", got)
	}

	h.want(h.run("doctor"), "ok       claude last call")

	h.crash()
	check(t, os.WriteFile(h.cluster+"/cainnode.pid", stale, 0o600))
	h.want(h.run("quickstart", "stop"), "not running")
	output, err := h.send([]byte(`{"hook_event_name": "UserPromptSubmit", "session_id": "s2"}`))
	if check(t, err); h.read(starts) != "--resume []\n" || h.read(h.cluster+"/cainnode.pid") != "" {
		t.Errorf("it was restarted after quickstart stop: %s", output)
	}
	if pid, _ := syscall.Wait4(bystander.Process.Pid, nil, syscall.WNOHANG, nil); pid != 0 {
		t.Error("the process that has the old pid was signalled")
	}
}

func TestRunRestartsTheCluster(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.run("quickstart", "claude", "--yes", "--port", h.port)
	if !strings.Contains(h.run("doctor"), "ok       sandbox") {
		t.Skip("this system cannot make the sandbox")
	}
	h.crash()
	h.want(h.run("run", "--", "/bin/echo", "inside"), "inside")
}
