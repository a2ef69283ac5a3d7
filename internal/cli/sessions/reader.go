package sessions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

// DefaultLimit is how many sessions are listed, unless a Query says otherwise.
const DefaultLimit = 20

// bounds limit one reading of the journal.
type bounds struct {
	timeout time.Duration
	bytes   int
	// Nothing marks the start of a session. It is taken to have no earlier
	// call once the journal has none for the time pause, or for pauseNotes notes.
	pause      time.Duration
	pauseNotes int
}

// A Reader reads sessions from the newest end of a tenant's journal. It is safe for concurrent use.
type Reader struct {
	cluster *client.Client
	store   string
	bounds  bounds

	mu     sync.Mutex
	window window
}

// NewReader takes the folder of this machine's restore points, or "" if it has none.
func NewReader(cluster *client.Client, store string) *Reader {
	return &Reader{cluster: cluster, store: store, bounds: bounds{timeout: 10 * time.Second, bytes: 64 << 20, pause: 24 * time.Hour, pauseNotes: 5000}}
}

// A Query chooses sessions, or the calls of one.
type Query struct {
	Mission string
	// Since leaves out the sessions that ended before it, and Until all that is journaled from then on. Zero is no bound.
	Since, Until int64
	// Search has words that must all occur in one call, in any letter case. For a list, the session's id, host, folder and missions count too.
	Search string
	// Limit is the number of sessions in a list.
	Limit int
	// Only chooses among the calls of one session.
	Only Kind
}

// A Kind is a kind of call.
type Kind string

// The kinds. The empty one is any call.
const (
	Stops   Kind = "stops"
	Changes Kind = "changes"
)

// Coverage says how much of the journal a result comes from.
type Coverage struct {
	// ReadFrom is the time of the oldest record that was read. It is left out if the whole journal was.
	ReadFrom int64 `json:"read_from,omitzero"`
	// Cut says that reading reached its limit of time or memory before it had all that was asked for.
	Cut bool `json:"cut"`
}

// A List has the latest session first.
type List struct {
	Sessions []*Session `json:"sessions"`
	// More says that there are sessions past the limit.
	More bool `json:"more"`
	Coverage
}

// A Detail is one session, and those of its calls that were asked for, in order.
type Detail struct {
	Session *Session `json:"session"`
	Calls   []*Call  `json:"calls"`
	// Undo is the command that reverts the whole session, as far as its restore points are here.
	Undo string `json:"undo,omitzero"`
	// DiffsCut says that AddDiffs reached its limit of time or size.
	DiffsCut bool `json:"diffs_cut,omitzero"`
	Coverage
}

// ProbePrefix starts the session's id in a probe of 'cainctl doctor', so that none passes for an agent's work.
const ProbePrefix = "cainctl-doctor-"

// List returns the latest sessions that match, without the probes that ran nothing.
func (r *Reader) List(ctx context.Context, q Query) (*List, error) {
	list, limit, words := &List{}, cmp.Or(q.Limit, DefaultLimit), strings.Fields(strings.ToLower(q.Search))
	var err error
	list.Sessions, list.Coverage, err = r.read(ctx, q, func(all []*Session) ([]*Session, bool) {
		all = slices.DeleteFunc(all, func(s *Session) bool {
			return s.Ended < q.Since || strings.HasPrefix(s.ID, ProbePrefix) || !s.matches(words)
		})
		list.More = len(all) > limit
		return append([]*Session{}, all[:min(len(all), limit)]...), list.More || q.Since != 0
	})
	return list, err
}

// Show returns the session whose id is, or else starts with, id.
func (r *Reader) Show(ctx context.Context, id string, q Query) (*Detail, error) {
	if id == "" {
		return nil, &client.Error{Code: api.CodeMalformed, Message: "the session's id is empty"}
	}
	found, coverage, err := r.read(ctx, q, func(all []*Session) ([]*Session, bool) {
		if i := slices.IndexFunc(all, func(s *Session) bool { return s.ID == id }); i >= 0 {
			return all[i : i+1], true
		}
		prefix := strings.ToLower(strings.TrimSpace(id))
		all = slices.DeleteFunc(all, func(s *Session) bool { return !strings.HasPrefix(strings.ToLower(s.ID), prefix) })
		return all, len(all) > 0
	})
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0 && coverage.Cut:
		return nil, &client.Error{Code: api.CodeNotFound, Message: fmt.Sprintf("no recent session's id starts with %.80q, and the search was cut short before the older ones", id)}
	case len(found) == 0:
		return nil, &client.Error{Code: api.CodeNotFound, Message: fmt.Sprintf("no session's id starts with %.80q", id)}
	case len(found) > 1:
		return nil, &client.Error{Code: api.CodeNotFound, Message: fmt.Sprintf("the ids of %d sessions start with %.80q, such as %.80q and %.80q", len(found), id, found[0].ID, found[1].ID)}
	}
	d, words := &Detail{Session: found[0], Calls: []*Call{}, Coverage: coverage}, strings.Fields(strings.ToLower(q.Search))
	for _, c := range d.Session.calls {
		if c.savedAs != "" && !c.Undone {
			d.Undo = "cainctl undo --session " + app.ShellWord(c.savedAs)
		}
		if (q.Only != Stops || c.Verdict != Allowed) && (q.Only != Changes || len(c.Files) > 0) && c.matches("", words) {
			d.Calls = append(d.Calls, c)
		}
	}
	return d, nil
}

// read goes back until choose has enough, q.Since is reached, and the chosen sessions are whole.
// The stretch grows by half each time, so all the rounds of grouping cost no more than three times the last.
func (r *Reader) read(ctx context.Context, q Query, choose func(all []*Session) (chosen []*Session, enough bool)) ([]*Session, Coverage, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, r.bounds.timeout)
	defer cancel()
	w := &r.window
	if w.mission != q.Mission || w.until != q.Until {
		if err := r.checkMission(ctx, q.Mission); err != nil {
			return nil, Coverage{}, err
		}
		*w = window{mission: q.Mission, until: q.Until}
	}
	if err := w.refresh(limited, r.cluster, r.bounds); err != nil {
		return nil, Coverage{}, err
	}
	for count := r.bounds.pauseNotes * 5 / 4; ; count += count / 2 {
		err := w.extend(limited, r.cluster, count, r.bounds.bytes)
		if err != nil && (ctx.Err() != nil || limited.Err() == nil) {
			return nil, Coverage{}, err
		}
		notes := w.notes[:min(count, len(w.notes))]
		if len(notes) == 0 {
			chosen, _ := choose(nil)
			return chosen, Coverage{Cut: !w.whole}, nil
		}
		all, from := group(notes), notes[len(notes)-1].at
		if err := addFiles(all, r.store, from); err != nil {
			return nil, Coverage{}, fmt.Errorf("read the restore points: %w", err)
		}
		chosen, enough := choose(all)
		if w.whole && len(notes) == len(w.notes) {
			return chosen, Coverage{}, nil
		}
		for _, s := range chosen {
			s.Partial = s.first < r.bounds.pauseNotes && s.Began-from < r.bounds.pause.Milliseconds()
			enough = enough && !s.Partial
		}
		if enough = enough && (q.Since == 0 || from < q.Since); enough || len(notes) < count {
			return chosen, Coverage{from, !enough}, nil
		}
	}
}

// checkMission refuses a typo, for which the whole journal would be searched, and which would look like an answer.
func (r *Reader) checkMission(ctx context.Context, id string) error {
	if err := (api.JournalFilter{Mission: id}).Validate(); err != nil {
		return &client.Error{Code: api.CodeMalformed, Message: err.Error()}
	} else if id == "" {
		return nil
	}
	_, err := r.cluster.Mission(ctx, id)
	return err
}

func (s *Session) matches(words []string) bool {
	own := strings.Join(append([]string{s.ID, s.Host, s.Folder, s.Actor}, s.Missions...), " ")
	return slices.ContainsFunc(s.calls, func(c *Call) bool { return c.matches(own, words) })
}

func (c *Call) matches(also string, words []string) bool {
	if len(words) == 0 {
		return true
	}
	parts := append([]string{also, c.Tool, string(c.Verdict), string(c.Code), c.Rule, c.Answer, string(c.Outcome)}, c.What...)
	for _, f := range c.Files {
		parts = append(parts, f.Path)
	}
	text := strings.ToLower(strings.Join(parts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
