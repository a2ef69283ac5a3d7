package transport

import (
	"context"
	"io"
	"net/http"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// A BackupBackend serves backups.
type BackupBackend interface {
	// Backup writes a backup file for an admin, and returns whether that was all of it.
	Backup(ctx context.Context, token contract.Signed, out io.Writer) api.Reply
}

func registerBackup(mux routes, backend BackupBackend) {
	mux.Handle(api.PathBackup, streamEndpoint{"application/octet-stream", func(r *http.Request, out *streamWriter) api.Reply {
		reply := withToken(r, params{}.parse(r), func(token contract.Signed) api.Reply {
			return backend.Backup(r.Context(), token, rawStream{out})
		})
		if out.started && !reply.OK {
			panic(http.ErrAbortHandler) // so that no client takes a part for the whole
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
