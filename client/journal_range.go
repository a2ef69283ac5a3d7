package client

import (
	"context"
	"errors"

	"github.com/cain42/cain/api"
)

// An ExportRange selects the records that meet all of its bounds. Zero means no bound.
// Archived records are left out, unless AfterSeq asks for them, which is api.CodeRecordArchived.
type ExportRange struct {
	// From and To are journal indexes, and Since and Until times. To and Until are not included.
	From, To     int64
	Since, Until int64
	// AfterSeq is the tenant_seq of the last record of an earlier export. From should then be past that record.
	AfterSeq int64
}

// endsAt reports whether a record is past the range's end.
func (r *ExportRange) endsAt(index, at int64) bool {
	return r.To != 0 && index >= r.To || r.Until != 0 && at >= r.Until
}

// fillPart finds where a part starts, and writes it.
func (c *Client) fillPart(ctx context.Context, e *export) error {
	e.last = max(e.span.From-1, 0)
	if e.span.Since != 0 {
		// The part starts after the last earlier record. A search for its first would pass over archived ones unnoticed.
		for entry, err := range c.Journal(ctx, api.JournalFilter{Until: e.span.Since, Newest: true, Limit: 1}) {
			if err != nil {
				return err
			}
			e.last = max(e.last, entry.Index)
			break
		}
	}
	e.seq, e.ended = e.span.AfterSeq, e.last >= e.mark.Receipt.Index
	e.writeLine(api.PartHeader{Format: api.PartFormat, Cluster: c.Cluster(), Tenant: c.config.Tenant, Rosters: c.currentTrust().Records()})
	switch err := c.fillExport(ctx, e); {
	case err != nil:
		return err
	case e.written == 0 && e.archived > 0:
		return refusalOf(api.Refusal(api.CodeRecordArchived, &api.Details{Seq: e.archived}))
	case e.written == 0:
		return errorf(api.CodeNotFound, "the tenant has no records in that range")
	}
	e.writeLine(api.PartEnd{End: e.written, Marked: e.last == e.mark.Receipt.Index})
	return nil
}

// skipArchived moves a part that has no records yet past those that err says are archived.
func (e *export) skipArchived(err error) bool {
	refusal, refused := errors.AsType[*Error](err)
	if !refused || refusal.Code != api.CodeRecordArchived || refusal.Details == nil || e.span == nil || e.written > 0 || refusal.Details.Seq <= e.last+1 {
		return false
	}
	e.last, e.archived = refusal.Details.Seq-1, refusal.Details.Seq
	return true
}
