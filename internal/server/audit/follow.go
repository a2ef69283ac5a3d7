package audit

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/signing/cj1"
)

const (
	// keepAlive is the longest that a stream stays silent.
	keepAlive = 5 * time.Second
	// coalesceDelay lets the entries of a busy cluster share one scan.
	coalesceDelay = 20 * time.Millisecond
	// untilGraceMS is how far past a filter's Until this node's clock must be
	// before a quiet journal is assumed to have no more. The leader's clock may be behind.
	untilGraceMS = 5000
	// maxHeldBytes bounds the records that a stream or an export keeps while its reader is slow.
	maxHeldBytes = 256 << 10
)

// An eventStream is the state of one Follow call.
type eventStream struct {
	*Service
	out      backend.EventWriter
	filter   api.JournalFilter // its After is the stream's position
	reader   reader
	expires  int64
	lastSent time.Time
}

// Follow streams records until it has a reason to end, which it returns: OK
// once the filter's Until has passed.
func (s *Service) Follow(ctx context.Context, token contract.Signed, filter api.JournalFilter, out backend.EventWriter) api.Reply {
	r, refusal := s.authenticate(ctx, token)
	if refusal != nil {
		return *refusal
	}
	release, refusal := s.streams.acquire(r)
	if refusal != nil {
		return *refusal
	}
	defer release()
	// Without this, a partitioned node's stream would look like that of an idle cluster.
	ctx, cancel := s.config.WhileLeaderKnown(ctx)
	defer cancel()

	var body api.ReadToken
	if err := cj1.Unmarshal(token.Body, &body); err != nil {
		return api.Refusal(api.CodeTokenInvalid, nil)
	}
	if filter.After == 0 && filter.Since == 0 {
		filter.After = r.size - 1
	} else if filter.After == 0 {
		filter.After = max(r.archived-1, 0)
	}
	filter.Limit = api.MaxPageSize
	f := &eventStream{Service: s, out: out, filter: filter, reader: r, expires: body.ExpiresAt}
	for ctx.Err() == nil {
		applied := s.config.Applied()
		idle, end := f.advance(ctx)
		if end != nil {
			return *end
		}
		if idle {
			f.wait(ctx, applied)
		}
	}
	return *noLeader()
}

// advance sends one page's worth of records, if the reader may still have them.
func (f *eventStream) advance(ctx context.Context) (idle bool, end *api.Reply) {
	now := f.config.Now()
	if now >= f.expires {
		return false, new(api.Refusalf(api.CodeTokenInvalid, "the read token has expired; sign a new one, and resume"))
	}
	over := f.filter.Until != 0 && now-untilGraceMS >= f.filter.Until
	if over && f.config.Sync(ctx) != nil {
		return false, noLeader()
	}
	r, refusal := f.lookUp(f.reader.tenant, f.reader.key)
	if refusal != nil {
		return false, refusal
	}
	if f.filter.After+1 < r.archived { // going on would leave a gap that the reader could not see
		return false, new(f.archived())
	}
	done, refusal := f.config.Turn(ctx, r.tenant, r.Agent)
	if refusal != nil {
		return false, noLeader() // which is why ctx ends while the reader is there
	}
	var (
		entries []entry
		rest    journal.Range
	)
	span, err := f.span(f.filter, r.size)
	if err == nil {
		entries, rest, err = f.scan(newMatcher(r, f.filter), span, maxHeldBytes)
	}
	if err == nil {
		err = f.show(ctx, entries)
	}
	if done(); err != nil {
		return false, new(f.failed(err))
	}
	if f.filter.After+1 < f.archivedBefore() { // they may have been dropped before the scan reached them
		return false, new(f.archived())
	}
	if f.send(entries, rest) != nil {
		return false, unavailable("the reader has disconnected, or is too slow")
	}
	idle = rest.From >= rest.To
	if idle && (over || span.To < r.size) {
		return false, new(api.Success(nil))
	}
	return idle, nil
}

// send writes entries. The bare position goes out only at the start and as the
// keep-alive, so that the stream does not reveal when other tenants write records.
func (f *eventStream) send(entries []entry, rest journal.Range) error {
	f.filter.After = max(f.filter.After, rest.From-1)
	if len(entries) == 0 && time.Since(f.lastSent) < keepAlive {
		return nil
	}
	var text []byte
	for _, e := range entries {
		text = e.appendTo(text[:0])
		if err := f.out.Record(e.index, text); err != nil {
			return err
		}
	}
	f.lastSent = time.Now()
	return f.out.Position(f.filter.After)
}

// wait returns after an entry, or when a keep-alive or the token's expiry is due.
func (f *eventStream) wait(ctx context.Context, applied <-chan struct{}) {
	tokenLeft := time.Duration(f.expires-f.config.Now()) * time.Millisecond
	select {
	case <-applied:
		time.Sleep(coalesceDelay)
	case <-time.After(min(keepAlive-time.Since(f.lastSent), tokenLeft)):
	case <-ctx.Done():
	}
}
