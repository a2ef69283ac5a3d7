package governcmd

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// callerTimeout is how long a waiting caller gets to ask again. The cluster does not know whether one waits.
	callerTimeout = 2 * time.Second
	callerPoll    = 50 * time.Millisecond
)

// An answer is a request that was approved, rejected, or closed by a version that allows its action.
type answer struct {
	request *api.RequestView
	// index is that of the record which answered it.
	index int64
	at    time.Time
}

// nextDecision returns the decision that the request's caller got on asking again. It waits
// until callerTimeout after the answer, and returns nil if there is none by then.
func (s *session) nextDecision(ctx context.Context, a answer) (*api.Record, error) {
	filter := api.JournalFilter{Mission: a.request.MissionID, Kind: api.KindDecision, After: a.index}
	for {
		for entry, err := range s.Journal(ctx, filter) {
			if err != nil {
				return nil, err
			}
			if filter.After = entry.Index; entry.Record.ActionDigest == a.request.ActionDigest && entry.Record.Actor == a.request.Actor {
				return &entry.Record, nil
			}
		}
		if time.Since(a.at) >= callerTimeout || !watch.Sleep(ctx, callerPoll) {
			return nil, ctx.Err()
		}
	}
}

const callerGone = "Nothing ran: its caller seems to have stopped waiting."

// describeApproval says what became of an approved request.
func (s *session) describeApproval(ctx context.Context, a answer) string {
	decision, err := s.nextDecision(ctx, a)
	if err != nil {
		return "Whether its caller went ahead could not be read."
	} else if decision != nil {
		return describeDecision(decision)
	}
	until := ""
	if r, err := s.Request(ctx, a.request.MissionID, a.request.RequestID, 0); err == nil {
		until = ", until " + yamlfile.FormatTime(r.ExpiresAt)
	}
	return callerGone + " The same call will now pass once" + until + "."
}

func describeDecision(r *api.Record) string {
	if r.Verdict == api.Allow {
		return "Its caller was waiting, and has gone ahead."
	}
	return "Its caller asked again, and was stopped: " + r.Reply().Message + "."
}
