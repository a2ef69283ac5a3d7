package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/permit"
)

// watchInterval is how often the bounds are read. A cancellation does not wait for it: the lease has its own watch.
const watchInterval = time.Second

// ErrNarrowed ends a command whose sandbox allows more than it now should. Mounts and Landlock's rules cannot be changed while it runs.
var ErrNarrowed = errors.New("the files that it may use were narrowed while it ran, and only a new sandbox can enforce that")

// watch stops the command when a new version of the mission, or a new grant, takes files away.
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
		next, err := permit.ReadBounds(ctx, s.Agent, s.Mission)
		if err != nil {
			continue
		}
		isNew := next.Mission.Seq > seq
		if seq = max(seq, next.Mission.Seq); s.narrowed(next, isNew) {
			stop(ErrNarrowed)
			return
		}
	}
}

// narrowed reports whether bounds that were just read allow fewer files than the sandbox does.
func (s *Sandbox) narrowed(next permit.Bounds, newVersion bool) bool {
	next = next.InWorktree(s.bounds.Paths)
	return newVersion && s.layout.Outdated(&next.Mission.Mission) || takesFiles(s.bounds.Scopes[1:], next.Scopes[1:])
}

// guard keeps the files protected when they are replaced from outside. The new one is open
// to the command for a moment, so if that is a secret, the command does not get to use it.
func (s *Sandbox) guard(ctx context.Context, inside *confine.Namespaces, stop func(error)) {
	err := inside.KeepGuards(ctx, func(path string) {
		if s.layout.IsSecret(path) {
			stop(fmt.Errorf("%q was replaced from outside, so the command could read it for a moment", path))
		}
	})
	if err != nil {
		stop(err)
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
