package console

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/quorum"
)

// A certification says which nodes' signatures on a record were verified.
type certification struct {
	Nodes          []signature `json:"nodes"`
	Roster         int64       `json:"roster"`
	CheckpointSize int64       `json:"checkpoint_size"`
	Digest         string      `json:"digest"`
}

type signature struct {
	ID     string `json:"id"`
	Signed bool   `json:"signed"`
}

// verifySigners checks each signature, since a valid receipt may also carry names
// whose signatures are not valid.
func (s *Server) verifySigners(ctx context.Context, receipt quorum.Receipt) (certification, error) {
	trust, err := s.cluster.Rosters(ctx)
	if err != nil {
		return certification{}, err
	}
	checkpoint, err := receipt.Verify(trust)
	if err != nil {
		return certification{}, fmt.Errorf("the receipt of record %d does not verify: %w", receipt.Index, err)
	}
	c := certification{Roster: receipt.Roster, CheckpointSize: checkpoint.Size, Digest: contract.Digest([]byte(receipt.Record))}
	for _, node := range decode[quorum.Roster](trust.Records()[receipt.Roster-1].Body).Nodes {
		const keyIDBytes = 4
		_, rest, _ := strings.Cut(receipt.Proof, "\n— "+node.ID+" ")
		line, _, _ := strings.Cut(rest, "\n")
		raw, err := base64.StdEncoding.DecodeString(line)
		c.Nodes = append(c.Nodes, signature{node.ID, err == nil && len(raw) > keyIDBytes && checkpoint.SignedBy(node.Key, raw[keyIDBytes:])})
	}
	return c, nil
}
