package transport

import (
	"net/http"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/backend"
)

func registerBackup(mux routes, node backend.Node) {
	mux.Handle(api.PathBackup, streamEndpoint{"application/octet-stream", func(r *http.Request, out *streamWriter) api.Reply {
		reply := withToken(r, params{}.parse(r), func(token contract.Signed) api.Reply {
			return node.Backup(r.Context(), token, rawStream{out})
		})
		if out.started && !reply.OK {
			panic(http.ErrAbortHandler) // so that no client mistakes a partial backup for a complete one
		}
		return reply
	}})
}

type rawStream struct{ out *streamWriter }

func (s rawStream) Write(p []byte) (int, error) {
	if err := s.out.write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}
