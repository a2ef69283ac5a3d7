package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/stakes"
)

// watchInterval is how often the bounds are read. A cancellation does not wait for it: the lease has its own watch.
const watchInterval = time.Second

// ErrNarrowed ends a command whose sandbox allows more than it now should. Mounts and Landlock's rules cannot be changed while it runs.
var ErrNarrowed = errors.New("the files that it may use were narrowed while it ran, and only a new sandbox can enforce that")

// watch stops the command when a new version of the mission, or a new grant, takes files away, or a hidden file is exposed.
// If the cluster cannot be read, the lease expires.
func (s *Sandbox) watch(ctx context.Context, stop func(error)) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for seq := s.bounds.Mission.Seq; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if path := s.layout.Exposed(); path != "" {
			stop(fmt.Errorf("%q was replaced from outside, and only a new sandbox can hide it again", path))
			return
		}
		next, err := permit.ReadBounds(ctx, s.Agent, s.Mission)
		if err != nil {
			continue
		}
		isNew := next.Mission.Seq > seq
		if isNew {
			seq, next = next.Mission.Seq, next.InWorktree(stakes.At(s.Dir).Paths)
		}
		if isNew && s.layout.Outdated(&next.Mission.Mission) || takesFiles(s.bounds.Scopes[1:], next.Scopes[1:]) {
			stop(ErrNarrowed)
			return
		}
	}
}

// takesFiles reports whether one of the scopes in next may lack a file that all of those in before had.
func takesFiles(before, next [][]string) bool {
	return slices.ContainsFunc(next, func(scope []string) bool {
		lost := func(pattern string) bool {
			return strings.HasPrefix(strings.TrimPrefix(pattern, "read:"), "file:") && !slices.Contains(scope, pattern)
		}
		return !slices.ContainsFunc(before, func(old []string) bool { return !slices.ContainsFunc(old, lost) })
	})
}
