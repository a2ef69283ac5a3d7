package client

import (
	"context"
	"strconv"

	"github.com/cain42/cain/api"
)

// EraseDetails erases what the selected decisions quote from their inputs. The signer must be an operator.
// No read shows the text from then on; Erasure says when it has left the nodes' files.
func (c *Client) EraseDetails(ctx context.Context, args api.EraseArgs) (Certificate, error) {
	return c.Do(ctx, api.OpDetailsErase, args)
}

// Erasure says how far the ERASURE record at index has got. With 0, it is about the tenant's latest.
func (c *Client) Erasure(ctx context.Context, index int64) (api.ErasureView, error) {
	return read[api.ErasureView](ctx, c, api.Query{Route: api.RouteErasure, After: strconv.FormatInt(index, 10)})
}
