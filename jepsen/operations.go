package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/linearizability"
	"github.com/cain42/cain/quorum"
)

const (
	// resendWindow is how long a command with an unknown outcome is resent. It is well within
	// the command's lifetime.
	resendWindow   = 20 * time.Second
	replayInterval = 20 * time.Millisecond
	// replayPoolSize is how many of the latest commands a replay is drawn from.
	replayPoolSize = 2000
)

// A sent command is kept to be looked for in the journal.
type sent struct {
	command   *client.Command
	signature string
	call      time.Duration
	code      string
	receipt   *receipt // nil unless it was acknowledged
}

// A receipt is a record's place and the hash of its text.
type receipt struct {
	index int64
	sum   [sha256.Size]byte
}

func receiptOf(index int64, record []byte) *receipt { return &receipt{index, sha256.Sum256(record)} }

// codeOf also ends the run if the cluster rejects a new command or token because of its expiry time, or reports a fork.
func (k *worker) codeOf(err error) string {
	code := client.CodeOf(err)
	switch code {
	case api.CodeRateLimited:
		return linearizability.Unavailable
	case api.CodeCommandExpired, api.CodeExpiryTooFar, api.CodeTokenInvalid:
		k.violations.fatalf(checkTime, "%v", err)
	case api.CodeForkDetected:
		k.violations.fatalf(checkFork, "%v", err)
	}
	return string(code)
}

func (k *worker) record(o linearizability.Operation) {
	o.Client, o.Return = k.id, k.now()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.operations = append(k.operations, o); o.Code == linearizability.OK {
		k.successes[o.Request.Kind]++
	}
}

// randomDeadline often makes a client give up early. The client then sees more unknown
// outcomes, and asks a paused node again after the others have moved on.
func (k *worker) randomDeadline() (context.Context, context.CancelFunc) {
	return context.WithTimeout(k.ctx, pick(k.random, 100*time.Millisecond, 400*time.Millisecond, resendWindow))
}

func (k *worker) read(r *missionRun) {
	o := linearizability.Operation{Mission: r.id, Call: k.now(), Request: linearizability.Request{Kind: linearizability.Read}}
	ctx, cancel := k.randomDeadline()
	defer cancel()
	mission, err := k.client.Mission(ctx, r.id)
	if o.Code = k.codeOf(err); err == nil {
		o.View = viewOf(&mission)
		r.sawHead(o.View.Version, o.View.Seq)
	}
	k.record(o)
}

func (k *worker) newSent(command *client.Command) sent {
	var request api.Request
	_ = json.Unmarshal(command.Bytes(), &request) // the client has just written it
	return sent{command: command, signature: request.Command.Sig, call: k.now()}
}

// command sends one testOp. All its retries count as one operation in the history.
func (k *worker) command(r *missionRun, op testOp) {
	s := k.newSent(op.prepare())
	ctx, cancel := k.randomDeadline()
	defer cancel()
	code, proof := k.send(ctx, s.command)
	for code == linearizability.Unknown && k.now() < s.call+resendWindow && !r.leaveOpen(k.random) && watch.Sleep(k.ctx, pollInterval) {
		code, proof = k.send(k.ctx, s.command)
	}
	k.record(linearizability.Operation{Mission: r.id, Call: s.call, Request: op.Request, Code: code})
	if op.Kind == linearizability.Dispatch && k.cluster.oldBinary != "" {
		k.recordModelChange(r.id, op.Ticket, s.call, code, proof)
	}
	if s.code = code; proof != nil {
		s.receipt = receiptOf(proof.Index, []byte(proof.Record))
		k.latest.Store(proof)
		k.acknowledged.Add(1)
		r.observe(op.Request, proof.Record)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.commands = append(k.commands, s)
}

// send returns the code and, for a decision that was journaled, its receipt.
func (k *worker) send(ctx context.Context, command *client.Command) (string, *quorum.Receipt) {
	certificate, err := k.client.Send(ctx, command)
	if err == nil {
		return linearizability.OK, &certificate.Receipt
	}
	// While the roster changes, a valid receipt can be too old or too new for the client.
	if errors.Is(err, client.ErrBadReceipt) && !errors.Is(err, quorum.ErrSuperseded) && !errors.Is(err, quorum.ErrUnknownRoster) {
		k.violations.fatalf(checkCertificate, "%v", err)
	}
	refusal, _ := errors.AsType[*client.Error](err)
	return k.codeOf(err), refusal.Receipt
}

// replay sends acknowledged commands again, through any node, and checks that each gets
// its first decision.
func (k *worker) replay() {
	for k.awaitTurn(replayInterval) {
		var s sent
		k.mu.Lock()
		if count := len(k.commands); count > 0 {
			s = k.commands[count-1-k.random.IntN(min(count, replayPoolSize))]
		}
		k.mu.Unlock()
		if s.receipt == nil || k.now() > s.call+resendWindow {
			continue
		}
		k.connect(k.cluster.endpoints)
		if code, proof := k.send(k.ctx, s.command); proof != nil {
			k.replays.Add(1)
			if again := receiptOf(proof.Index, []byte(proof.Record)); *again != *s.receipt {
				k.violations.addf(checkReplay, "a command got %s in record %d, and then %s in record %d", s.code, s.receipt.index, code, again.index)
			}
		}
		k.client.Close()
	}
}
