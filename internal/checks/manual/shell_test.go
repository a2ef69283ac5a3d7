//go:build manual

package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// commandTimeout allows for a build from nothing.
const commandTimeout = 10 * time.Minute

// A shell is bash on a terminal, in a home folder of its own, whose user answers yes.
type shell struct {
	t        *testing.T
	home     string
	tty      *os.File
	commands *os.File
	output   chan string
	unread   string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newShell(t *testing.T) *shell {
	home := t.TempDir()
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOENV").Output()
	check(t, err)
	paths := strings.Split(string(caches), "\n")
	script, commands, err := os.Pipe()
	check(t, err)
	defer script.Close()

	cmd := exec.Command("bash", "/dev/fd/3")
	cmd.Dir, cmd.ExtraFiles = root, []*os.File{script}
	bin := filepath.Join(home, "bin")
	cmd.Env = append(os.Environ(), "HOME="+home, "XDG_CONFIG_HOME=", "CAIN_PROFILE=", "CAIN_MISSION=", "CAIN_CONFINE=", "CAIN_RESTORE_POINTS=", "NO_COLOR=1", "LC_ALL=C",
		"GOCACHE="+paths[0], "GOMODCACHE="+paths[1], "GOENV="+paths[2], "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"), "MAKEFLAGS=")
	check(t, os.Mkdir(bin, 0o700))
	for _, opener := range []string{"xdg-open", "open"} { // no browser may appear
		check(t, os.WriteFile(filepath.Join(bin, opener), []byte("#!/bin/sh\n"), 0o700))
	}
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	check(t, err)
	s := &shell{t: t, home: home, tty: tty, commands: commands, output: make(chan string, 1024)}
	go s.listen()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _ = cmd.Wait(), commands.Close(), tty.Close()
	})
	s.must("stty -onlcr") // so that a carriage return is the program's own
	return s
}

func (s *shell) listen() {
	defer close(s.output)
	var line string
	for chunk := make([]byte, 4096); ; {
		n, err := s.tty.Read(chunk)
		if err != nil {
			return
		}
		text := string(chunk[:n])
		s.output <- text
		if line += text; strings.HasSuffix(line, "[y/N] ") {
			_, _ = s.tty.WriteString("y\n") // or else the test times out
		}
		line = line[strings.LastIndexByte(line, '\n')+1:]
	}
}

// overwritten is what a progress bar has wiped.
var overwritten = regexp.MustCompile(`.*\r`)

func (s *shell) await(what string, limit time.Duration, done func() bool) {
	s.t.Helper()
	for deadline := time.After(limit); !done(); {
		select {
		case text, open := <-s.output:
			if s.unread = overwritten.ReplaceAllString(s.unread+text, ""); !open {
				s.t.Fatalf("the shell ended before %s, with:\n%s", what, s.unread)
			}
		case <-deadline:
			s.t.Fatalf("waited in vain for %s, and saw:\n%s", what, s.unread)
		}
	}
}

var statusMark = regexp.MustCompile(`@@(\d+)@@`)

// run returns a command's output and whether it succeeded. Of one that runs in
// the background, it waits for the output to match want.
func (s *shell) run(command string, want *regexp.Regexp) (output string, succeeded bool) {
	s.t.Helper()
	s.unread = ""
	_, err := fmt.Fprintf(s.commands, "%s\nprintf @@%%d@@ $?\n", command)
	check(s.t, err)
	s.await("the end of "+command, commandTimeout, func() bool { return statusMark.MatchString(s.unread) })
	succeeded = statusMark.FindStringSubmatch(s.unread)[1] == "0"
	if s.unread = statusMark.ReplaceAllString(s.unread, ""); want != nil && inBackground.MatchString(command) {
		s.await(want.String(), time.Minute, func() bool { return want.MatchString(s.unread) })
	}
	return s.unread, succeeded
}

var inBackground = regexp.MustCompile(`&\s*(#.*)?$`)

func (s *shell) must(command string) string {
	s.t.Helper()
	output, succeeded := s.run(command, nil)
	if !succeeded {
		s.t.Fatalf("%s failed:\n%s", command, output)
	}
	return output
}
