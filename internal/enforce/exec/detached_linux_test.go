package exec

import (
	"strings"
	"testing"

	"github.com/cain42/cain/api"
)

func TestCancelReachesProcessesThatLeftTheGroup(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		`timeout 300 sh -c 'echo up; sleep 300'; true`,
		`(setsid sh -c 'trap "" TERM; echo up; sleep 300' &); sleep 300`,
	} {
		f := newFixture(t, nil)
		result, err := f.run(line, func() {
			_, err := f.Client("alice").Cancel(t.Context(), "alice", "work", "enough")
			check(t, err)
		})
		requireStopped(t, result, err, api.CodeMissionCancelled)
	}
}

func TestCtrlZStopsProcessesThatLeftTheGroup(t *testing.T) {
	s := newTerminalShell(t, `"$SUPERVISE" 'setsid sleep 60 & until read -ra s </proc/$!/stat; [ ${s[4]} = $! ]; do :; done; echo "<$!>"; read x; `+
		`until read -ra s </proc/$!/stat; [ ${s[2]} != T ]; do :; done; kill $!'; `+
		`echo paused-$((1+1)); read pid; until read -ra s </proc/$pid/stat; [ ${s[2]} = T ]; do sleep 0.01; done; echo frozen-$((1+1)); fg`)
	s.after("<", "\x1a")
	for !strings.Contains(s.unread, ">") {
		s.unread += <-s.chunks
	}
	pid, _, _ := strings.Cut(s.unread, ">")
	s.after("paused-2", pid+"\n")
	s.after("frozen-2", "\n")
	s.after("[SUCCEEDED 0 <nil>]", "")
}
