package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// A Certificate is the verified proof of what the cluster decided.
type Certificate struct {
	Receipt quorum.Receipt
	// Record is the receipt's record, decoded.
	Record api.Record
	// Replayed is true if the command had already been decided before the attempt that got
	// this reply. It is the same decision, and does not authorize acting a second time. It is
	// false if the only earlier copy is one that the same call sent to a node that has not answered.
	Replayed bool
}

// Certified is a command's result, taken from its certificate's record.
type Certified[T any] struct {
	Result T
	Certificate
}

// checkCode returns the certificate, or an *Error if its record is a refusal.
func (c Certificate) checkCode() (Certificate, error) {
	if c.Record.Code == api.CodeOK {
		return c, nil
	}
	refusal := refusalOf(c.Record.Reply())
	refusal.Receipt = new(c.Receipt)
	return Certificate{}, refusal
}

var recordBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// certify checks that a majority signed the receipt, and that its record is about cmd.
func (c *Client) certify(ctx context.Context, cmd *Command, receipt *quorum.Receipt) (Certificate, error) {
	if receipt == nil {
		return Certificate{}, errors.New("the receipt is missing")
	}
	if err := c.verify(ctx, *receipt); err != nil {
		return Certificate{}, err
	}
	var record api.Record
	text := recordBuffers.Get().(*bytes.Buffer)
	defer recordBuffers.Put(text)
	text.Reset()
	text.WriteString(receipt.Record)
	if err := cj1.UnmarshalLoose(text.Bytes(), &record); err != nil {
		return Certificate{}, fmt.Errorf("decode its record: %w", err)
	}
	if !cmd.matches(record.Command) && !cmd.refusedByDigest(&record) {
		return Certificate{}, errors.New("its record is about another command")
	}
	if record.Code == "" {
		return Certificate{}, errors.New("its record has no code")
	}
	if record.Code == api.CodeOK {
		switch {
		case (cmd.op == api.OpInvoke || cmd.op == api.OpDispatch) && record.Kind != api.KindIntent:
			return Certificate{}, fmt.Errorf("its record is a %.40q, and only a %s authorizes running the action", record.Kind, api.KindIntent)
		case cmd.op == api.OpAdmit && (record.Kind != api.KindDecision || record.Verdict != api.Allow):
			return Certificate{}, errors.New("its record is not a decision to allow")
		}
	}
	if err := record.AddDetails(receipt.Details); err != nil {
		return Certificate{}, err
	}
	return Certificate{Receipt: *receipt, Record: record}, nil
}

// matches reports whether signed is this command. It compares the keys too, because the
// signed bytes don't depend on the signer.
func (cmd *Command) matches(signed *contract.Signed) bool {
	if signed == nil || signed.Key != cmd.key {
		return false
	}
	if body, ok := bytes.CutPrefix(cmd.message, []byte(signed.Domain+"\n")); ok && bytes.Equal(body, signed.Body) {
		return true
	}
	message, err := signed.Message()
	return err == nil && bytes.Equal(message, cmd.message)
}

// refusedByDigest reports whether the record is a refusal that has this command's digest.
func (cmd *Command) refusedByDigest(record *api.Record) bool {
	d := record.CommandDigest
	return d != nil && record.Code != api.CodeOK && d.Key == cmd.key && d.Digest == contract.Digest(cmd.message)
}

func (c *Client) verify(ctx context.Context, receipt quorum.Receipt) error {
	_, err := c.currentVerifier().VerifyCurrent(receipt)
	if !errors.Is(err, quorum.ErrUnknownRoster) {
		return err
	}
	// fetchErr is not wrapped, so that callers cannot mistake it for a refusal of the command.
	if _, fetchErr := c.Rosters(ctx); fetchErr != nil {
		return fmt.Errorf("%w, and fetching it failed: %s", err, fetchErr.Error())
	}
	_, err = c.currentVerifier().VerifyCurrent(receipt)
	return err
}

// prefetchRosters fetches the rosters before an op that may retire the signer's own key. A
// retired key could not fetch the roster that is needed to verify the op's receipt. The
// command is sent even if this fails.
func (c *Client) prefetchRosters(ctx context.Context, op api.Op) {
	if op == api.OpIdentityRotate || op == api.OpIdentityRevoke || op == api.OpDelegationRevoke {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = c.Rosters(ctx)
	}
}

func (c *Client) currentVerifier() *quorum.Verifier {
	c.trustMu.Lock()
	defer c.trustMu.Unlock()
	return c.verifier
}

// Rosters fetches the cluster's rosters, verifies each new one against its
// predecessor, and returns the chain that the client trusts from then on.
func (c *Client) Rosters(ctx context.Context) (*quorum.Trust, error) {
	view, err := read[api.RostersView](ctx, c, api.Query{Route: api.RouteRosters})
	if err != nil {
		return nil, err
	}
	c.trustMu.Lock()
	defer c.trustMu.Unlock()
	if err := c.follow(view); err != nil {
		return nil, err
	}
	return c.trust, nil
}
