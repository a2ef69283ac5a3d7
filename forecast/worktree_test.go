package forecast_test

import (
	"testing"

	"github.com/cain42/cain/forecast"
)

func TestAWorktreeCannotHoldTheHomeOrTheRepository(t *testing.T) {
	for worktree, valid := range map[string]bool{"/home/ada/fix": true, "/home/ada": false, "/srv": false, "/": false, "/home/*": false, "/x/../home": false} {
		s := forecast.Stakes{Paths: forecast.Paths{Home: "/home/ada", Main: "/srv/app", Worktree: worktree}}
		if err := s.Validate(); (err == nil) != valid {
			t.Errorf("%s: %v", worktree, err)
		}
		if s.Covers(&forecast.Stakes{Paths: forecast.Paths{Home: "/home/ada"}}) {
			t.Errorf("%s: an executor that finds no worktree may dispatch", worktree)
		}
	}
}
