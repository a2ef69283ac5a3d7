// Package audit serves a node's journal to its readers: pages, single records,
// a live stream, reports, exports and checkpoints.
//
// Each request begins with a linearizable sync, and sees only the token's
// tenant, as far as fsm.State.JournalAccess allows. The state is locked only to
// look that up, never while the journal is read or a client is written to.
package audit

import (
	"context"
	"errors"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/index"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/tlogproof"
	"github.com/cain42/cain/quorum"
)

// Config is what a Service needs of its node.
type Config struct {
	Journal *journal.Journal
	// Details, if set, has what is stored beside the records.
	Details *details.Reader
	// Index is the Journal's. Reports need it; without it, pages scan.
	Index *index.Index
	// OpenToken checks everything about a read token except who owns its key, and returns its tenant.
	OpenToken func(contract.Signed) (string, *api.Reply)
	// Sync waits until the node has applied all that was committed before the call.
	Sync func(context.Context) error
	// View runs read on the state, all of whose records are in the Journal.
	View func(read func(*fsm.State)) error
	// Now returns the node's time.
	Now func() int64
	// Applied returns a channel that is closed by the next entry.
	Applied func() <-chan struct{}
	// WhileLeaderKnown returns a context that also ends when the node loses its leader, or stops.
	WhileLeaderKnown func(context.Context) (context.Context, context.CancelFunc)
	// Certify returns a certificate for at least size records.
	Certify func(ctx context.Context, size int64) (*cosign.Certificate, error)
	// ReadFailed is called with each error of the Journal.
	ReadFailed func(error)
	// Limit, if set, counts answer against the rates of a key, whose root agent is given if it has one.
	Limit func(tenant, agent string, key contract.Key, answer func() api.Reply) api.Reply
	// Turn, if set, waits until such a key may use a processor to read the journal.
	Turn func(ctx context.Context, tenant, agent string) (done func(), refusal *api.Reply)
}

// A Service is a backend.Audit.
type Service struct {
	config           Config
	streams, exports *limiter
}

// New returns a Service.
func New(config Config) *Service {
	if config.Limit == nil {
		config.Limit = func(_, _ string, _ contract.Key, answer func() api.Reply) api.Reply { return answer() }
	}
	if config.Turn == nil {
		config.Turn = func(context.Context, string, string) (func(), *api.Reply) { return func() {}, nil }
	}
	// Exports have their own limit, so that event streams cannot lock an auditor out.
	return &Service{config: config, streams: newLimiter("event streams", 256, 64, 16), exports: newLimiter("exports", 16, 8, 4)}
}

// A reader is an authenticated caller, with the journal's size when its access was checked.
type reader struct {
	fsm.JournalAccess
	tenant string
	key    contract.Key
	size   int64
	// archived is the index below which records have left the nodes.
	archived int64
}

// authenticate checks a read token, once the node is up to date.
func (s *Service) authenticate(ctx context.Context, token contract.Signed) (reader, *api.Reply) {
	return s.authenticateFor(ctx, token, false)
}

func (s *Service) authenticateFor(ctx context.Context, token contract.Signed, cluster bool) (reader, *api.Reply) {
	if s.config.Sync(ctx) != nil {
		return reader{}, noLeader()
	}
	tenant, refusal := s.config.OpenToken(token)
	if refusal != nil {
		return reader{}, refusal
	}
	return s.lookUpExporter(tenant, token.Key, cluster)
}

// serve answers a request that is not a stream, within its reader's rates.
func (s *Service) serve(ctx context.Context, token contract.Signed, answer func(reader) api.Reply) api.Reply {
	r, refusal := s.authenticate(ctx, token)
	if refusal != nil {
		return *refusal
	}
	return s.config.Limit(r.tenant, r.Agent, r.key, func() api.Reply { return answer(r) })
}

// lookUp reads access and size together, so that a key never gets a record
// from after its revocation.
func (s *Service) lookUp(tenant string, key contract.Key) (r reader, refusal *api.Reply) {
	r = reader{tenant: tenant, key: key}
	if s.config.View(func(state *fsm.State) {
		r.JournalAccess, refusal = state.JournalAccess(tenant, key)
		r.size, r.archived = state.JournalSize(), state.Archived().Before
	}) != nil {
		return r, unavailable("this node has stopped")
	}
	return r, refusal
}

func unavailable(cause string) *api.Reply {
	return new(api.Refusalf(api.CodeUnavailable, "%s; try another node", cause))
}

func noLeader() *api.Reply { return unavailable("this node has no leader that a majority follows") }

// failed is the reply to an error of the journal, whose text may name the node's files.
func (s *Service) failed(err error) api.Reply {
	if refusal := detailsRefusal(err); refusal != nil {
		return *refusal
	}
	if _, hole := errors.AsType[*journal.MissingError](err); hole {
		return *unavailable("this node is still fetching older records")
	}
	if errors.Is(err, journal.ErrArchived) {
		return s.archived()
	}
	s.config.ReadFailed(err)
	return *unavailable("this node cannot read its journal")
}

// Record returns one record with a fresh receipt.
func (s *Service) Record(ctx context.Context, token contract.Signed, index int64) api.Reply {
	return s.serve(ctx, token, func(r reader) api.Reply { return s.record(ctx, r, index) })
}

func (s *Service) record(ctx context.Context, r reader, index int64) api.Reply {
	none := api.Refusalf(api.CodeNotFound, "there is no record %d that this key may read", index)
	if index >= r.size {
		return none
	}
	text, err := s.config.Journal.Read(index)
	if err != nil {
		return s.failed(err)
	}
	if visible, err := newMatcher(r, api.JournalFilter{}).matches(text); err != nil {
		return s.failed(err)
	} else if !visible {
		return none
	}
	certificate, refusal := s.certify(ctx, r.size)
	if refusal != nil {
		return *refusal
	}
	hashes, err := s.config.Journal.ProveRecord(index, certificate.Size)
	if err != nil {
		return s.failed(err)
	}
	shown := text
	beside, err := s.detailsOf(ctx, entry{index, text}, details.Now)
	if _, has := details.RefOf(index, text); has && err == nil {
		shown, err = details.Merge(text, beside)
	}
	if err != nil {
		return s.failed(err)
	}
	reply := api.Success(entry{index, shown}.appendTo(nil))
	reply.Receipt = &quorum.Receipt{Index: index, Roster: certificate.Roster.Seq, Record: string(text), Details: beside,
		Proof: tlogproof.Format(index, hashes, certificate.Note)}
	return reply
}

// Checkpoint returns the latest checkpoint, and the proof that it extends the
// first since records. A journal shorter than that is answered too: its signed
// checkpoint is the caller's evidence.
func (s *Service) Checkpoint(ctx context.Context, token contract.Signed, since int64) api.Reply {
	return s.serve(ctx, token, func(r reader) api.Reply { return s.checkpoint(ctx, r, since) })
}

func (s *Service) checkpoint(ctx context.Context, r reader, since int64) api.Reply {
	certificate, refusal := s.certify(ctx, r.size)
	if refusal != nil {
		return *refusal
	}
	hashes, err := s.config.Journal.ProveTree(min(since, certificate.Size), certificate.Size)
	if err != nil {
		return s.failed(err)
	}
	view := api.CheckpointView{Note: certificate.Note, Roster: certificate.Roster.Seq, Size: certificate.Size}
	for _, hash := range hashes {
		view.Proof = append(view.Proof, hash[:])
	}
	return api.Success(cj1.MustMarshal(view))
}

func (s *Service) certify(ctx context.Context, size int64) (*cosign.Certificate, *api.Reply) {
	certificate, err := s.config.Certify(ctx, size)
	if err != nil {
		return nil, unavailable("a majority did not sign the checkpoint in time")
	}
	return certificate, nil
}
