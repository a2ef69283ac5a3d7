package hookcmd

import (
	"context"
	"path/filepath"
	"time"

	"github.com/cain42/cain/internal/cli/app"
)

// Revive starts the local cluster if it is down and a hook would restart it, and waits until it answers.
// Any other cluster is left for the first request to find.
func Revive(ctx context.Context, a *app.App) error {
	profile, err := a.Profile()
	if err != nil {
		return err
	}
	b := backgroundCluster{filepath.Dir(profile.Path())}
	if _, err := b.readRecord(); err != nil || b.running() || b.responds(ctx) {
		return nil //nolint:nilerr // without a record, quickstart does not run it
	}
	const hint = "run 'cainctl quickstart'"
	if expected, err := b.restart(); err != nil {
		return app.Failf("the local cluster is down, and could not be restarted: %w", err).WithHint(hint)
	} else if !expected {
		return nil
	}
	for deadline := time.Now().Add(startTimeout); !b.ready(ctx); time.Sleep(pollInterval) {
		if !b.running() || time.Now().After(deadline) {
			return app.Failf("the local cluster is down, and did not come up when it was restarted; see %s", b.logPath()).WithHint(hint)
		}
	}
	if !a.JSON {
		a.Notef("cainctl: started the local cluster\n")
	}
	return nil
}
