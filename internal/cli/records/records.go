// Package records reads journal records and their receipts for display, in commands and in the console.
package records

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/quorum"
)

// Decode reads what it can of a part of a record. A refused command may lack
// any field, and is still to be shown.
func Decode[T any](text json.RawMessage) (value T) {
	_ = json.Unmarshal(text, &value)
	return value
}

// Command returns as much of a record's command as the record has.
func Command(r *api.Record) api.Command {
	if r.CommandDigest != nil {
		return api.Command{Op: r.CommandDigest.Op}
	}
	if r.Command == nil {
		return api.Command{}
	}
	return Decode[api.Command](r.Command.Body)
}

// A Signature says whether one node signed a receipt's checkpoint.
type Signature struct {
	ID     string `json:"id"`
	Signed bool   `json:"signed"`
}

// Signatures verifies a receipt, and returns its checkpoint and a Signature for each node of its roster.
// It checks each one, since a valid receipt may also carry names whose signatures are not valid.
func Signatures(ctx context.Context, cluster *client.Client, receipt quorum.Receipt) (checkpoint quorum.Checkpoint, nodes []Signature, err error) {
	trust, err := cluster.Rosters(ctx)
	if err != nil {
		return checkpoint, nil, err
	}
	if checkpoint, err = receipt.Verify(trust); err != nil {
		return checkpoint, nil, fmt.Errorf("the receipt of record %d does not verify: %w", receipt.Index, err)
	}
	for _, node := range Decode[quorum.Roster](trust.Records()[receipt.Roster-1].Body).Nodes {
		const keyIDBytes = 4
		_, rest, _ := strings.Cut(receipt.Proof, "\n— "+node.ID+" ")
		line, _, _ := strings.Cut(rest, "\n")
		raw, err := base64.StdEncoding.DecodeString(line)
		nodes = append(nodes, Signature{node.ID, err == nil && len(raw) > keyIDBytes && checkpoint.SignedBy(node.Key, raw[keyIDBytes:])})
	}
	return checkpoint, nodes, nil
}
