package hookcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/enforce/hook"
)

// A restartRecord is all that a hook may use to start the cluster: its own PATH and
// environment are the host's, which a repository's settings can change. quickstart
// writes the record, and quickstart stop deletes it.
type restartRecord struct {
	Program string `json:"program"`
	Webhook string `json:"webhook,omitzero"`
}

func (b backgroundCluster) recordPath() string { return filepath.Join(b.dir, "restart.json") }

func (b backgroundCluster) readRecord() (r restartRecord, err error) {
	text, err := os.ReadFile(b.recordPath())
	if err != nil {
		return r, err
	}
	if json.Unmarshal(text, &r) != nil || !filepath.IsAbs(r.Program) {
		return restartRecord{}, fmt.Errorf("%s is damaged", b.recordPath())
	}
	return r, nil
}

func (b backgroundCluster) writeRecord(r restartRecord) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return renameio.WriteFile(b.recordPath(), append(text, '\n'), 0o600, renameio.WithTempDir(b.dir))
}

// restart starts the cluster unless it runs already, or may not be restarted. It
// does not wait for it, and says whether it can be expected to answer soon.
func (b backgroundCluster) restart() (expected bool, err error) {
	if _, err := os.Lstat(b.recordPath()); err != nil || !clusterdir.Exists(b.dir) {
		return false, nil //nolint:nilerr // it was stopped, or quickstart never ran it
	}
	err = b.exclusively(func(pidFile *os.File, running bool) error {
		r, err := b.readRecord()
		if errors.Is(err, fs.ErrNotExist) { // it has just been stopped
			return nil
		} else if err != nil {
			return err
		}
		if expected = true; running {
			return nil
		}
		env := []string{} // nil would inherit the host's
		if r.Webhook != "" {
			env = append(env, webhookVariable+"="+r.Webhook)
		}
		_, err = b.start(pidFile, r.Program, env, "--resume")
		return err
	})
	return expected && err == nil, err
}

// A restarter restarts the local cluster when one of a hook's connections is refused.
// So a call that finds the cluster up does nothing for it.
type restarter struct {
	app      *app.App
	once     sync.Once
	cluster  backgroundCluster
	expected atomic.Bool
	err      error
}

// watch returns a context whose requests set off the restart. They keep retrying meanwhile.
func (r *restarter) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectDone: func(_, _ string, err error) {
		if errors.Is(err, syscall.ECONNREFUSED) {
			r.once.Do(r.restart)
		}
	}})
}

func (r *restarter) restart() {
	if profile, err := r.app.Profile(); err == nil {
		r.cluster = backgroundCluster{filepath.Dir(profile.Path())}
		expected, err := r.cluster.restart()
		r.err = err
		r.expected.Store(expected)
	}
}

// extension gives a call more time if the cluster had to start.
func (r *restarter) extension(event *hook.Event) func() time.Duration {
	return func() time.Duration {
		if event.Before() && r.expected.Load() {
			return restartTimeout
		}
		return 0
	}
}

// admit asks again for as long as the cluster is starting. Nothing was applied when a call ends as unavailable.
func (r *restarter) admit(ctx context.Context, g *hook.Governor, event *hook.Event) error {
	const hint = "Nothing runs without the cluster. Ask the user to run `cainctl quickstart`"
	for waitEnd := time.Now().Add(g.Wait); ; g.Wait = time.Until(waitEnd) {
		err := g.Admit(ctx, event)
		if client.CodeOf(err) != api.CodeUnavailable || ctx.Err() != nil {
			return err
		}
		r.once.Do(func() {}) // waits for a restart that has begun
		switch {
		case r.err != nil:
			return app.Failf("the local cluster is down, and could not be restarted: %v (%s)", r.err, api.CodeUnavailable).WithHint(hint)
		case !r.expected.Load():
			return err
		case !r.cluster.running():
			return app.Failf("the local cluster is down, and ended again when it was restarted; see %s (%s)", r.cluster.logPath(), api.CodeUnavailable).WithHint(hint)
		}
		time.Sleep(pollInterval)
	}
}
