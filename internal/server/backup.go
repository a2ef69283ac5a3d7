package server

import (
	"context"
	"errors"
	"io"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/refusal"
)

// Backup streams to an admin or a backup key a backup of all that was committed before the call.
func (n *Node) Backup(ctx context.Context, token contract.Signed, out io.Writer) api.Reply {
	if n.syncer.sync(ctx) != nil {
		return refusal.Unavailable(refusal.NoLeader)
	}
	tenant, refused := n.openToken(token)
	if refused != nil {
		return *refused
	}
	if refused := n.requireBackupRight(tenant, token.Key); refused != nil {
		return *refused
	}
	rules := n.replica.Progress().Get().Rules // before the capture, whose version cannot be lower
	source, err := backup.Capture(n.replica, n.config.NodeIdentity)
	if err == nil {
		source.TLS = n.config.TLS.APITLS && rules >= 2
		certifying, cancel := n.withTimeout(ctx, n.config.RequestTimeout)
		defer cancel()
		err = source.Certify(certifying, n.peers)
	}
	if err != nil {
		return refusal.Unavailable(err.Error())
	}
	source.ReadDetailsFrom(ctx, n.details, n.time.cluster)
	if err := source.Write(out); err != nil {
		n.log.Warn("a backup was cut short", "error", n.replica.CheckRead(err))
		if errors.Is(err, details.ErrErasedSince) {
			return api.Refusalf(api.CodeUnavailable, "details were erased after this backup began, so it is incomplete; back up again")
		}
		return refusal.Unavailable("this node could not finish the backup")
	}
	n.log.Info("served a backup", "key", token.Key, "records", source.Checkpoint.Size)
	return api.Success(nil)
}

func (p *parts) requireBackupRight(tenant string, key contract.Key) *api.Reply {
	var allowed bool
	if p.replica.View(func(state *fsm.State) { allowed = state.MayBackUp(key) }) != nil {
		return new(refusal.Unavailable(refusal.Stopped))
	}
	switch trust := p.replica.Progress().Get().Trust; {
	case trust == nil:
		return new(refusal.Unavailable("the cluster has no records yet"))
	case allowed:
		return nil
	case p.knows(tenant, key):
		return new(api.Refusal(api.CodeForbidden, &api.Details{Cause: "ROLE", Names: []string{"cluster admin", "backup key"}}))
	}
	return new(api.Refusal(api.CodeUnknownKey, nil))
}
