package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/linearizability"
	"github.com/cain42/cain/quorum"
)

const (
	// settleFor is how long a command of unknown outcome is sent again, well within its life.
	settleFor   = 20 * time.Second
	replayEvery = 20 * time.Millisecond
	// replayAmong is how many of the latest commands a replay is drawn from.
	replayAmong = 2000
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

// codeOf also ends the run if the cluster takes a fresh command or token for outdated.
func (k *worker) codeOf(err error) string {
	code := client.CodeOf(err)
	switch code {
	case api.CodeRateLimited:
		return linearizability.Unavailable
	case api.CodeCommandExpired, api.CodeExpiryTooFar, api.CodeTokenInvalid:
		k.findings.fatalf(checkTime, "%v", err)
	}
	return string(code)
}

func (k *worker) record(o linearizability.Operation) {
	o.Client, o.Return = k.id, k.now()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.operations = append(k.operations, o)
}

// hurry often makes a client give up early. It then meets more unknown outcomes,
// and asks a paused node again after the others have moved on.
func (k *worker) hurry() (context.Context, context.CancelFunc) {
	return context.WithTimeout(k.ctx, pick(k.random, 100*time.Millisecond, 400*time.Millisecond, settleFor))
}

func (k *worker) read(r *round) {
	o := linearizability.Operation{Mission: r.id, Call: k.now(), Request: linearizability.Request{Kind: linearizability.Read}}
	hurried, cancel := k.hurry()
	defer cancel()
	mission, err := k.client.Mission(hurried, r.id)
	if o.Code = k.codeOf(err); err == nil {
		o.View = viewOf(&mission)
		r.sawHead(o.View.Version, o.View.Seq)
	}
	k.record(o)
}

// command makes a move. All its sendings are one operation.
func (k *worker) command(r *round, m move) {
	s := sent{command: m.prepare()}
	var request api.Request
	_ = json.Unmarshal(s.command.Bytes(), &request) // the client has just written it
	s.signature, s.call = request.Command.Sig, k.now()
	hurried, cancel := k.hurry()
	defer cancel()
	code, proof := k.send(hurried, s.command)
	for code == linearizability.Unknown && k.now() < s.call+settleFor && !r.leaveOpen(k.random) && sleep(k.ctx, pollEvery) {
		code, proof = k.send(k.ctx, s.command)
	}
	k.record(linearizability.Operation{Mission: r.id, Call: s.call, Request: m.Request, Code: code})
	if s.code = code; proof != nil {
		s.receipt = receiptOf(proof.Index, []byte(proof.Record))
		k.acknowledged.Add(1)
		r.learn(m.Request, proof.Record)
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
	// While the roster changes, a sound receipt can be too old or too new for the client.
	if errors.Is(err, client.ErrBadReceipt) && !errors.Is(err, quorum.ErrSuperseded) && !errors.Is(err, quorum.ErrUnknownRoster) {
		k.findings.fatalf(checkCertificate, "%v", err)
	}
	refusal, _ := errors.AsType[*client.Error](err)
	return k.codeOf(err), refusal.Receipt
}

// replay sends acknowledged commands again, through any node, and wants the first decision back.
func (k *worker) replay() {
	for k.working() && sleep(k.ctx, replayEvery) {
		var s sent
		k.mu.Lock()
		if count := len(k.commands); count > 0 {
			s = k.commands[count-1-k.random.IntN(min(count, replayAmong))]
		}
		k.mu.Unlock()
		if s.receipt == nil || k.now() > s.call+settleFor {
			continue
		}
		k.connect(k.cluster.endpoints)
		if code, proof := k.send(k.ctx, s.command); proof != nil {
			k.replays.Add(1)
			if again := receiptOf(proof.Index, []byte(proof.Record)); *again != *s.receipt {
				k.findings.addf(checkReplay, "a command got %s in record %d, and then %s in record %d", s.code, s.receipt.index, code, again.index)
			}
		}
		k.client.Close()
	}
}
