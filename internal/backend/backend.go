// Package backend is what the HTTP API asks of a node. It is apart from package
// transport so that it can grow: a public interface could never gain a method.
package backend

import (
	"context"
	"io"
	"net/http"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/inflight"
	"github.com/cain42/cain/quorum"
)

// A Node answers the API's requests. Nothing that it is given has been verified.
type Node interface {
	// Submit decides the requests in order, and returns a reply for each.
	Submit(ctx context.Context, requests []api.Request) []api.Reply
	// CheckCheckpoint returns the proof of a fork, if a signed note is a certificate of another history.
	// If it cannot tell, it returns the reply that refuses the caller's request.
	CheckCheckpoint(ctx context.Context, note string) (fork *quorum.Fork, refused *api.Reply)
	// Preview simulates an action linearizably.
	Preview(ctx context.Context, request api.Request) api.Reply
	// Read answers a query linearizably.
	Read(ctx context.Context, token contract.Signed, q api.Query) api.Reply
	// Status returns the node's api.NodeStatus.
	Status(ctx context.Context, token contract.Signed) api.Reply
	// Ready says why the node cannot serve requests, or returns nil.
	Ready() error
	// Leads reports whether the node believes that it is the leader.
	Leads() bool
	// NewAudit returns what serves the journal. A handler calls it once.
	NewAudit() Audit
	// Metrics returns what answers a scrape. A handler calls it once.
	Metrics() http.Handler
	// Inflight returns the limits on connections, and on the bytes of requests and replies.
	Inflight() *inflight.Limits
	// Backup writes a backup file for an admin, and returns whether that was all of it.
	Backup(ctx context.Context, token contract.Signed, out io.Writer) api.Reply
}

// An Audit serves the journal. Filters reach it validated; tokens do not.
type Audit interface {
	// Page returns an api.Page of api.JournalEntry.
	Page(ctx context.Context, token contract.Signed, f api.JournalFilter) api.Reply
	// Record returns an api.JournalEntry, with its receipt.
	Record(ctx context.Context, token contract.Signed, index int64) api.Reply
	// Report returns an api.Report.
	Report(ctx context.Context, token contract.Signed, q api.ReportQuery) api.Reply
	// Checkpoint returns an api.CheckpointView.
	Checkpoint(ctx context.Context, token contract.Signed, since int64) api.Reply
	// Follow writes events, and returns why it refused or ended.
	Follow(ctx context.Context, token contract.Signed, f api.JournalFilter, out EventWriter) api.Reply
	// Export writes receipts, and returns whether that was all of them.
	Export(ctx context.Context, token contract.Signed, span ExportRange, out LineWriter) api.Reply
}

// An EventWriter sends server-sent events. After an error the stream is dead.
type EventWriter interface {
	// Record queues an api.JournalEntry, as JSON on one line.
	Record(index int64, entry []byte) error
	// Position says that all up to index has been sent, and flushes.
	Position(index int64) error
}

// A LineWriter sends JSON Lines. After an error the stream is dead.
type LineWriter interface {
	// Line queues a JSON text that has no line break.
	Line(text []byte) error
	// KeepAlive sends an empty line, and flushes.
	KeepAlive() error
}

// An ExportRange is the part of the journal that api.PathExport streams. Each field
// travels as the URL parameter named beside it.
type ExportRange struct {
	After int64 // "after": the last index that the caller has
	Mark  int64 // "mark": the index of the AUDIT_MARK that ends the export
	Size  int64 // "size": that of the checkpoint in the mark's receipt
	// Cluster asks for the records of all tenants, for api.PathArchive. It has "from", which is After+1, and any record is a Mark.
	Cluster bool
}
