package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/relay"
)

// superviseIsolated runs a line in namespaces, with no cluster. SIGALRM stands for the
// lease's end, and a file named "cancelled" for a lease that cannot be confirmed.
func superviseIsolated(line string) int {
	c, _ := Shell(line)
	c.Dir = confine.Existing(".")[0]
	c.policy = &confine.Policy{ABI: confine.ABI(), Scopes: [][]string{{"file:" + c.Dir + "/**"}}, Isolation: &confine.Isolation{}}
	c.policy.Program, _ = lookPath(c)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGALRM)
	defer stop()
	_ = os.WriteFile("pid", fmt.Append(nil, os.Getpid()), 0o600)
	var result Result
	ns, err := c.policy.Isolate()
	if err == nil {
		j := &job{ns: ns, suspendLease: func(_ context.Context, wait func() error) error {
			if err := wait(); err != nil || missing("cancelled") {
				return err
			}
			return errors.New("cancelled")
		}}
		result, err = j.run(ctx, c, os.Environ())
	}
	fmt.Fprintf(relay.Notices(os.Stderr), "[%s %d %v]\n", result.Status, result.ExitCode, err)
	return result.ExitCode
}

func needsIsolation(t *testing.T) {
	t.Helper()
	if err := confine.Probe(); err != nil {
		t.Skip(err)
	}
}

// In these scripts, "run" isolates a line, and "same" says whether the terminal has the modes that it had at first.
func newIsolatedShell(t *testing.T, script string) *terminalShell {
	needsIsolation(t)
	return newTerminalShell(t, `modes=$(stty -g); same() { [ "$(stty -g)" = "$modes" ] && echo same-modes || echo other-modes; }; `+
		strings.ReplaceAll(script, "run ", `"$SUPERVISE" -isolated `)+"; read -r end")
}

func TestIsolatedTerminal(t *testing.T) {
	const ticks = `setsid bash -c "while :; do echo >>ticks; sleep 0.005; done" & until [ -s ticks ]; do sleep 0.01; done; `
	// Each has a script, and then pairs of a text to wait for and the keys to type.
	for name, steps := range map[string][]string{
		"its own terminal": {`export outer=$(stat -Lc %d /proc/self/fd/0); run 'for fd in 0 1 2; do [ -t $fd -a $(stat -Lc %d /proc/$$/fd/$fd) != $outer ] || exit 3; done'`,
			"[SUCCEEDED 0", ""},
		"reads and edits a line": {`run 'echo ready; read x; echo got-$x; exit 7'; echo code-$?; same`,
			"ready\r\n", "onx\x7fe\r", "got-one\r\n", "", "code-7", "", "same-modes", ""},
		"waits in select":     {`run 'echo ready; until read -t 0; do sleep 0.01; done; read x; echo got-$x'`, "ready", "one\r", "got-one", ""},
		"typed ahead":         {`echo ready; read go; run 'cat | tr a-z A-Z'`, "ready", "\rone\rtwo\r\x04", "ONE\r\nTWO\r\n[SUCCEEDED", ""},
		"raw keys":            {`run 'stty raw -echo; printf "ready\n."; head -c3 | od -An -tx1'; same`, "ready\n.", "\x03\x1a\r", "03 1a 0d", "", "same-modes", ""},
		"the user's modes":    {`stty erase ^H; run 'stty -a'`, "erase = ^H", ""},
		"Ctrl-C, reading":     {`run 'read -sp ready x'; same`, "ready", "\x03", "[INTERRUPTED 130", "", "same-modes", ""},
		"Ctrl-C, not reading": {`run 'trap "exit 9" INT; echo ready; while :; do sleep 0.01; done'`, "ready", "\x03", "[INTERRUPTED 9", ""},
		"Ctrl-Z stops daemons": {`run '` + ticks + `read -sp ready x; echo got-$x'; same; a=$(wc -c <ticks); sleep 0.1; echo grew-$(($(wc -c <ticks)-a)); fg`,
			"ready", "\x1a", "same-modes", "", "grew-0", "one\r", "got-one", "", "[SUCCEEDED 0", ""},
		"Ctrl-Z and bg":           {`run 'echo ready; until [ -e go ]; do sleep 0.01; done; echo went-$?'; touch go; bg; wait`, "ready", "\x1a", "went-0", "", "[SUCCEEDED 0", ""},
		"Ctrl-Z in a pipeline":    {`run 'read -sp ready x; echo got-$x' | cat; echo paused-$?; fg`, "ready", "\x1a", "paused-", "one\r", "got-one\r\n", ""},
		"cancelled while stopped": {`run 'read -sp ready x'; touch cancelled; fg; same`, "ready", "\x1a", "[INTERRUPTED 0 cancelled]", "", "same-modes", ""},
		"killed while stopped":    {`run 'read -sp ready x'; kill %1; kill -CONT %1`, "ready", "\x1a", "[INTERRUPTED 143", ""},
		"killed while raw": {`(until [ -e raw ]; do sleep 0.01; done; kill -ALRM $(<pid)) & run 'stty raw; printf "\e[?1049hready"; read -n1; touch raw; sleep 600'; same`,
			"hready", "x", "\x1b[?1049l", "", "[INTERRUPTED", "", "same-modes", ""},
		"reads in the background":  {`run 'read x; echo got-$x' & wait %1; echo paused-$?; fg`, "paused-", "one\r", "got-one", ""},
		"writes in the background": {`run 'echo one' & wait %1; echo code-$?`, "one\r\n", "", "code-0", ""},
		"a prompt with no stream on it": {`echo data >in; run 'read -s -p secret: x </dev/tty 2>/dev/tty; echo $x; cat' <in >out 2>&1; tr '\n' , <out; same`,
			"secret:", "one\r", "one,data,[SUCCEEDED", "", "same-modes", ""},
		"a pager keeps the keyboard": {`run 'echo text; until [ -e go ]; do sleep 0.01; done' | { read t; read -sn1 -p $t: k </dev/tty; touch go; echo key-$k; }; same`,
			"text:", "q", "key-q", "", "same-modes", ""},
		"a stopped job stays so": {`run 'set -m; sleep 600 & kill -STOP $!; wait $!; read -sp ready x; echo state-$(cut -d" " -f3 /proc/$!/stat)'; echo paused-$?; fg`,
			"ready", "\x1a", "paused-", "\r", "state-T", ""},
		"job control inside": {`run 'PS1=in: exec bash --norc -i'; same`,
			"in:", "sh -c 'echo on-$((1+1)); exec cat'\r", "on-2", "\x1a", "Stopped", "", "in:", "kill -9 %1; disown -a; exit 4\r", "[FAILED 4", "", "same-modes", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newIsolatedShell(t, steps[0])
			for i := 1; i < len(steps); i += 2 {
				s.after(steps[i], steps[i+1])
			}
		})
	}
}

func TestPauseCannotBeEndedFromInside(t *testing.T) {
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		t.Skip(err)
	}
	const start = `import ctypes as c, os, signal, struct, threading, time
libc = c.CDLL(None)
def tick():
    while True: open("ticks", "a").write("."); time.sleep(0.002)
`
	for name, test := range map[string]struct{ script, want string }{
		"a timer that continues it": {`timer = c.c_void_p()
assert libc.timer_create(1, struct.pack("qii48x", 0, signal.SIGCONT, 0), c.byref(timer)) == 0
assert libc.timer_settime(timer, 0, struct.pack("4q", 0, 50000000, 0, 50000000), None) == 0
threading.Thread(target=tick, daemon=True).start()`, "grew-0"},
		"a debugger": {`if os.fork() == 0: libc.ptrace(0, 0, 0, 0); tick()`, "not suspended"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := start + test.script + "\nwhile not os.path.exists(\"ticks\"): time.sleep(0.01)\nprint(\"ready\"); time.sleep(600)"
			s := newIsolatedShell(t, `echo '`+script+`' >s.py; run 'exec /usr/bin/python3 s.py'; a=$(wc -c <ticks); sleep 0.3; echo grew-$(($(wc -c <ticks)-a)); fg`)
			s.after("ready", "\x1a")
			s.after(test.want, "")
			if test.want == "grew-0" {
				s.after("s.py", "")
			}
			pid, err := os.ReadFile(s.dir + "/pid")
			check(t, err)
			id, err := strconv.Atoi(string(pid))
			check(t, errors.Join(err, syscall.Kill(id, syscall.SIGALRM)))
			s.after("[INTERRUPTED", "")
		})
	}
}

func TestIsolatedOutputIsWhole(t *testing.T) {
	t.Parallel()
	var want strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&want, "%d\n", i+1)
	}
	got := newIsolatedShell(t, `run 'seq 50000'`).after("[SUCCEEDED", "")
	if got = strings.ReplaceAll(got, "\r\n", "\n"); got != want.String() {
		t.Errorf("got %d bytes with %d extra returns, want %d", len(got), strings.Count(got, "\r"), want.Len())
	}
}

func TestIsolatedPasswordIsNotShown(t *testing.T) {
	t.Parallel()
	s := newIsolatedShell(t, `run 'read -sp secret: x 2>/dev/tty; echo length-${#x}' 2>/dev/null | cat`)
	s.after("secret:", "hunter2\r")
	if shown := s.after("length-7", ""); shown != "" {
		t.Errorf("the terminal showed %q", shown)
	}
}

func TestIsolatedTerminalIsResized(t *testing.T) {
	t.Parallel()
	s := newIsolatedShell(t, `stty rows 11 cols 22; run 'trap "stty size" WINCH; stty size; while :; do sleep 0.01; done'`)
	s.after("11 22", "")
	check(t, pty.Setsize(s.tty, &pty.Winsize{Rows: 33, Cols: 44}))
	s.after("33 44", "\x03")
}
