package client

import (
	"context"
	"fmt"
	"io"

	"github.com/cain42/cain/api"
)

// Backup copies a backup of the whole cluster to w. The signer must be a cluster
// admin or a backup key. The bytes come from one node and are not verified here: check them with
// 'cainctl cluster backup --check'. After an error, discard them and call again.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	s, err := c.openStream(ctx, api.PathBackup, "application/octet-stream")
	if err != nil {
		return err
	}
	defer s.close()
	if _, err := io.Copy(w, s); err != nil {
		c.skipEndpoint(s)
		return fmt.Errorf("copy the backup from %s: %w", s.endpoint.url, err)
	}
	return nil
}
