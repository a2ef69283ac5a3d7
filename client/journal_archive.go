package client

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/quorum"
)

// DropArchived lets the nodes drop the records below an index, which cannot be undone. The signer
// must be a cluster admin, and must have those records in verified files: 'cainctl journal archive'
// does both. An index of zero drops nothing.
func (c *Client) DropArchived(ctx context.Context, before int64) (Certified[api.ArchiveResult], error) {
	return do[api.ArchiveResult](ctx, c, api.OpJournalArchive, api.ArchiveArgs{Before: before}, nil)
}

// A TenantReceipt is a record's receipt, with the tenant and time that the record names.
type TenantReceipt struct {
	Tenant  string
	At      int64
	Receipt quorum.Receipt
}

// AllRecords yields the records of all tenants, with no gap, from an index up to the record of mark, and proved
// under its checkpoint. The signer must be a cluster admin. An error is the last thing that it yields.
func (c *Client) AllRecords(ctx context.Context, from int64, mark Certificate) iter.Seq2[TenantReceipt, error] {
	return func(yield func(TenantReceipt, error) bool) {
		e, err := c.newExport(mark)
		if err == nil {
			e.last, e.ended = from-1, from > mark.Receipt.Index
			e.target = func() string {
				return fmt.Sprintf("%s?mark=%d&size=%d&from=%d", api.PathArchive, mark.Receipt.Index, e.checkpoint.Size, e.last+1)
			}
			stopped := false
			e.take = func(receipt quorum.Receipt, record recordPlace) error {
				if receipt.Index != e.last+1 {
					return errors.New("the node skipped a record")
				}
				stopped = !yield(TenantReceipt{record.Tenant, record.At, receipt}, nil)
				e.written, e.last, e.ended = e.written+1, receipt.Index, stopped || receipt.Index == mark.Receipt.Index
				return nil
			}
			if err = c.fillExport(ctx, e); stopped {
				return
			}
		}
		if err != nil {
			yield(TenantReceipt{}, err)
		}
	}
}
