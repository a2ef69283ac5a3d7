package auditcmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

const (
	cursorFormat = "cain.cursor.v1"
	// cursorInterval is how often a cursor that has moved is saved. Saving waits for the disk, so not each record is worth it.
	cursorInterval = 200 * time.Millisecond
)

// A place is the content of a cursor file.
type place struct {
	Format  string `json:"format"`
	Cluster string `json:"cluster"`
	Tenant  string `json:"tenant"`
	selection
	// After is the index up to which every record was written out or passed over. Since stands in for it at first.
	After int64 `json:"after"`
	Since int64 `json:"since,omitzero"`
}

// A selection is what a follower was shown. With a wider one, the records before the cursor would have gaps.
type selection struct {
	// Reader is set for an agent or a delegate, which sees only its own work.
	Reader  string      `json:"reader,omitzero"`
	Mission string      `json:"mission,omitzero"`
	Agent   string      `json:"agent,omitzero"`
	Kind    api.Kind    `json:"kind,omitzero"`
	Verdict api.Verdict `json:"verdict,omitzero"`
}

// A cursor writes out records, and saves how far it has got only afterwards.
type cursor struct {
	a       *app.App
	path    string
	lock    *os.File
	place   place // as saved
	written atomic.Int64
}

// openCursor locks and reads a cursor file. A new one is saved at once, so that a kill before the first record leaves no gap.
func openCursor(ctx context.Context, a *app.App, s *app.Session, path string, filter api.JournalFilter) (_ *cursor, err error) {
	if path == stdio {
		return nil, app.Usagef("--cursor must name a file")
	}
	c := &cursor{a: a, path: path, place: place{Format: cursorFormat, Cluster: s.Cluster(), Tenant: s.View.Name, Since: filter.Since,
		selection: selection{Mission: filter.Mission, Agent: filter.Agent, Kind: filter.Kind, Verdict: filter.Verdict}}}
	if slices.Contains(s.View.Caller.Roles, api.RoleAgent) {
		c.place.Reader = s.View.Caller.Name
	}
	// The cursor's own file is replaced at each save, and would take its lock with it.
	if c.lock, err = os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return nil, app.Usagef("cannot use the cursor: %w", err)
	}
	if err = syscall.Flock(int(c.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		err = app.Usagef("cannot lock the cursor %s: %w", path, err).WithHint("another follower may be using it; each needs its own")
	} else {
		err = c.load(ctx, s)
	}
	if err != nil {
		c.lock.Close()
		return nil, err
	}
	c.written.Store(c.place.After)
	return c, nil
}

func (c *cursor) load(ctx context.Context, s *app.Session) error {
	checkpoint, err := s.Checkpoint(ctx)
	if err != nil {
		return err
	}
	newest := checkpoint.Size - 1
	if _, err := os.Lstat(c.path); errors.Is(err, fs.ErrNotExist) {
		if c.place.Since == 0 {
			c.place.After = newest
		}
		return saveJSON(c.a, c.path, c.place)
	}
	text, err := readSmall(c.path)
	if err != nil {
		return err
	}
	const startAgain = "name a new file, with --since to say where to start"
	var saved place
	switch err := json.Unmarshal(text, &saved); {
	case err != nil || saved.Format != cursorFormat || saved.After <= 0 && saved.Since <= 0:
		return app.Usagef("%s is not a cursor file", c.path).WithHint(startAgain)
	case saved.Cluster != c.place.Cluster:
		return app.Usagef("the cursor %s is of the cluster %.80s, and this is %s", c.path, saved.Cluster, c.place.Cluster).WithHint(startAgain)
	case saved.Tenant != c.place.Tenant:
		return app.Usagef("the cursor %s is of the tenant %.80s, and this is %s", c.path, saved.Tenant, c.place.Tenant).WithHint(startAgain)
	case saved.selection != c.place.selection:
		return app.Usagef("the cursor %s was made with other filters, or by a reader who sees other records", c.path).
			WithHint("pass the filters that the file names, or %s", startAgain)
	case saved.After > newest:
		return app.Usagef("the cursor %s is at record %d, past the latest, %d", c.path, saved.After, newest).WithHint(startAgain)
	}
	c.place = saved
	return nil
}

// deliver writes a record in one piece. Unlike printing, it notices a write that fails.
func (c *cursor) deliver(e api.JournalEntry) error {
	var line bytes.Buffer
	if err := printEntry(&app.App{Stdout: &line, Stderr: c.a.Stderr, JSON: c.a.JSON}, e); err != nil {
		return err
	}
	if _, err := line.WriteTo(c.a.Stdout); err != nil {
		c.a.JSON = false // or the error would go to the same output
		return app.Failf("cannot write record %d: %w", e.Index, err)
	}
	return nil
}

func (c *cursor) save() error {
	written := c.written.Load()
	if written <= c.place.After {
		return nil
	}
	if err := syncIfFile(c.a.Stdout); err != nil {
		return app.Failf("cannot sync the output: %w", err)
	}
	c.place.After, c.place.Since = written, 0
	return saveJSON(c.a, c.path, c.place)
}

// syncIfFile keeps a power cut from leaving a cursor ahead of its output.
func syncIfFile(out io.Writer) error {
	if file, ok := out.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file.Sync()
		}
	}
	return nil
}

// keepSaved saves the cursor until finish is called, and once more. It calls failed if it cannot.
func (c *cursor) keepSaved(failed func()) (finish func() error) {
	stop, result := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-stop:
				result <- c.save()
				return
			case <-time.After(cursorInterval):
			}
			if err := c.save(); err != nil {
				result <- err
				failed()
				return
			}
		}
	}()
	return func() error {
		defer c.lock.Close()
		close(stop)
		return <-result
	}
}
