package fsm

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/sig"
)

// A Command is a well-formed signed command, with its body in canonical form.
type Command struct {
	signed  contract.Signed
	message []byte
	body    api.Command
	op      *op
	args    arguments
	nonce   fingerprint

	checked, authentic bool
	// assertion is set if the key is a passkey, once the command is checked.
	assertion *assertion
}

// ParseCommand checks a command's size and form, but not its signature. A
// reply that is not nil is the refusal.
func ParseCommand(signed contract.Signed) (*Command, *api.Reply) { return parseSigned(signed, ops) }

// ParsePreview is ParseCommand for the one op that is not for the log.
func ParsePreview(signed contract.Signed) (*Command, *api.Reply) {
	return parseSigned(signed, previewOps)
}

func parseSigned(signed contract.Signed, known map[api.Op]*op) (*Command, *api.Reply) {
	if len(signed.Body) > api.MaxCommandBytes {
		return nil, new(api.Refusal(api.CodeTooLarge, nil))
	}
	if signed.Domain != contract.DomainCommand {
		return nil, malformed("command", errors.New("its domain must be "+contract.DomainCommand))
	}
	message, err := signed.Message()
	if err != nil {
		return nil, malformed("command", err)
	}
	return parseMessage(message, signed.Key, signed.Sig, known)
}

const messagePrefix = contract.DomainCommand + "\n"

// parseMessage decodes and validates a command. Every replica does so again, because the
// handlers rely on it and a leader may be faulty. What it once accepted, it must always accept.
func parseMessage(message []byte, key contract.Key, signature string, known map[api.Op]*op) (*Command, *api.Reply) {
	body := message[len(messagePrefix):]
	c := &Command{message: message, signed: contract.Signed{Domain: contract.DomainCommand, Body: body, Key: key, Sig: signature}}
	if err := cj1.UnmarshalWithin(api.MaxCommandDepth, body, &c.body); err != nil {
		return nil, malformed("command", err)
	}
	if c.op = known[c.body.Op]; c.op == nil {
		return nil, new(api.Refusal(api.CodeUnknownOp, &api.Details{Value: string(c.body.Op)}))
	}
	if err := c.body.Validate(); err != nil {
		return nil, malformed("command", err)
	}
	if len(c.body.Args) == 0 || c.body.Args[0] != '{' {
		return nil, malformed("command", errors.New("args must be an object"))
	}
	c.args = c.op.newArgs()
	if err := cj1.Unmarshal(c.body.Args, c.args); err != nil {
		return nil, malformed("args", err)
	}
	if err := c.args.Validate(); err != nil {
		return nil, malformed("args", err)
	}
	c.nonce = nonceOf(c)
	return c, nil
}

func malformed(what string, err error) *api.Reply {
	return new(api.Refusalf(api.CodeMalformed, "malformed %s: %v", what, err))
}

// Authenticate checks, in one batch, the signatures that are not checked yet.
func Authenticate(commands []*Command) {
	var unchecked []*Command
	var claims []sig.Claim
	for _, c := range commands {
		if !c.checked && !c.checkAssertion() {
			unchecked = append(unchecked, c)
			claims = append(claims, sig.Claim{Public: c.signed.Key.Bytes(), Message: c.message, Signature: c.signed.Signature()})
		}
	}
	if len(claims) == 0 {
		return
	}
	for i, valid := range sig.ValidEach(claims) {
		unchecked[i].checked, unchecked[i].authentic = true, valid
	}
}

// Authentic reports whether Authenticate has found the signature valid.
func (c *Command) Authentic() bool { return c.authentic }

// Op returns the command's op.
func (c *Command) Op() api.Op { return c.body.Op }

// Tenant returns the tenant that the command is addressed to.
func (c *Command) Tenant() string { return c.body.Tenant }

// Key returns the key that the command claims to be signed by.
func (c *Command) Key() contract.Key { return c.signed.Key }

// Size returns about how many bytes the command takes in an entry.
func (c *Command) Size() int { return len(c.message) + len(c.signed.Key) + len(c.signed.Sig) }

// Action returns the action that the command asks for, if it asks for one.
func (c *Command) Action() *api.Action {
	if args := c.admitArgs(); args != nil {
		return &args.Action
	}
	return nil
}

func (c *Command) admitArgs() *api.AdmitArgs {
	switch args := c.args.(type) {
	case *api.AdmitArgs:
		return args
	case *api.InvokeArgs:
		return &args.AdmitArgs
	}
	return nil
}

// actionDigest covers the action exactly as it was signed.
func (c *Command) actionDigest() string {
	if action, ok := cj1.FirstMember(c.body.Args, "action"); ok {
		return contract.Digest(action)
	}
	var args struct {
		Action json.RawMessage `json:"action"`
	}
	if err := cj1.UnmarshalLoose(c.body.Args, &args); err != nil {
		panic("fsm: arguments that were decoded once no longer decode: " + err.Error())
	}
	return contract.Digest(args.Action)
}

// Paths returns the values that the paths of the command's action depend on, as its runner gives them.
func (c *Command) Paths() forecast.Paths {
	if args := c.admitArgs(); args != nil {
		return pathsOf(args.Stakes)
	}
	return forecast.Paths{}
}

func pathsOf(s *forecast.Stakes) forecast.Paths { return cmp.Or(s, &forecast.Stakes{}).Paths }
