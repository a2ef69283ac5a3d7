package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

const (
	pathCommands    = "/fabric/commands"
	commandLifetime = 60 * time.Second
)

// A Command is a signed request. The cluster applies it at most once, however
// often it is sent, and accepts it for 60 seconds after it was prepared.
type Command struct {
	op      api.Op
	key     contract.Key
	message []byte // what the signature covers
	body    []byte
	// unsettled counts the copies that are on their way, or may have reached the log.
	unsettled atomic.Int64
	// holders counts the calls of Send and Bytes. With one, nobody else can have sent the command.
	holders atomic.Int64
	// floor is a checkpoint from before any copy was sent. A saved command has none.
	floor atomic.Pointer[seenCheckpoint]
}

// Prepare signs a command for Send. input, which may be nil, is the text that
// an action's input digest binds.
func (c *Client) Prepare(op api.Op, args any, input *string) (*Command, error) {
	if input != nil && len(*input) > api.MaxInputBytes {
		return nil, errorf(api.CodeTooLarge, "the input has %d bytes; the limit is 4 MiB", len(*input))
	}
	if input != nil && !utf8.ValidString(*input) {
		return nil, errorf(api.CodeMalformed, "the input is not valid UTF-8")
	}
	command, err := c.commandBody(op, args, commandLifetime)
	if err != nil {
		return nil, err
	}
	signed, err := contract.Sign(c.config.Signer, contract.DomainCommand, command)
	if err != nil {
		return nil, err
	}
	return c.prepareSigned(op, signed, input)
}

func (c *Client) commandBody(op api.Op, args any, lifetime time.Duration) (api.Command, error) {
	if args == nil {
		args = struct{}{}
	}
	text, err := cj1.Marshal(c.implyMission(args))
	if err != nil {
		return api.Command{}, errorf(api.CodeMalformed, "encode the arguments of %s: %w", op, err)
	}
	if len(text) > api.MaxCommandBytes {
		return api.Command{}, errorf(api.CodeTooLarge, "the arguments have %d bytes; the limit for a command is 256 KiB", len(text))
	}
	command := api.Command{Cluster: c.Cluster(), Tenant: c.config.Tenant, Op: op, Args: text,
		Nonce: rand.Text(), ExpiresAt: c.config.Now().Add(lifetime).UnixMilli()}
	if op.ClusterLevel() {
		command.Tenant = ""
	}
	return command, nil
}

func (c *Client) prepareSigned(op api.Op, signed contract.Signed, input *string) (*Command, error) {
	body, err := cj1.Marshal(api.Request{Command: signed, Input: input})
	if err != nil {
		return nil, err
	}
	cmd, err := newCommand(op, signed, body)
	if err == nil {
		cmd.floor.Store(c.checkpoints.last.Load())
	}
	return cmd, err
}

func newCommand(op api.Op, signed contract.Signed, body []byte) (*Command, error) {
	message, err := signed.Message()
	if err != nil {
		return nil, err
	}
	return &Command{op: op, key: signed.Key, message: message, body: body}, nil
}

// Bytes returns the body of POST /fabric/commands. A program that saves it
// before Send can learn the outcome after a crash, through ParseCommand.
func (cmd *Command) Bytes() []byte {
	cmd.holders.Add(1)
	return bytes.Clone(cmd.body)
}

// ParseCommand reads what Bytes returned. The command counts as possibly
// applied, since it may have been sent before.
func ParseCommand(body []byte) (*Command, error) {
	var request api.Request
	var command api.Command
	if err := cj1.Unmarshal(body, &request); err != nil {
		return nil, fmt.Errorf("not a saved command: %w", err)
	}
	if err := cj1.Unmarshal(request.Command.Body, &command); err != nil {
		return nil, fmt.Errorf("not a saved command: %w", err)
	}
	cmd, err := newCommand(command.Op, request.Command, bytes.Clone(body))
	if err != nil {
		return nil, err
	}
	cmd.unsettled.Add(1)
	cmd.holders.Add(1)
	return cmd, nil
}

// Do signs and sends any op. Its result is the certificate's Record.Result.
func (c *Client) Do(ctx context.Context, op api.Op, args any) (Certificate, error) {
	cmd, err := c.Prepare(op, args, nil)
	if err != nil {
		return Certificate{}, err
	}
	return c.Send(ctx, cmd)
}

// Send delivers a command and returns its certificate. After
// api.CodeOutcomeUnknown, Send the same Command again to learn what happened;
// a new one could be applied as well.
func (c *Client) Send(ctx context.Context, cmd *Command) (Certificate, error) {
	var (
		certificate Certificate
		certified   bool
		refusal     *Error // final for one copy of the command, but silent about the others
		failure     error
		badReceipts int
		lostReply   bool // an attempt that may have been applied has ended
	)
	if err := c.refuseAfterConflict(ctx, cmd); err != nil {
		return Certificate{}, err
	}
	before := c.checkpoints.last.Load()
	if cmd.holders.Add(1) == 1 {
		cmd.floor.Store(before)
	}
	c.prefetchRosters(ctx, cmd.op)
	failOver(ctx, c, call[delivery]{
		try: func(ctx context.Context, to *endpoint) (delivery, error) {
			cmd.unsettled.Add(1)
			d, err := c.sendOnce(ctx, to, cmd)
			if d.notApplied {
				cmd.unsettled.Add(-1)
			}
			return d, err
		},
		judge: func(_ context.Context, _ *endpoint, d delivery, err error) verdict {
			if err == nil {
				certificate, certified = d.certificate, true
				// If this call's own pending copy came first, the decision is still new to everyone.
				if !lostReply && cmd.holders.Load() == 1 && cmd.unsettled.Load() > 1 {
					certificate.Replayed = false
				}
				return finish
			}
			failure, lostReply = moreInformative(failure, err), lostReply || !d.notApplied
			if e, ok := errors.AsType[*Error](err); ok && !transient(e.Code) {
				refusal = e
			}
			// A superseded roster is a temporary state while the nodes learn of a new one.
			if errors.Is(err, ErrBadReceipt) && !errors.Is(err, quorum.ErrSuperseded) {
				badReceipts++
			}
			if refusal != nil || badReceipts >= len(c.endpoints) {
				return awaitPending
			}
			return retryAfter(err)
		},
	})
	switch {
	case certified:
		if err := c.checkHistory(ctx, cmd, before, certificate); err != nil {
			return Certificate{}, err
		}
		return certificate.checkCode()
	case cmd.unsettled.Load() > 0:
		return Certificate{}, withContext(ctx, api.CodeOutcomeUnknown, "the command may or may not have been applied", failure)
	case refusal != nil:
		return Certificate{}, refusal
	}
	return Certificate{}, unavailableError(ctx, failure)
}

// A delivery is what became of one copy of a command.
type delivery struct {
	certificate Certificate
	notApplied  bool // for certain
}

// sendOnce returns the certificate of whatever the cluster decided about the command, a refusal
// included. An error concerns only this copy.
func (c *Client) sendOnce(ctx context.Context, to *endpoint, cmd *Command) (delivery, error) {
	reply, err := c.submit(ctx, to, cmd)
	if err != nil {
		return delivery{notApplied: errors.Is(err, errNotSent)}, err
	}
	c.observeReply(to)
	replayed := reply.Code == api.CodeReplay
	if replayed && reply.Original != nil {
		reply = *reply.Original
	}
	if reply.Receipt == nil {
		reply.Receipt = reply.DigestReceipt
	}
	if !replayed && !reply.OK && reply.Code != api.CodeOK && reply.Receipt == nil {
		return delivery{notApplied: reply.Code != api.CodeOutcomeUnknown}, c.refusal(reply)
	}
	certificate, err := c.certify(ctx, cmd, reply.Receipt)
	if err != nil {
		return delivery{}, fmt.Errorf("%s: %w: %w", to.url, ErrBadReceipt, err)
	}
	// That a command has expired, or its key retired, says nothing about another copy.
	if !replayed && certificate.Record.Code.HTTPStatus() == http.StatusUnauthorized {
		_, refusal := certificate.checkCode()
		return delivery{notApplied: true}, refusal
	}
	certificate.Replayed = replayed
	return delivery{certificate: certificate}, nil
}
