package exec

import (
	"testing"

	"github.com/cain42/cain/api"
)

func TestCancelReachesProcessesThatLeftTheGroup(t *testing.T) {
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
