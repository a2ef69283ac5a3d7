// Package peers is the calls that nodes make to each other, apart from Raft's
// own. Requests and responses are JSON.
package peers

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/transport"
)

// A Method is one kind of call. Its value is its name on the wire.
type Method[Request, Response any] string

const (
	// Submit forwards commands. A node that is not the leader returns no replies.
	Submit Method[[]api.Request, []api.Reply] = "submit"
	// ReadIndex returns the leader's applied index after a barrier.
	ReadIndex Method[struct{}, uint64] = "read-index"
	// GetStatus returns what a node says about itself.
	GetStatus Method[Hello, Status] = "hello"
	// Cosign asks a node to sign its own checkpoint.
	Cosign Method[cosign.Request, cosign.Response] = "cosign"
	// JudgeCheckpoint asks the leader whether a signed note proves a fork.
	JudgeCheckpoint Method[string, *quorum.Fork] = "judge-checkpoint"
	// GetChunk fetches older records of the journal.
	GetChunk Method[journal.Range, []byte] = "chunk"
	// GetDetails fetches what is stored beside some records.
	GetDetails Method[[]fsm.DetailsRef, []string] = "details"
	// NotifyRemoved tells the node with this id that it is no longer a member.
	NotifyRemoved Method[string, struct{}] = "dismiss"
)

// A Client calls other nodes by their ids.
type Client struct {
	ID      string // this node's
	Network *transport.PeerNetwork
	Address func(id string) string
	// OwnStatus answers a poll that includes this node.
	OwnStatus func() Status
}

// Call makes the call to a peer. An error that wraps transport.ErrPeerUnreached
// means that the peer did not get it.
func (m Method[Request, Response]) Call(ctx context.Context, c *Client, peer string, request Request) (response Response, err error) {
	text, err := json.Marshal(request)
	if err != nil {
		return response, fmt.Errorf("%w: %w", transport.ErrPeerUnreached, err)
	}
	if text, err = c.Network.Call(ctx, c.Address(peer), string(m), text); err != nil {
		return response, err
	}
	err = json.Unmarshal(text, &response)
	return response, err
}

// A Mux routes incoming calls to their handlers.
type Mux map[string]func(ctx context.Context, request []byte) ([]byte, error)

// Handle adds the method's handler to mux.
func (m Method[Request, Response]) Handle(mux Mux, handle func(context.Context, Request) (Response, error)) {
	mux[string(m)] = func(ctx context.Context, text []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(text, &request); err != nil {
			return nil, err
		}
		response, err := handle(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response, jsontext.AllowInvalidUTF8(true)) // a refusal may quote a request, cut within a character
	}
}

// Serve answers one call.
func (mux Mux) Serve(ctx context.Context, method string, request []byte) ([]byte, error) {
	handle, ok := mux[method]
	if !ok {
		return nil, fmt.Errorf("this release has no call %.40q", method)
	}
	return handle(ctx, request)
}
