package server

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/transport"
)

// The calls that nodes make of each other. Requests and responses are JSON.
const (
	methodSubmit    = "submit"     // []api.Request; []api.Reply, empty from a node that does not lead
	methodReadIndex = "read-index" // nothing; the applied index after a barrier
	methodHello     = "hello"      // nothing; a hello
	methodCosign    = "cosign"     // cosign.Request; cosign.Response
	methodChunk     = "chunk"      // journal.Range; a journal chunk
	methodDismiss   = "dismiss"    // the id of a removed node; nothing
)

func (n *Node) answerPeer(ctx context.Context, method string, request []byte) ([]byte, error) {
	ctx, cancel := n.bound(ctx, n.config.RequestTimeout)
	defer cancel()
	switch method {
	case methodSubmit:
		return answer(ctx, request, n.answerSubmit)
	case methodReadIndex:
		return answer(ctx, request, func(ctx context.Context, _ struct{}) (uint64, error) { return n.barriers.do(ctx) })
	case methodHello:
		return answer(ctx, request, n.answerHello)
	case methodCosign:
		return answer(ctx, request, n.cosigner.Answer)
	case methodDismiss:
		return answer(ctx, request, n.answerDismiss)
	case methodChunk:
		return answer(ctx, request, n.answerChunk)
	}
	return nil, fmt.Errorf("this release has no call %.40q", method)
}

func answer[Request, Response any](ctx context.Context, text []byte, handle func(context.Context, Request) (Response, error)) ([]byte, error) {
	var request Request
	if err := json.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	response, err := handle(ctx, request)
	if err != nil {
		return nil, err
	}
	return json.Marshal(response, jsontext.AllowInvalidUTF8(true)) // a refusal may quote a request, cut anywhere
}

func call[Response any](ctx context.Context, n *Node, peer, method string, request any) (response Response, err error) {
	text, err := json.Marshal(request)
	if err != nil {
		return response, fmt.Errorf("%w: %w", transport.ErrPeerUnreached, err)
	}
	if text, err = n.network.Call(ctx, n.peerAddress(peer), method, text); err != nil {
		return response, err
	}
	err = json.Unmarshal(text, &response)
	return response, err
}

func (n *Node) newCosigner() *cosign.Cosigner {
	return cosign.New(cosign.Config{
		ID:     n.config.ID,
		Signer: n.config.Signer,
		Head:   func() cosign.Head { return n.replica.progress.Get().head() },
		HeadAt: n.replica.headAt,
		Ask: func(ctx context.Context, peer string, request cosign.Request) (cosign.Response, error) {
			return call[cosign.Response](ctx, n, peer, methodCosign, request)
		},
		Fatal: n.fatal,
	})
}
