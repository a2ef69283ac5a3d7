package console

import (
	"context"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/records"
	"github.com/cain42/cain/quorum"
)

// A certification says which nodes' signatures on a record were verified.
type certification struct {
	Nodes          []records.Signature `json:"nodes"`
	Roster         int64               `json:"roster"`
	CheckpointSize int64               `json:"checkpoint_size"`
	Digest         string              `json:"digest"`
}

func (s *Server) verifySigners(ctx context.Context, receipt quorum.Receipt) (certification, error) {
	checkpoint, nodes, err := records.Signatures(ctx, s.cluster, receipt)
	return certification{nodes, receipt.Roster, checkpoint.Size, contract.Digest([]byte(receipt.Record))}, err
}
